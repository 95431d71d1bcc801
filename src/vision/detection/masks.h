#pragma once

#include <span>

#include "ingot/detection.h"
#include "vision/pipeline/preprocess.h"

namespace ingot::vision {

/// The part of a box, which is in the source's pixels, where the prototypes' weighted sum is
/// positive. They are float32, NxCxHxW, and cover the input.
Mask mask_of(const std::array<float, 4>& box, std::span<const float> coefficients,
             const Tensor& prototypes, const Fit& fit);

}  // namespace ingot::vision
