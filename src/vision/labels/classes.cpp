#include "vision/labels/classes.h"

#include <algorithm>

#include "ingot/vision.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

bool is_background(std::string name) {
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name.find("background") != std::string::npos || name == "dummy" || name == "???";
}

/// Nothing unless the engine's only output is a score for each class of each sample.
std::optional<size_t> class_count(const Engine& engine) {
  if (engine.inputs().size() != 1 || engine.outputs().size() != 1) return std::nullopt;
  const Shape& input = engine.inputs()[0].default_shape;
  Shape scores = engine.outputs()[0].default_shape;
  if (input.empty() || scores.empty()) return std::nullopt;
  const bool has_batch_axis = scores.size() > 1 && (scores[0] == input[0] || scores[0] == kFree);
  if (has_batch_axis) scores.erase(scores.begin());
  std::erase(scores, 1);
  if (scores.size() != 1 || scores[0] < 2) return std::nullopt;
  return scores[0];
}

void warn_of_unfit_preprocessing(const Preprocessing& preprocessing, const Binding& input) try {
  const bool has_sizes = std::ranges::count(input.default_shape, kFree) == 0;
  if (has_sizes) preprocess({1, 1, {0, 0, 0}}, preprocessing, {input.type, input.default_shape});
} catch (const Error& error) {
  log(Severity::warning,
      fmt::format("the preprocessing does not suit the model: {}", error.what()));
}

}  // namespace

void match_labels(Labels& labels, size_t classes, const std::filesystem::path& file) {
  constexpr size_t kImageNetClasses = 1000;
  if (labels.empty()) return;
  const bool begins_with_heading = name_heading_rank(labels[0]) > 0;
  if (labels.size() == classes) {
    if (begins_with_heading)
      log(Severity::note,
          fmt::format("taking '{}' as the first label, and not as a heading", labels[0]));
    return;
  }
  // TensorFlow's ImageNet models and label lists put a background class first; others do not.
  const std::string counts =
      fmt::format("there are {} labels for {} classes", labels.size(), classes);
  const bool may_skip_first =
      begins_with_heading || classes == kImageNetClasses || is_background(labels[0]);
  if (labels.size() == classes + 1 && may_skip_first) {
    const char* role = begins_with_heading ? "a heading" : "a background label";
    log(Severity::note,
        fmt::format("{}: taking the first, '{}', as {} and skipping it", counts, labels[0], role));
    labels.erase(labels.begin());
  } else if (labels.size() == kImageNetClasses && classes == kImageNetClasses + 1) {
    log(Severity::note,
        counts + ": taking class 0 as the background, so the labels are offset by one");
    labels.insert(labels.begin(), "background");
  } else {
    const std::string source = file.empty() ? "" : fmt::format("'{}': ", file.string());
    fail("{}{}, from '{}' to '{}'", source, counts, labels.front(), labels.back());
  }
}

Labels labels_in_metadata(const Engine& engine) {
  const std::optional<size_t> classes = class_count(engine);
  for (const char* key : kClassListKeys) {
    const auto entry = engine.metadata().find(key);
    if (entry == engine.metadata().end()) continue;
    try {
      Labels labels = parse_labels(entry->second);
      if (classes) match_labels(labels, *classes, {});
      return labels;
    } catch (const Error& error) {
      log(Severity::warning,
          fmt::format("not using the model's metadata '{}' as labels: {}", key, error.what()));
    }
  }
  return {};
}

void Settings::check_against(const Engine& engine) const {
  if (preprocessing && engine.inputs().size() == 1)
    warn_of_unfit_preprocessing(*preprocessing, engine.inputs()[0]);
  if (labels.empty()) return;
  const std::optional<size_t> classes = class_count(engine);
  if (!classes) {
    log(Severity::note,
        "the labels are not checked, as the model does not have one output of class scores");
    return;
  }
  Labels matched = labels;
  match_labels(matched, *classes, labels_file);
}

}  // namespace ingot::vision
