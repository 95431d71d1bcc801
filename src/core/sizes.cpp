#include "core/sizes.h"

#include <algorithm>

#include "core/limits.h"

namespace ingot {

Sizes to_sizes(const Shape& shape) { return Sizes(shape.begin(), shape.end()); }

Shape to_numbers(const Sizes& sizes) {
  Shape shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(), &Size::number);
  return shape;
}

Shape to_free_shape(const Sizes& sizes) {
  Shape shape(sizes.size());
  std::ranges::transform(sizes, shape.begin(),
                         [](Size size) { return size.is_number() ? size.number() : kFree; });
  return shape;
}

std::string to_string(const Sizes& sizes) { return to_string(to_free_shape(sizes)); }

bool are_numbers(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::is_number); }

bool shapes_differ(const Sizes& a, const Sizes& b) {
  return !std::ranges::equal(a, b, [](Size x, Size y) { return !surely_differ(x, y); });
}

void check_sizes(const Sizes& sizes) {
  check_rank(sizes.size());
  int64_t count = 1;
  for (const Size size : sizes) {
    if (!size.is_number()) continue;
    if (size.factor() < 0)
      fail("shape {} has a size that is negative or not yet known", to_string(sizes));
    const bool overflows =
        __builtin_mul_overflow(count, std::max<int64_t>(size.factor(), 1), &count);
    if (overflows || count > kMostElements)
      fail("shape {} has more than 2^40 elements, which is the limit", to_string(sizes));
  }
}

Size count_of(const Sizes& sizes) {
  check_sizes(sizes);
  Size count = 1;
  for (const Size size : sizes) count = count * size;
  return count;
}

bool cannot_broadcast(Size a, Size b) { return surely_differ(a, b) && !a.is(1) && !b.is(1); }

Sizes broadcast_sizes(const Sizes& a, const Sizes& b) {
  const Sizes& shorter = a.size() < b.size() ? a : b;
  Sizes result = a.size() < b.size() ? b : a;
  const size_t first = result.size() - shorter.size();
  for (size_t i = 0; i < shorter.size(); ++i) {
    Size& size = result[first + i];
    if (cannot_broadcast(size, shorter[i]))
      fail("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    size = broadcast(size, shorter[i]);
  }
  return result;
}

}  // namespace ingot
