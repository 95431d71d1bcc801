#pragma once

#include <cstdint>
#include <vector>

#include "ingot/vision.h"
#include "vision/pipeline/resize.h"

// The parts of `preprocess` that the host and a device have in common.
namespace ingot::vision {

/// Throws unless they suit any image and input.
void check_numbers(const Preprocessing& preprocessing);

/// Of an image, in pixels.
struct Sides {
  int64_t width;
  int64_t height;

  bool operator==(const Sides&) const = default;
};

/// Of a network's input.
struct Layout {
  bool channels_last;
  int64_t channels;
  int64_t height;
  int64_t width;

  /// Throws unless the shape is one for images.
  explicit Layout(const Shape& shape);
  Sides sides() const { return {width, height}; }
};

/// How an image is scaled, and then cut or padded to the input's size.
struct Fit {
  Sides source;
  Extent columns;
  Extent rows;

  Fit(Sides source, const Preprocessing& preprocessing, Sides input);

  Sides input() const { return {columns.kept, rows.kept}; }
  /// Cuts a letterbox's padding down to what makes each side a multiple of `step`.
  void trim_padding(Letterbox letterbox, int64_t step);

  /// Where a position in the input lies in the source. The padding is at its edge.
  float source_x(float x) const { return in_source(x, columns, source.width); }
  float source_y(float y) const { return in_source(y, rows, source.height); }

 private:
  void crop(float fraction);
  void pad(Letterbox letterbox);
  static float in_source(float position, const Extent& extent, int64_t size);
};

/// `preprocess`, for a frame in host memory.
Tensor preprocess(const Frame& frame, const Fit& fit, const Preprocessing& preprocessing,
                  const TensorType& input);

/// What to subtract at each position of a channel.
std::vector<float> mean_plane(const Preprocessing& preprocessing, int64_t channel,
                              const Layout& layout);
float deviation_of(const Preprocessing& preprocessing, int64_t channel, const Layout& layout);

/// Of red, green and blue, in thousandths.
inline constexpr std::array<int, 3> kLumaWeights = {299, 587, 114};

}  // namespace ingot::vision
