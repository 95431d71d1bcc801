#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support.h"

namespace ingot::trt {

/// The least, the best and the greatest shape of each input that it names.
using Profile = std::map<std::string, std::array<Shape, 3>>;

/// What TensorRT's interface knows of an engine and Ingot's does not. It travels in the plan's
/// metadata.
struct Limits {
  std::string name;
  /// 0 if the batch is explicit.
  int32_t max_batch = 0;
  std::vector<Profile> profiles;

  void store(std::map<std::string, std::string>& metadata) const;
  /// None for a plan that was not built through these headers.
  static std::optional<Limits> load(const std::map<std::string, std::string>& metadata);
};

}  // namespace ingot::trt
