#include "ops/window.h"

#include <algorithm>

#include "ops/arrays.h"

namespace ingot {
namespace ops {
namespace {

/// Keeps products of an attribute and a size within 63 bits.
constexpr int64_t kLargestAttribute = (int64_t{1} << 22) - 1;

/// An attribute with `count` values, all `least` unless it is given, and never less.
Shape window_attribute(const ShapeCall& call, std::string_view name, size_t count, int64_t least) {
  const Shape values = call.ints(name);
  if (values.empty()) return Shape(count, least);
  if (values.size() != count)
    fail("attribute '{}' has {} values, but must have {}", name, values.size(), count);
  for (const int64_t value : values)
    if (value < least || value > kLargestAttribute)
      fail("attribute '{}' holds {}, but its values must be from {} to {}", name, value, least,
           kLargestAttribute);
  return values;
}

std::string auto_pad_of(const ShapeCall& call) { return call.text("auto_pad", "NOTSET"); }

/// Whether the padding is chosen so that only the stride changes the image's size.
bool keeps_size(const ShapeCall& call) { return auto_pad_of(call).starts_with("SAME"); }

Window declared_window(const ShapeCall& call, const Shape& size, const Sizes& image) {
  const size_t rank = size.size();
  if (rank != image.size())
    fail("the window is {}, but the image is {}", to_string(size), to_string(image));
  if (std::ranges::any_of(size, [](int64_t n) { return n < 1 || n > kLargestAttribute; }))
    fail("the window is {}, but its sizes must be from 1 to {}", to_string(size),
         kLargestAttribute);
  if (call.ints("kernel_shape", size) != size)
    fail("attribute 'kernel_shape' is {}, but the weights are for {}",
         to_string(call.ints("kernel_shape")), to_string(size));
  Shape pads = window_attribute(call, "pads", 2 * rank, 0);
  if (auto_pad_of(call) != "NOTSET") pads.assign(2 * rank, 0);
  return {size, window_attribute(call, "strides", rank, 1),
          window_attribute(call, "dilations", rank, 1), head(pads, rank), tail(pads, rank)};
}

int64_t extent_of(const Window& window, size_t axis) {
  return (window.size[axis] - 1) * window.dilation[axis] + 1;
}

/// How many windows fit along an axis. Below 1 if none does.
Size window_count(const Window& window, size_t axis, Size pixels, bool rounds_up) {
  const int64_t stride = window.stride[axis];
  const int64_t before = window.pad_before[axis];
  const int64_t overhang = rounds_up ? stride - 1 : 0;
  const Size room = pixels + (before + window.pad_after[axis] + overhang - extent_of(window, axis));
  const Size count = (room + stride) / stride;
  if (!rounds_up) return count;
  // A last window that starts beyond the image is left out.
  const Size last_starts_inside = is_less((count - 1) * stride, pixels + before);
  return select(last_starts_inside, count, count - 1);
}

/// The sizes that an image spreads to, before padding is cut off.
Sizes spread_sizes(const ShapeCall& call, const Window& window, const Sizes& image) {
  const Shape extra = window_attribute(call, "output_padding", image.size(), 0);
  Sizes full;
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    full.push_back(image[axis] * stride + (extent_of(window, axis) + extra[axis] - stride));
  }
  return full;
}

/// Empty unless the node names its output's sizes.
Shape wanted_output(const ShapeCall& call, size_t rank) {
  Shape wanted = call.ints("output_shape");
  if (wanted.size() == rank + 2) wanted = tail(wanted, 2);
  if (!wanted.empty() && (wanted.size() != rank || element_count(wanted) == 0))
    fail("attribute 'output_shape' is {}, but must have {} positive sizes", to_string(wanted),
         rank);
  return wanted;
}

/// An odd pixel goes after the image for SAME_UPPER, and otherwise before it.
void share_padding(Window& window, size_t axis, int64_t total, std::string_view auto_pad) {
  total = std::max<int64_t>(total, 0);
  window.pad_before[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pad_after[axis] = total - window.pad_before[axis];
}

/// The runs along one axis.
std::vector<Run> axis_runs(const Window& window, size_t axis, int64_t windows, int64_t pixels) {
  std::vector<Run> runs;
  const int64_t stride = window.stride[axis];
  for (int64_t tap = 0; tap < window.size[axis]; ++tap) {
    const int64_t shift = tap * window.dilation[axis] - window.pad_before[axis];
    const int64_t first = ceil_div(std::max<int64_t>(-shift, 0), stride);
    const int64_t last = std::min(windows, ceil_div(std::max<int64_t>(pixels - shift, 0), stride));
    if (first < last) runs.push_back({tap, first, first * stride + shift, last - first});
  }
  return runs;
}

}  // namespace

Sizes sliding_output(const ShapeCall& call, const Shape& size, const Sizes& image) {
  const Window window = declared_window(call, size, image);
  const bool rounds_up = call.flag("ceil_mode") && auto_pad_of(call) == "NOTSET";
  Sizes output;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    const Size count = keeps_size(call) ? ceil_div(image[axis], stride)
                                        : window_count(window, axis, image[axis], rounds_up);
    if (image[axis].is(0) || surely_less(count, 1))
      fail("the image is {}, which is too small for a {} window", to_string(image),
           to_string(size));
    output.push_back(count);
  }
  return output;
}

Sizes spreading_output(const ShapeCall& call, const Shape& size, const Sizes& image) {
  const Window window = declared_window(call, size, image);
  const Shape wanted = wanted_output(call, image.size());
  Sizes output = spread_sizes(call, window, image);
  for (size_t axis = 0; axis < image.size(); ++axis) {
    if (!wanted.empty())
      output[axis] = wanted[axis];
    else if (keeps_size(call))
      output[axis] = image[axis] * window.stride[axis];
    else
      output[axis] = output[axis] - window.pad_before[axis] - window.pad_after[axis];
    if (surely_less(output[axis], 1) || image[axis].is(0))
      fail("the image is {}, which leaves no output", to_string(image));
  }
  return output;
}

Sizes window_output(const ShapeCall& call) {
  const Shape size = window_size(call);
  const Sizes image = tail(call.sizes(0), 2);
  return call.node.op == "ConvTranspose" ? spreading_output(call, size, image)
                                         : sliding_output(call, size, image);
}

Shape window_size(const ShapeCall& call) {
  call.expect_least_rank(0, 3);
  if (call.node.op.ends_with("Pool")) return call.node.get<Shape>("kernel_shape");
  call.expect_rank(1, call.rank(0));
  return to_numbers(tail(call.sizes(1), 2));
}

Window sliding_window(const ShapeCall& call, const Shape& size, const Shape& image) {
  const Sizes image_sizes = to_sizes(image);
  Window window = declared_window(call, size, image_sizes);
  window.output = to_numbers(sliding_output(call, size, image_sizes));
  if (!keeps_size(call)) return window;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t covered =
        (window.output[axis] - 1) * window.stride[axis] + extent_of(window, axis);
    share_padding(window, axis, covered - image[axis], auto_pad_of(call));
  }
  return window;
}

