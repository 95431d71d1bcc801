#pragma once

#include <cstdint>

#include "ingot/tensor.h"

namespace ingot {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

bool has_free_size(const Shape& shape);

/// The product of the sizes in [first, last).
int64_t element_count(const Shape& shape, size_t first, size_t last);

/// Row-major strides, in elements.
Shape dense_strides(const Shape& shape);

/// Counts a negative axis from the end. Throws if it is outside the rank.
size_t resolve_axis(int64_t axis, size_t rank);

/// NumPy's rule. Throws if the shapes do not fit.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace ingot
