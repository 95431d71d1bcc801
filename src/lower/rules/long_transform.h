#pragma once

#include <optional>

#include "lower/step_builder.h"

namespace ingot {

/// A Fourier transform that is too long to be one dense layer.
struct LongTransform {
  int64_t length = 0;
  bool is_inverse = false;
  /// What each sample is multiplied by first; those beyond count as 0. It may be absent.
  Tensor factors;
  /// A constant that fixes the length, so that the bases are made once. It may be absent.
  Tensor owner;
};

/// From signals [..., samples, parts], which it cuts or pads, to float32 [..., length, 2]. Nothing
/// if the length has no two factors that are small enough.
std::optional<View> emit_long_transform(StepBuilder& builder, const View& signals,
                                        const LongTransform& transform);

}  // namespace ingot