Window spreading_window(const ShapeCall& call, const Shape& size, const Shape& image) {
  const Sizes image_sizes = to_sizes(image);
  Window window = declared_window(call, size, image_sizes);
  window.output = to_numbers(spreading_output(call, size, image_sizes));
  if (!keeps_size(call) && wanted_output(call, image.size()).empty()) return window;
  const Shape full = to_numbers(spread_sizes(call, window, image_sizes));
  for (size_t axis = 0; axis < size.size(); ++axis)
    share_padding(window, axis, full[axis] - window.output[axis], auto_pad_of(call));
  return window;
}

std::vector<Run> runs_of(const Window& window, const Shape& windows, const Shape& image) {
  std::vector<Run> runs = {{.count = 1}};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const std::vector<Run> along = axis_runs(window, axis, windows[axis], image[axis]);
    std::vector<Run> deeper;
    for (const Run& outer : runs)
      for (int64_t i = 0; i < outer.count; ++i) {
        const int64_t pixel = i == 0 ? outer.pixel : outer.pixel + i * window.stride[axis - 1];
        for (const Run& inner : along)
          deeper.push_back({outer.tap * window.size[axis] + inner.tap,
                            (outer.window + i) * windows[axis] + inner.window,
                            pixel * image[axis] + inner.pixel, inner.count});
      }
    runs = std::move(deeper);
  }
  return runs;
}

}  // namespace ops

Window window_of(const Node& node, std::span<const Operand> inputs) {
  const ops::Call call{node, inputs};
  const Shape size = ops::window_size(call);
  const Shape image = ops::tail(call.shape(0), 2);
  return node.op == "ConvTranspose" ? ops::spreading_window(call, size, image)
                                    : ops::sliding_window(call, size, image);
}

}  // namespace ingot
