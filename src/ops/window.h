#pragma once

#include <vector>

#include "ops/geometry.h"
#include "ops/operator.h"

/// The part of a signature that `sliding_window` reads.
#define INGOT_WINDOW_ATTRIBUTES                                                             \
  "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations:ints kernel_shape:ints pads:ints " \
  "strides:ints"

namespace ingot::ops {

/// The spatial sizes that come of sliding the node's window, of the given size, over an image with
/// the given ones.
Sizes sliding_output(const ShapeCall& call, const Shape& size, const Sizes& image);
/// The same for an operator that spreads each pixel of `image` over a window.
Sizes spreading_output(const ShapeCall& call, const Shape& size, const Sizes& image);

// For a convolution or a pooling, which finds its window and its image in the usual places.
Shape window_size(const ShapeCall& call);
Sizes window_output(const ShapeCall& call);

// The whole windows, for kernels.
Window sliding_window(const ShapeCall& call, const Shape& size, const Shape& image);
Window spreading_window(const ShapeCall& call, const Shape& size, const Shape& image);

/// `count` neighbouring windows, from `window` on, whose element `tap` lies inside the image. It is
/// at `pixel` for the first, and `Window::stride.back()` further on for each next one. All three
/// are row-major positions.
struct Run {
  int64_t tap = 0;
  int64_t window = 0;
  int64_t pixel = 0;
  int64_t count = 0;
};

/// Every meeting of a tap with a pixel, for a grid of `windows` over `image`. Each window's taps
/// come in order.
std::vector<Run> runs_of(const Window& window, const Shape& windows, const Shape& image);

}  // namespace ingot::ops
