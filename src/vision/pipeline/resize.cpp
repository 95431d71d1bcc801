#include "vision/pipeline/resize.h"

#include <algorithm>
#include <cmath>

#include "vision/codecs/decoders.h"

namespace ingot::vision {
namespace {

/// The weights of the source pixels from `first` on that make one output pixel.
struct Taps {
  size_t first = 0;
  std::vector<float> weights;
};

/// A triangle filter, centred on each output pixel. Weights that would fall outside the image go to
/// those inside. The operator ResizeImages rounds in the same way, so a GPU gives the same pixels.
std::vector<Taps> taps_along(int size, Extent extent, Filter filter) {
  const double step = static_cast<double>(size) / static_cast<double>(extent.scaled);
  const double radius = filter == Filter::antialiased ? std::max(step, 1.0) : 1;
  std::vector<Taps> all;
  for (int64_t i = extent.first; i < extent.first + extent.kept; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step - 0.5;
    const int first = std::max(0, static_cast<int>(std::ceil(centre - radius)));
    const int last = std::min(size - 1, static_cast<int>(std::floor(centre + radius)));
    Taps& taps = all.emplace_back(Taps{static_cast<size_t>(first)});
    const auto start = static_cast<float>(first - centre);
    float total = 0;
    for (int tap = 0; tap <= last - first; ++tap) {
      const float distance = std::abs(start + static_cast<float>(tap));
      const float weight = static_cast<float>(radius) - distance;
      taps.weights.push_back(weight);
      total += weight;
    }
    for (float& weight : taps.weights) weight *= 1 / total;
  }
  return all;
}

}  // namespace

void check_size(const Image& image) {
  if (image.width < 1 || image.height < 1 ||
      image.pixels.size() != size_t{3} * image.width * image.height)
    fail("an RGB image of {}x{} cannot have {} bytes", image.width, image.height,
         image.pixels.size());
}

Image resize_and_crop(const Image& image, Extent columns, Extent rows, Filter filter) {
  check_size(image);
  const size_t row_bytes = size_t{3} * image.width;
  Image result = blank_image(columns.kept, rows.kept);
  const std::vector<Taps> across = taps_along(image.width, columns, filter);
  const size_t begin = 3 * across.front().first;
  const size_t end = 3 * (across.back().first + across.back().weights.size());

  std::vector<float> line(row_bytes);
  uint8_t* to = result.pixels.data();
  for (const Taps& down : taps_along(image.height, rows, filter)) {
    std::ranges::fill(line, 0.0f);
    for (size_t t = 0; t < down.weights.size(); ++t) {
      const uint8_t* row = &image.pixels[(down.first + t) * row_bytes];
      const float weight = down.weights[t];
      for (size_t i = begin; i < end; ++i) line[i] += weight * static_cast<float>(row[i]);
    }
    for (const Taps& taps : across) {
      for (size_t channel = 0; channel < 3; ++channel) {
        float sum = 0.5f;  // so that the conversion rounds
        for (size_t t = 0; t < taps.weights.size(); ++t)
          sum += taps.weights[t] * line[3 * (taps.first + t) + channel];
        *to++ = static_cast<uint8_t>(std::min(sum, 255.0f));
      }
    }
  }
  return result;
}

Image resize(const Image& image, int width, int height, Filter filter) {
  return resize_and_crop(image, {width}, {height}, filter);
}

}  // namespace ingot::vision
