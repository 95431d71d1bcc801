#pragma once

#include <vector>

#include "ops/geometry.h"
#include "ops/operator.h"

namespace ingot::ops {

/// Taps count in int32, and an axis that has them holds no more than this.
inline constexpr int64_t kLongestResampledAxis = int64_t{1} << 28;

/// Keys's cubic, with slope `a` at distance 1.
double cubic_weight(double distance, double a);

// For Resize. The first checks the node.
Shape resized_shape(const Call& call);
std::vector<Taps> resize_taps(const Call& call);

}  // namespace ingot::ops
