#include "vision/detection/exporter.h"

#include <algorithm>

#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr int64_t kLargestSize = 1 << 16;

/// From text like "[17, 3]". Empty if the entry is.
std::vector<int64_t> sizes_in(std::string_view key, std::string_view text, size_t count) {
  std::vector<int64_t> sizes;
  if (text.empty()) return sizes;
  for (const std::string_view part : split(trimmed(text, " []()"), ','))
    sizes.push_back(as_index(part).value_or(0));
  const auto is_size = [](int64_t size) { return size >= 1 && size <= kLargestSize; };
  if (sizes.size() != count || !std::ranges::all_of(sizes, is_size))
    fail("the model's metadata '{}' is '{}'; expected {} positive numbers", key, text, count);
  return sizes;
}

}  // namespace

Exporter::Exporter(const std::map<std::string, std::string>& metadata) {
  const auto entry = [&](const char* key) -> std::string_view {
    return metadata.contains(key) ? std::string_view(metadata.at(key)) : "";
  };
  const bool has_its_keys = !entry("task").empty() && !entry("stride").empty();
  is_ultralytics = entry("author") == "Ultralytics" || has_its_keys;
  if (!is_ultralytics) return;

  task = entry("task");
  is_rt_detr = entry("head") == "RTDETRDecoder" ||
               lower_case(std::string(entry("description"))).starts_with("ultralytics rt");
  selects_boxes =
      entry("end2end") == "True" || entry("args").find("'nms': True") != std::string::npos;
  const std::vector<int64_t> size = sizes_in("imgsz", entry("imgsz"), 2);
  if (!size.empty()) sides = Sides{size[1], size[0]};
  const std::vector<int64_t> step = sizes_in("stride", entry("stride"), 1);
  if (!step.empty()) stride = step[0];
  const std::vector<int64_t> pose = sizes_in("kpt_shape", entry("kpt_shape"), 2);
  if (pose.empty()) return;
  keypoints = pose[0];
  keypoint_size = pose[1];
  if (keypoint_size != 2 && keypoint_size != 3)
    fail("the model's metadata gives a keypoint {} numbers; expected 2 or 3", keypoint_size);
}

}  // namespace ingot::vision
