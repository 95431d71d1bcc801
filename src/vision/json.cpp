// All that reads or writes JSON, as its header is slow to compile: label files, and the settings in
// a plan.
#include <nlohmann/json.hpp>

#include "ingot/vision.h"
#include "vision/detection/choice.h"
#include "vision/labels/classes.h"
#include "vision/pipeline/preprocess.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

using Json = nlohmann::json;

constexpr const char* kPreprocessingKey = "vision.preprocessing";
constexpr const char* kLabelsKey = "vision.labels";
constexpr const char* kDetectionKey = "vision.detection";

/// The member of an object whose key ranks highest, among those that are numbers or that are not.
const Json* best_member(const Json& object, int (*rank)(std::string_view), bool is_number) {
  const Json* best = nullptr;
  int highest = 0;
  if (!object.is_object()) return best;
  for (const auto& [key, value] : object.items()) {
    if (value.is_number_unsigned() != is_number || rank(key) <= highest) continue;
    highest = rank(key);
    best = &value;
  }
  return best;
}

/// A string, a pair of an id and a name as Keras has it, or a record with a name.
std::string name_in(const Json& entry) {
  const Json* name = best_member(entry, name_heading_rank, false);
  if (!name) name = entry.is_array() && entry.size() == 2 ? &entry[1] : &entry;
  if (!name->is_string())
    fail("a label must be a string, but one is of type {}", name->type_name());
  return *name;
}

/// An object's keys are indices; or else its values are, as in a map from names to classes.
std::pair<int64_t, std::string> label_of_member(const std::string& key, const Json& value) {
  if (value.is_number_unsigned()) return {value, key};
  const std::optional<int64_t> index = as_index(key);
  if (!index) fail("the JSON has no 'id2label' or 'names', and its key '{}' is not an index", key);
  return {*index, name_in(value)};
}

/// A record or a pair may carry an index of its own.
std::pair<int64_t, std::string> label_of_element(int64_t position, const Json& element) {
  const Json* index = best_member(element, index_heading_rank, true);
  if (element.is_array() && element.size() == 2 && element[0].is_number_unsigned())
    index = &element[0];
  return {index ? index->get<int64_t>() : position, name_in(element)};
}

const Json& class_list_in(const Json& file) {
  for (const char* key : kClassListKeys)
    if (file.contains(key) && file[key].is_structured()) return file[key];
  return file;
}

Json to_json(const Preprocessing& preprocessing) {
  check_numbers(preprocessing);
  Json json = {{"crop_fraction", preprocessing.crop_fraction},
               {"antialiased", preprocessing.filter == Filter::antialiased},
               {"bgr", preprocessing.bgr},
               {"scale", preprocessing.scale},
               {"mean", preprocessing.mean},
               {"deviation", preprocessing.deviation}};
  if (preprocessing.letterbox != Letterbox::none) {
    json["letterbox"] = preprocessing.letterbox == Letterbox::centred ? "centred" : "top_left";
    json["fill"] = preprocessing.fill;
  }
  if (preprocessing.mean_image) {
    const Tensor mean = preprocessing.mean_image.cast(DataType::float32);
    json["mean_shape"] = mean.shape();
    json["mean_image"] = std::vector<float>(mean.data<float>(), mean.data<float>() + mean.size());
  }
  return json;
}

Preprocessing to_preprocessing(const Json& json) {
  Preprocessing preprocessing{
      .crop_fraction = json.at("crop_fraction"),
      .filter = json.at("antialiased") ? Filter::antialiased : Filter::bilinear,
      .bgr = json.at("bgr"),
      .scale = json.at("scale"),
      .mean = json.at("mean"),
      .deviation = json.at("deviation")};
  if (json.contains("letterbox")) {
    const bool is_centred = json.at("letterbox") == "centred";
    preprocessing.letterbox = is_centred ? Letterbox::centred : Letterbox::top_left;
    preprocessing.fill = json.at("fill");
  }
  if (json.contains("mean_image")) {
    std::vector<float> values = json.at("mean_image");
    const Tensor flat(DataType::float32, {std::ssize(values)}, values.data());
    preprocessing.mean_image = flat.clone().reshaped(json.at("mean_shape").get<Shape>());
  }
  return preprocessing;
}

}  // namespace

std::vector<std::string> parse_json_labels(std::string_view text) try {
  const bool is_json = Json::accept(text, /*ignore_comments=*/true);
  const std::string json = is_json ? std::string(text) : python_as_json(text);
  const Json file = Json::parse(json, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  const Json& list = class_list_in(file);
  IndexedLabels labels;
  for (const auto& [key, value] : list.items())
    labels.push_back(list.is_object() ? label_of_member(key, value)
                                      : label_of_element(std::ssize(labels), value));
  return in_index_order(std::move(labels));
} catch (const Json::exception& error) {
  const std::string_view message = error.what();
  fail("the JSON is damaged:{}", message.substr(message.find(']') + 1));
}

void Settings::store_in(Options& options) const {
  if (preprocessing) options.metadata[kPreprocessingKey] = to_json(*preprocessing).dump();
  if (!labels.empty())
    options.metadata[kLabelsKey] =
        Json(labels).dump(-1, ' ', false, Json::error_handler_t::replace);

  check_detection_settings(*this);
  Json detection;
  if (!decoder.empty()) detection["decoder"] = decoder;
  if (threshold) detection["threshold"] = *threshold;
  if (iou) detection["iou"] = *iou;
  if (!detection.empty()) options.metadata[kDetectionKey] = detection.dump();
}

Settings Settings::stored_in(const Engine& engine) try {
  const auto& metadata = engine.metadata();
  Settings settings;
  if (metadata.contains(kPreprocessingKey))
    settings.preprocessing = to_preprocessing(Json::parse(metadata.at(kPreprocessingKey)));
  if (metadata.contains(kLabelsKey))
    Json::parse(metadata.at(kLabelsKey)).get_to(settings.labels);
  else
    settings.labels = labels_in_metadata(engine);
  if (metadata.contains(kDetectionKey)) {
    const Json detection = Json::parse(metadata.at(kDetectionKey));
    settings.decoder = detection.value("decoder", "");
    if (detection.contains("threshold")) settings.threshold = detection.at("threshold");
    if (detection.contains("iou")) settings.iou = detection.at("iou");
  }
  return settings;
} catch (const Json::exception& error) {
  fail("the plan's labels or preprocessing are damaged: {}", error.what());
}

}  // namespace ingot::vision
