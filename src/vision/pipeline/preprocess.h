#pragma once

#include <cstdint>
#include <vector>

#include "ingot/vision.h"
#include "vision/pipeline/resize.h"

// The parts of `preprocess` that the host and a device have in common.
namespace ingot::vision {

/// Throws unless they suit any image and input.
void check_numbers(const Preprocessing& preprocessing);

/// Of a network's input.
struct Layout {
  bool channels_last;
  int64_t channels;
  int64_t height;
  int64_t width;

  /// Throws unless the shape is one for images.
  explicit Layout(const Shape& shape);
};

/// How an image is scaled and cut to the input's size.
struct Fit {
  Extent columns;
  Extent rows;

  Fit(const Image& image, const Preprocessing& preprocessing, const Layout& layout);
};

/// What to subtract at each position of a channel.
std::vector<float> mean_plane(const Preprocessing& preprocessing, int64_t channel,
                              const Layout& layout);
float deviation_of(const Preprocessing& preprocessing, int64_t channel, const Layout& layout);

/// Of red, green and blue, in thousandths.
inline constexpr std::array<int, 3> kLumaWeights = {299, 587, 114};

}  // namespace ingot::vision
