#pragma once

#include <map>
#include <optional>
#include <string>

#include "vision/pipeline/preprocess.h"

namespace ingot::vision {

/// What the exporters of YOLO models write in a file's metadata. Other files leave it all empty.
struct Exporter {
  explicit Exporter(const std::map<std::string, std::string>& metadata);

  bool is_ultralytics = false;
  /// As "detect", "segment" or "pose".
  std::string task;
  bool is_rt_detr = false;
  /// Whether the model selects boxes itself, by its design or by an NMS that was appended.
  bool selects_boxes = false;
  /// What the model was trained at, and what its input's sides must be multiples of.
  std::optional<Sides> sides;
  int64_t stride = 0;
  int64_t keypoints = 0;
  /// 2, or 3 with a score.
  int64_t keypoint_size = 0;
};

}  // namespace ingot::vision
