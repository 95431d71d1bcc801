#include "vision/tasks/settings.h"

#include <algorithm>

#include "ingot/detection.h"
#include "vision/detection/choice.h"
#include "vision/labels/classes.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

void warn_of_unfit_preprocessing(const Preprocessing& preprocessing, const Binding& input) try {
  const bool has_sizes = std::ranges::count(input.default_shape, kFree) == 0;
  if (has_sizes) preprocess({1, 1, {0, 0, 0}}, preprocessing, {input.type, input.default_shape});
} catch (const Error& error) {
  log(Severity::warning,
      fmt::format("the preprocessing does not suit the model: {}", error.what()));
}

}  // namespace

Settings with_stored_parts(Settings given, const Engine& engine) {
  Settings stored = Settings::stored_in(engine);
  if (given.labels.empty()) given.labels = std::move(stored.labels);
  if (!given.preprocessing) given.preprocessing = std::move(stored.preprocessing);
  if (given.decoder.empty()) given.decoder = std::move(stored.decoder);
  if (!given.threshold) given.threshold = stored.threshold;
  if (!given.iou) given.iou = stored.iou;
  return given;
}

Preprocessing without_crop(Preprocessing preprocessing) {
  check_numbers(preprocessing);
  if (preprocessing.crop_fraction > 0)
    log(Severity::note, "stretching instead of cropping, so that the model sees the whole image");
  preprocessing.crop_fraction = 0;
  return preprocessing;
}

std::string label_of(int64_t index, const Settings& settings) {
  if (settings.labels.empty()) return "";
  if (index >= std::ssize(settings.labels))
    fail("the model gives class {}, but there are only {} labels", index, settings.labels.size());
  return settings.labels[index];
}

void Settings::check_against(const Engine& engine) const {
  if (preprocessing && engine.inputs().size() == 1)
    warn_of_unfit_preprocessing(*preprocessing, engine.inputs()[0]);
  const std::optional<size_t> classes = class_count(engine);
  const bool asks_for_boxes = !decoder.empty() || threshold || iou;
  if (asks_for_boxes || (!labels.empty() && is_surely_detector(engine, *this))) {
    const Detector trial(engine, *this);
  } else if (!labels.empty() && classes) {
    Labels matched = labels;
    match_labels(matched, *classes, labels_file);
  } else if (!labels.empty()) {
    log(Severity::note,
        "the labels are not checked, as the model does not have one output of class scores");
  }
}

}  // namespace ingot::vision
