#include "vision/labels/classes.h"

#include <algorithm>

#include "ingot/vision.h"
#include "vision/support.h"

namespace ingot::vision {

bool is_background(const std::string& label) {
  const std::string name = lower_case(label);
  return name.find("background") != std::string::npos || name == "dummy" || name == "???";
}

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

}  // namespace ingot::vision
