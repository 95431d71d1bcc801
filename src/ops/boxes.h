#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace ingot::ops {

/// One that has a NaN is empty.
struct Box {
  float low[2]{};
  float high[2]{};

  Box() = default;
  /// From two opposite corners, or from a centre and two sizes.
  Box(const std::array<float, 4>& numbers, bool has_centre) {
    for (int i = 0; i < 2; ++i) {
      const float a = numbers[i];
      const float b = numbers[i + 2];
      if (std::isnan(a) || std::isnan(b)) continue;
      low[i] = has_centre ? a - b / 2 : std::min(a, b);
      high[i] = has_centre ? a + b / 2 : std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  /// Intersection over union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (int i = 0; i < 2; ++i)
      shared *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0f);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

}  // namespace ingot::ops
