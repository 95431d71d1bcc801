#include "vision/detection/choice.h"

#include <fmt/format.h>

#include <algorithm>

#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr Sides kUsualSides{640, 640};

// Each family's own defaults.
constexpr Limits kUltralytics{.threshold = 0.25f, .iou = 0.7f};
constexpr Limits kEarlierYolo{.threshold = 0.25f, .iou = 0.45f};
constexpr Limits kOthers{.threshold = 0.5f, .iou = 0.45f};

constexpr Decoder kDecoders[] = {
    {"yolov5", as_yolov5, "yolo", true, kEarlierYolo},
    {"yolov8", as_yolov8, "yolo", true, kUltralytics},
    {"end-to-end", as_yolo_rows, "yolo", true, kUltralytics},
    {"end-to-end", as_yolov7_rows, "yolo", true, kUltralytics},
    {"end-to-end", as_lists, "yolo", false, kUltralytics},
    {"efficient-nms", as_counted_lists, "yolo", false, kUltralytics},
    {"yolox", as_yolox, "yolox", true, kEarlierYolo},
    {"detr", as_detr, "detr", true, kOthers},
    {"rt-detr", as_rt_detr, "rt-detr", false, kOthers},
    {"rt-detr", as_rt_detr_rows, "rt-detr", true, kUltralytics},
    {"ssd", as_detection_output, "caffe", false, kOthers},
    {"ssd", as_tensorflow_lists, "inception", false, kOthers},
    {"ssd", as_ssd_anchors, "inception", false, kOthers},
    {"detectnet", as_detectnet, "caffe", false, kOthers},
};

using Decoders = std::vector<const Decoder*>;

Decoders all_decoders() {
  Decoders all;
  for (const Decoder& decoder : kDecoders) all.push_back(&decoder);
  return all;
}

std::string names_of(const Decoders& decoders) {
  std::vector<std::string_view> names;
  for (const Decoder* decoder : decoders)
    if (std::ranges::count(names, decoder->name) == 0) names.push_back(decoder->name);
  return fmt::format("{}", fmt::join(names, ", "));
}

Decoders fitting(const Evidence& evidence) {
  Decoders decoders = all_decoders();
  std::erase_if(decoders, [&](const Decoder* decoder) { return !decoder->head_for(evidence); });
  return decoders;
}

Decoders likely(const Evidence& evidence) {
  Decoders decoders = fitting(evidence);
  std::erase_if(decoders,
                [&](const Decoder* decoder) { return !decoder->head_for(evidence)->is_likely; });
  return decoders;
}

void check_task(const Exporter& exporter) {
  const std::string& task = exporter.task;
  if (task.empty() || task == "detect" || task == "segment" || task == "pose") return;
  fail("the model's metadata gives its task as '{}', but a detector's is detect, segment or pose",
       task);
}

}  // namespace

Sides usual_sides(const ImageModel& model) {
  return model.sides().value_or(Exporter(model.engine().metadata()).sides.value_or(kUsualSides));
}

Evidence evidence_of(const ImageModel& model, Sides input, const Settings& settings) {
  return {model.outputs(input), input, Exporter(model.engine().metadata()),
          std::ssize(settings.labels), settings.preprocessing.value_or(Preprocessing()).letterbox};
}

const Decoder& choose_decoder(const Evidence& evidence, std::string_view name) {
  check_task(evidence.exporter);
  const Decoders possible = fitting(evidence);
  const std::string outputs = describe(evidence.outputs);
  if (possible.empty())
    fail("the outputs, {}, fit none of the decoders: {}", outputs, names_of(all_decoders()));
  if (!name.empty()) {
    const auto named = std::ranges::find(possible, name, &Decoder::name);
    if (named != possible.end()) return **named;
    fail("the outputs, {}, do not fit the decoder {}; they fit {}", outputs, name,
         names_of(possible));
  }
  Decoders choices = likely(evidence);
  if (choices.empty()) choices = possible;
  if (choices.size() > 1)
    fail("the outputs, {}, fit several decoders; name one of: {}", outputs, names_of(choices));
  return *choices[0];
}

bool is_surely_detector(const Engine& engine, const Settings& settings) try {
  const ImageModel model(engine, "a detector");
  const Evidence evidence = evidence_of(model, usual_sides(model), settings);
  check_task(evidence.exporter);
  return likely(evidence).size() == 1;
} catch (const Error&) {
  return false;
}

void check_detection_settings(const Settings& settings) {
  const bool is_known = std::ranges::count(kDecoders, settings.decoder, &Decoder::name) > 0;
  if (!is_known && !settings.decoder.empty())
    fail("there is no decoder '{}'; there are {}", settings.decoder, names_of(all_decoders()));
  for (const auto& [name, value] :
       {std::pair("threshold", settings.threshold), {"IoU", settings.iou}})
    if (value && !(*value >= 0 && *value <= 1))
      fail("the {} must be from 0 to 1, but is {}", name, *value);
}

}  // namespace ingot::vision
