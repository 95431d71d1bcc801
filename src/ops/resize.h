#pragma once

#include <optional>
#include <vector>

#include "ops/geometry.h"
#include "ops/operator.h"

namespace ingot::ops {

/// Taps count in int32, and an axis that has them holds no more than this.
inline constexpr int64_t kLongestResampledAxis = int64_t{1} << 28;

/// Keys's cubic, with slope `a` at distance 1.
double cubic_weight(double distance, double a);

/// What a Resize does to one axis.
struct ResizedAxis {
  Size input;
  Size output;
  /// None where the output's size is given.
  std::optional<Scalar> scale;
  /// The part to crop, as fractions of the input.
  float start = 0;
  float end = 1;
};

/// Checks the node, and gives an entry for every axis.
std::vector<ResizedAxis> resized_axes(const ShapeCall& call);
Sizes resized_sizes(const ShapeCall& call);
std::vector<Taps> resize_taps(const Call& call);

}  // namespace ingot::ops
