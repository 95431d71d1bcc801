#include "core/shape.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/limits.h"

namespace ingot {

int64_t element_count(const Shape& shape) {
  check_rank(shape.size());
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("shape {} has a size that is negative or not yet known", to_string(shape));
    empty |= size == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMostElements)
      fail("shape {} has more than 2^40 elements, which is the limit", to_string(shape));
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) {
  if (shape.empty()) return "scalar";
  std::string text;
  for (const int64_t size : shape | std::views::take(kMostAxes))
    text += (text.empty() ? "" : "x") + (size == kFree ? "?" : std::to_string(size));
  return shape.size() > kMostAxes ? text + "x..." : text;
}

bool has_free_size(const Shape& shape) { return std::ranges::find(shape, kFree) != shape.end(); }

int64_t element_count(const Shape& shape, size_t first, size_t last) {
  return element_count(Shape(shape.begin() + first, shape.begin() + last));
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

size_t resolve_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) fail("axis {} is outside a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size)
      fail("shapes {} and {} do not broadcast", to_string(a), to_string(b));
  }
  return result;
}

}  // namespace ingot
