// The operator ResizeImages rounds in the same ways, so a GPU gives the same pixels.
#include "vision/pipeline/resize.h"

#include <algorithm>
#include <cmath>

#include "vision/codecs/decoders.h"
#include "vision/pipeline/sampling.h"

namespace ingot::vision {
namespace {

/// Of the pixels that are kept, those that lie on the image.
std::vector<double> scaled_centres(Extent extent) {
  std::vector<double> centres;
  const int64_t end = std::min(extent.first + extent.kept, extent.scaled);
  for (int64_t i = std::max<int64_t>(extent.first, 0); i < end; ++i)
    centres.push_back(static_cast<double>(i) + 0.5);
  return centres;
}

/// The two source pixels around an output pixel, and their weights out of 2048.
struct Neighbours {
  int before;
  int after;
  int of_before;
  int of_after;
};

std::vector<Neighbours> neighbours_along(int size, Extent extent) {
  const double step = 1 / (static_cast<double>(extent.scaled) / size);
  const auto weight = [](float share) { return static_cast<int>(std::lrint(share * 2048)); };
  std::vector<Neighbours> all;
  for (const double scaled : scaled_centres(extent)) {
    const auto centre = static_cast<float>(scaled * step - 0.5);
    const auto before = static_cast<int>(std::floor(centre));
    const float fraction = centre - std::floor(centre);
    all.push_back({std::clamp(before, 0, size - 1), std::clamp(before + 1, 0, size - 1),
                   weight(1 - fraction), weight(fraction)});
  }
  return all;
}

/// In OpenCV's fixed-point arithmetic, which drops bits at each step. Models tell the difference.
void resize_bilinear(const Frame& frame, Extent columns, Extent rows, uint8_t* corner) {
  const Sampling sampling(frame);
  const std::vector<Neighbours> across = neighbours_along(frame.width, columns);
  std::vector<int> sums(3 * across.size());
  const auto add_row = [&](int y, int weight) {
    if (weight == 0) return;
    int* sum = sums.data();
    for (const auto& [before, after, of_before, of_after] : across) {
      const std::array<int, 3> left = sampling.colours(frame, y, before);
      const std::array<int, 3> right = sampling.colours(frame, y, after);
      for (size_t channel = 0; channel < 3; ++channel)
        *sum++ += (weight * ((of_before * left[channel] + of_after * right[channel]) >> 4)) >> 16;
    }
  };
  size_t start = 0;
  for (const Neighbours& down : neighbours_along(frame.height, rows)) {
    std::ranges::fill(sums, 2);
    add_row(down.before, down.of_before);
    add_row(down.after, down.of_after);
    std::ranges::transform(sums, corner + start,
                           [](int sum) { return static_cast<uint8_t>(sum >> 2); });
    start += 3 * columns.kept;
  }
}

/// The weights of the source pixels from `first` on that make one output pixel.
struct Taps {
  size_t first = 0;
  std::vector<float> weights;
};

/// A triangle filter, centred on each output pixel. Weights that would fall outside the image go to
/// those inside.
std::vector<Taps> taps_along(int size, Extent extent) {
  const double step = static_cast<double>(size) / static_cast<double>(extent.scaled);
  const double radius = std::max(step, 1.0);
  std::vector<Taps> all;
  for (const double scaled : scaled_centres(extent)) {
    const double centre = scaled * step - 0.5;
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

void resize_antialiased(const Frame& frame, Extent columns, Extent rows, uint8_t* corner) {
  if (frame.format != PixelFormat::rgb)
    return resize_antialiased(frame_of(to_image(frame)), columns, rows, corner);
  const size_t stride = Sampling(frame).planes[0].pitch;
  const std::vector<Taps> across = taps_along(frame.width, columns);
  const size_t begin = 3 * across.front().first;
  const size_t end = 3 * (across.back().first + across.back().weights.size());

  std::vector<float> line(size_t{3} * frame.width);
  size_t start = 0;
  for (const Taps& down : taps_along(frame.height, rows)) {
    std::ranges::fill(line, 0.0f);
    for (size_t t = 0; t < down.weights.size(); ++t) {
      const auto* row = static_cast<const uint8_t*>(frame.pixels) + (down.first + t) * stride;
      const float weight = down.weights[t];
      for (size_t i = begin; i < end; ++i) line[i] += weight * static_cast<float>(row[i]);
    }
    uint8_t* to = corner + start;
    for (const Taps& taps : across) {
      for (size_t channel = 0; channel < 3; ++channel) {
        float sum = 0.5f;  // so that the conversion rounds
        for (size_t t = 0; t < taps.weights.size(); ++t)
          sum += taps.weights[t] * line[3 * (taps.first + t) + channel];
        *to++ = static_cast<uint8_t>(std::min(sum, 255.0f));
      }
    }
    start += 3 * columns.kept;
  }
}

}  // namespace

void check_size(const Image& image) {
  if (image.width < 1 || image.height < 1 ||
      image.pixels.size() != size_t{3} * image.width * image.height)
    fail("an RGB image of {}x{} cannot have {} bytes", image.width, image.height,
         image.pixels.size());
}

Image resize_and_crop(const Frame& frame, Extent columns, Extent rows, Filter filter,
                      uint8_t fill) {
  Image result = blank_image(columns.kept, rows.kept);
  std::ranges::fill(result.pixels, fill);
  const int64_t left = std::max<int64_t>(-columns.first, 0);
  const int64_t top = std::max<int64_t>(-rows.first, 0);
  uint8_t* corner = &result.pixels[3 * (top * result.width + left)];
  (filter == Filter::antialiased ? resize_antialiased : resize_bilinear)(frame, columns, rows,
                                                                         corner);
  return result;
}

Image resize(const Image& image, int width, int height, Filter filter) {
  return resize_and_crop(frame_of(image), {width}, {height}, filter);
}

}  // namespace ingot::vision
