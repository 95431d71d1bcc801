#pragma once

#include "backend/cpu/machine.h"

namespace ingot::cpu {

/// Whether the view is an N x C x H x W image of float32 or bytes whose channels are contiguous.
inline bool has_contiguous_channels(const View& view) {
  return (view.type == DataType::float32 || is_byte(view.type)) &&
         (view.shape[1] == 1 || view.strides[1] == 1);
}

/// An image of bytes as one of 32-bit words, four channels to each, if it is laid out so. Words
/// travel as floats.
inline std::optional<View> as_words(View view) {
  view.type = DataType::float32;
  view.shape[1] = ceil_div(view.shape[1], 4);
  for (int64_t* distance : {&view.offset, &view.strides[0], &view.strides[2], &view.strides[3]}) {
    if (*distance % 4 != 0) return std::nullopt;
    *distance /= 4;
  }
  return view;
}

/// A channels-last view, with its sizes by name.
struct Image {
  explicit Image(const View& view)
      : view(view),
        batch(view.shape[0]),
        channels(view.shape[1]),
        height(view.shape[2]),
        width(view.shape[3]),
        image_pitch(view.strides[0]),
        row_pitch(view.strides[2]),
        pixel_pitch(view.strides[3]) {}

  int64_t pixels() const { return batch * height * width; }
  const float* data(const Addresses& addresses) const { return addresses.of<float>(view); }
  /// As pixels by channels, from the first element on.
  Block block(const Addresses& addresses) const {
    return {addresses.of(view), view.type, pixel_pitch};
  }
  int64_t offset(int64_t image, int64_t y, int64_t x) const {
    return image * image_pitch + y * row_pitch + x * pixel_pitch;
  }

  View view;
  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  int64_t image_pitch;
  int64_t row_pitch;
  int64_t pixel_pitch;
};

/// Goes through the points of a batch of grids in row-major order.
struct GridCursor {
  GridCursor(int64_t index, int64_t height, int64_t width)
      : image(index / width / height),
        y(index / width % height),
        x(index % width),
        height(height),
        width(width) {}

  void advance() {
    ++x;
    if (x < width) return;
    x = 0;
    ++y;
    if (y < height) return;
    y = 0;
    ++image;
  }

  int64_t image;
  int64_t y;
  int64_t x;
  int64_t height;
  int64_t width;
};

/// The taps of a window along one axis that fall in [0, extent).
struct TapRange {
  TapRange(int64_t start, int64_t size, int64_t dilation, int64_t extent) {
    auto taps_before = [&](int64_t limit) {
      const int64_t distance = limit - start;
      const int64_t taps = dilation == 1 ? distance : ceil_div(distance, dilation);
      return std::clamp<int64_t>(taps, 0, size);
    };
    first = taps_before(0);
    count = taps_before(extent) - first;
    position = count > 0 ? start + first * dilation : 0;
  }

  int64_t first;
  int64_t count;
  /// Of the first of them.
  int64_t position;
};

/// The epilogue of a step whose output is an image, as a matrix of pixels by channels.
inline Epilogue image_epilogue(const Machine& machine, const Step& step) {
  return {machine.routines, step.epilogue, transposed(epilogue_views(step), pixels_by_channels())};
}

}  // namespace ingot::cpu
