#include "vision/detection/masks.h"

#include <algorithm>
#include <cmath>

namespace ingot::vision {
namespace {

/// A source pixel's centre, between two cells of the prototypes.
struct Between {
  int64_t before;
  int64_t after;
  float share_of_after;
};

std::vector<Between> places_along(int first, int count, int64_t size, Extent extent,
                                  int64_t cells) {
  const double to_scaled = static_cast<double>(extent.scaled) / static_cast<double>(size);
  const double to_cells = static_cast<double>(cells) / static_cast<double>(extent.kept);
  std::vector<Between> places;
  for (int pixel = first; pixel < first + count; ++pixel) {
    const double in_input = (pixel + 0.5) * to_scaled - static_cast<double>(extent.first);
    const double cell = std::clamp(in_input * to_cells - 0.5, 0.0, static_cast<double>(cells - 1));
    const auto before = static_cast<int64_t>(cell);
    places.push_back(
        {before, std::min(before + 1, cells - 1), static_cast<float>(cell - std::floor(cell))});
  }
  return places;
}

}  // namespace

Mask mask_of(const std::array<float, 4>& box, std::span<const float> coefficients,
             const Tensor& prototypes, const Fit& fit) {
  const auto edge = [&](int side) { return static_cast<int>(std::ceil(box[side])); };
  Mask mask{edge(0), edge(1), std::max(edge(2) - edge(0), 0), std::max(edge(3) - edge(1), 0)};
  if (mask.width == 0 || mask.height == 0) return mask;
  const int64_t height = prototypes.shape()[2];
  const int64_t width = prototypes.shape()[3];
  const auto rows = places_along(mask.top, mask.height, fit.source.height, fit.rows, height);
  const auto columns = places_along(mask.left, mask.width, fit.source.width, fit.columns, width);

  // Only the cells under the box are summed.
  std::vector<float> sums(height * width);
  for (size_t channel = 0; channel < coefficients.size(); ++channel) {
    const float* plane = prototypes.data<float>() + channel * sums.size();
    for (int64_t y = rows.front().before; y <= rows.back().after; ++y)
      for (int64_t x = columns.front().before; x <= columns.back().after; ++x)
        sums[y * width + x] += coefficients[channel] * plane[y * width + x];
  }

  mask.pixels.reserve(rows.size() * columns.size());
  std::vector<float> line(width);
  const auto mix = [](float a, float b, const Between& at) {
    return a + (b - a) * at.share_of_after;
  };
  for (const Between& row : rows) {
    for (int64_t x = columns.front().before; x <= columns.back().after; ++x)
      line[x] = mix(sums[row.before * width + x], sums[row.after * width + x], row);
    for (const Between& column : columns)
      mask.pixels.push_back(mix(line[column.before], line[column.after], column) > 0);
  }
  return mask;
}

}  // namespace ingot::vision
