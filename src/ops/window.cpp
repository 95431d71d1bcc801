#include "ops/window.h"

#include <algorithm>

#include "ops/arrays.h"

namespace ingot {
namespace ops {
namespace {

/// Keeps products of an attribute and a size within 63 bits.
constexpr int64_t kLargestAttribute = (int64_t{1} << 22) - 1;

/// An attribute with `count` values, all `least` unless it is given, and never less.
Shape window_attribute(const Call& call, std::string_view name, size_t count, int64_t least) {
  const Shape values = call.ints(name);
  if (values.empty()) return Shape(count, least);
  if (values.size() != count) fail("attribute '{}' has {} values, but must have {}", name, values.size(), count);
  for (const int64_t value : values)
    if (value < least || value > kLargestAttribute)
      fail("attribute '{}' holds {}, but its values must be from {} to {}", name, value, least, kLargestAttribute);
  return values;
}

Window declared_window(const Call& call, const Shape& size) {
  const size_t rank = size.size();
  if (std::ranges::any_of(size, [](int64_t n) { return n < 1 || n > kLargestAttribute; }))
    fail("the window is {}, but its sizes must be from 1 to {}", to_string(size), kLargestAttribute);
  if (call.ints("kernel_shape", size) != size)
    fail("attribute 'kernel_shape' is {}, but the weights are for {}", to_string(call.ints("kernel_shape")),
         to_string(size));
  Shape pads = window_attribute(call, "pads", 2 * rank, 0);
  if (call.text("auto_pad", "NOTSET") != "NOTSET") pads.assign(2 * rank, 0);
  return {size, window_attribute(call, "strides", rank, 1), window_attribute(call, "dilations", rank, 1),
          head(pads, rank), tail(pads, rank)};
}

int64_t extent_of(const Window& window, size_t axis) { return (window.size[axis] - 1) * window.dilation[axis] + 1; }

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

Window sliding_window(const Call& call, const Shape& size, const Shape& image) {
  if (size.size() != image.size()) fail("the window is {}, but the image is {}", to_string(size), to_string(image));
  Window window = declared_window(call, size);
  const std::string auto_pad = call.text("auto_pad", "NOTSET");
  const bool rounds_up = call.flag("ceil_mode") && auto_pad == "NOTSET";
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t stride = window.stride[axis], extent = extent_of(window, axis);
    if (auto_pad.starts_with("SAME"))
      share_padding(window, axis, (ceil_div(image[axis], stride) - 1) * stride + extent - image[axis], auto_pad);
    const int64_t padded = window.pad_before[axis] + image[axis] + window.pad_after[axis];
    const int64_t room = padded - extent + (rounds_up ? stride - 1 : 0);
    if (room < 0 || image[axis] == 0)
      fail("the image is {}, which is too small for a {} window", to_string(image), to_string(size));
    const int64_t count = room / stride + 1;
    const bool last_starts_outside = (count - 1) * stride >= window.pad_before[axis] + image[axis];
    window.output.push_back(rounds_up && last_starts_outside ? count - 1 : count);
  }
  return window;
}

Window spreading_window(const Call& call, const Shape& size, const Shape& image) {
  const size_t rank = image.size();
  if (size.size() != rank) fail("the window is {}, but the image is {}", to_string(size), to_string(image));
  Window window = declared_window(call, size);
  const std::string auto_pad = call.text("auto_pad", "NOTSET");
  const Shape extra = window_attribute(call, "output_padding", rank, 0);
  Shape wanted = call.ints("output_shape");
  if (wanted.size() == rank + 2) wanted = tail(wanted, 2);
  if (!wanted.empty() && (wanted.size() != rank || element_count(wanted) == 0))
    fail("attribute 'output_shape' is {}, but must have {} positive sizes", to_string(wanted), rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t full = (image[axis] - 1) * window.stride[axis] + extent_of(window, axis) + extra[axis];
    int64_t output = full - window.pad_before[axis] - window.pad_after[axis];
    if (!wanted.empty() || auto_pad.starts_with("SAME")) {
      output = wanted.empty() ? image[axis] * window.stride[axis] : wanted[axis];
      share_padding(window, axis, full - output, auto_pad);
    }
    if (output < 1 || image[axis] == 0) fail("the image is {}, which leaves no output", to_string(image));
    window.output.push_back(output);
  }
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
                            (outer.window + i) * windows[axis] + inner.window, pixel * image[axis] + inner.pixel,
                            inner.count});
      }
    runs = std::move(deeper);
  }
  return runs;
}

}  // namespace ops

Window window_of(const Node& node, std::span<const Operand> inputs) {
  const ops::Call call{node, inputs};
  call.expect_least_rank(0, 3);
  const Shape image = ops::tail(call.shape(0), 2);
  if (node.op.ends_with("Pool")) return ops::sliding_window(call, node.get<Shape>("kernel_shape"), image);
  call.expect_rank(1, call.rank(0));
  const Shape size = ops::tail(call.shape(1), 2);
  return node.op == "ConvTranspose" ? ops::spreading_window(call, size, image) : ops::sliding_window(call, size, image);
}

}  // namespace ingot
