// The operator ResizeImages rounds in the same ways, so a GPU gives the same pixels.
#include "vision/pipeline/resize.h"

#include <algorithm>
#include <cmath>
#include <deque>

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

/// The bits of fraction in the weights of Pillow's filters.
constexpr int kTapBits = 22;
constexpr int kHalfOfTap = 1 << (kTapBits - 1);

uint8_t byte_of_taps(int sum) { return static_cast<uint8_t>(std::min(sum >> kTapBits, 255)); }

/// The weights of the source pixels from `first` on that make one output pixel.
struct Taps {
  size_t first = 0;
  std::vector<int> weights;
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
    const auto height = [&](int at) { return radius - std::abs(at - centre); };
    double total = 0;
    for (int at = first; at <= last; ++at) total += height(at);
    Taps& taps = all.emplace_back(Taps{static_cast<size_t>(first)});
    for (int at = first; at <= last; ++at)
      taps.weights.push_back(static_cast<int>(std::lround(height(at) / total * (1 << kTapBits))));
  }
  return all;
}

std::vector<uint8_t> filtered_row(const uint8_t* row, const std::vector<Taps>& across) {
  std::vector<uint8_t> filtered(3 * across.size());
  uint8_t* to = filtered.data();
  for (const Taps& taps : across) {
    std::array<int, 3> sums = {kHalfOfTap, kHalfOfTap, kHalfOfTap};
    const uint8_t* pixel = row + 3 * taps.first;
    for (const int weight : taps.weights)
      for (int& sum : sums) sum += weight * *pixel++;
    for (const int sum : sums) *to++ = byte_of_taps(sum);
  }
  return filtered;
}

/// As Pillow does it: across, to bytes, and then down. Models tell the difference here too.
void resize_antialiased(const Frame& frame, Extent columns, Extent rows, uint8_t* corner) {
  if (frame.format != PixelFormat::rgb)
    return resize_antialiased(frame_of(to_image(frame)), columns, rows, corner);
  const auto* pixels = static_cast<const uint8_t*>(frame.pixels);
  const size_t stride = Sampling(frame).planes[0].pitch;
  const std::vector<Taps> across = taps_along(frame.width, columns);

  // The filtered rows from `top` on, which neighbouring output rows share.
  std::deque<std::vector<uint8_t>> window;
  size_t top = 0;
  std::vector<int> sums(3 * across.size());
  size_t start = 0;
  for (const Taps& down : taps_along(frame.height, rows)) {
    for (; top < down.first; ++top)
      if (!window.empty()) window.pop_front();
    while (window.size() < down.weights.size())
      window.push_back(filtered_row(pixels + (top + window.size()) * stride, across));

    std::ranges::fill(sums, kHalfOfTap);
    for (size_t tap = 0; tap < down.weights.size(); ++tap) {
      const int weight = down.weights[tap];
      std::ranges::transform(sums, window[tap], sums.begin(),
                             [=](int sum, uint8_t value) { return sum + weight * value; });
    }
    std::ranges::transform(sums, corner + start, byte_of_taps);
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
