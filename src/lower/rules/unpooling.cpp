// MaxPool that tells where its maxima were, and MaxUnpool, which puts them back there.
#include <numeric>

#include "core/shape.h"
#include "lower/formula.h"
#include "lower/rules/selection.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

/// The pixel under each tap of each window along one axis. A tap in the padding repeats the nearest
/// one that is not, and so never wins. Nothing if a window has only padding.
std::optional<Taps> pixels_under(const Window& window, size_t axis, int64_t extent) {
  const int64_t dilation = window.dilation[axis];
  Taps taps{1};
  for (int64_t i = 0; i < window.output[axis]; ++i) {
    const int64_t start = i * window.stride[axis] - window.pad_before[axis];
    const int64_t first = ceil_div(std::max<int64_t>(-start, 0), dilation);
    const int64_t end =
        std::min(ceil_div(std::max<int64_t>(extent - start, 0), dilation), window.size[axis]);
    if (first >= end) return std::nullopt;
    for (int64_t tap = 0; tap < window.size[axis]; ++tap)
      taps.indices.push_back(
          static_cast<int32_t>(start + std::clamp(tap, first, end - 1) * dilation));
  }
  return taps;
}

/// N x C x the output's sizes x taps.
View emit_window_lines(StepBuilder& builder, const View& x, const Window& window,
                       const Resample& pixels) {
  const size_t axes = window.size.size();
  Shape spread = ops::head(x.shape, 2);
  Shape split = spread;
  std::vector<size_t> taps_last = ops::axis_range(0, 2 + 2 * axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    spread.push_back(window.output[axis] * window.size[axis]);
    split.insert(split.end(), {window.output[axis], window.size[axis]});
    taps_last[2 + axis] = 2 + 2 * axis;
    taps_last[2 + axes + axis] = 3 + 2 * axis;
  }
  const DataType type = builder.type_after(x);
  const View windows = builder.emit(pixels, {x}, allocate_channels_last(builder, type, spread));
  const View from = windows.reshaped(split)->transposed(taps_last);

  // With the taps outermost and the channels innermost, neighbouring lines lie side by side.
  const Shape shape = ops::joined(builder.output().shape, {element_count(window.size)});
  std::vector<size_t> order = ops::axis_range(0, shape.size());
  order.front() = shape.size() - 1;
  order[1] = 0;
  order.back() = 1;
  const View lines = builder.allocate(type, shape, order);
  builder.copy(from, *lines.reshaped(from.shape));
  return lines;
}

/// For each window and tap, the pixel's number within its image.
Tensor pixel_numbers(const Window& window, const Resample& pixels, const Shape& strides) {
  const Tensor numbers(DataType::int64, ops::joined(window.output, {element_count(window.size)}));
  const size_t axes = strides.size();
  const Shape limits = ops::joined(window.output, window.size);
  Shape at(limits.size());
  for (int64_t& number : ops::elements<int64_t>(numbers)) {
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t entry = at[axis] * window.size[axis] + at[axes + axis];
      number += pixels.axes[2 + axis].indices[entry] * strides[axis];
    }
    ops::advance(at, limits);
  }
  return numbers;
}

bool lower_max_pool_with_indices(StepBuilder& builder) {
  const View x = builder.input(0);
  if (!is_real(builder) || x.size() > INT32_MAX / 2) return false;
  const Window window = window_of(builder.node(), builder.inputs());
  const Shape image = ops::tail(x.shape, 2);
  Resample pixels{std::vector<Taps>(2)};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const std::optional<Taps> taps = pixels_under(window, axis, image[axis]);
    if (!taps) return false;
    pixels.axes.push_back(*taps);
  }
  const View lines = emit_window_lines(builder, x, window, pixels);
  const Ranked best = emit_top_k(builder, lines, x.rank(), 1, true);

  Shape strides = dense_strides(image);
  if (builder.node().get<int64_t>("storage_order", 0) != 0)
    std::exclusive_scan(image.begin(), image.end(), strides.begin(), int64_t{1}, std::multiplies());
  const View table =
      builder.constant(pixel_numbers(window, pixels, strides)).broadcast(lines.shape);
  const View within_image = emit_gather_elements(builder, table, x.rank(), best.positions);
  const Shape& shape = builder.output().shape;
  const Shape by_image = ops::joined(ops::head(shape, 2), Shape(image.size(), 1));
  const Tensor starts = multiples_of(element_count(image), element_count(by_image));
  Formula f(builder, shape);
  const Symbol number = f.read(*within_image.reshaped(shape));
  builder.set_output(f.emit(number + f.constant(starts.reshaped(by_image))), 1);
  if (builder.node().has_output(0)) builder.set_output(*best.values.reshaped(shape));
  return true;
}

bool lower_max_unpool(StepBuilder& builder) {
  // The indices count in the least shape that the attributes allow, which is then padded.
  Node unpadded = builder.node();
  unpadded.inputs.resize(2);
  const Shape least = infer_outputs(unpadded, std::span(builder.inputs()).first(2)).front().shape;
  const int64_t size = element_count(least);
  if (!is_real(builder) || size > INT32_MAX / 2) return false;

  const View x = builder.input(0);
  const DataType type = builder.type_after(x);
  const View zeros = builder.constant(Tensor(type, {})).broadcast({size, 1});
  const View rows = emit_checked_indices(builder, builder.input(1), size);
  const std::vector inputs{builder.copy(zeros, builder.allocate(type, zeros.shape)),
                           *builder.dense(rows, DataType::int64).reshaped({x.size()}),
                           *builder.dense(x, type).reshaped({x.size(), 1})};
  const View y = builder.emit(Scatter{}, inputs, builder.allocate(type, zeros.shape));

  const Shape ones(least.size() - 2, 1);
  const Window each_pixel{
      ones, ones, ones, Shape(ones.size()), {}, ops::tail(builder.output().shape, 2)};
  builder.set_output(emit_padding(builder, *y.reshaped(least), each_pixel, ones));
  return ops::head(least, 2) == ops::head(builder.output().shape, 2);
}

}  // namespace

void add_unpooling_rules(Rules& rules) {
  rules["MaxPool"] = [plain = rules.at("MaxPool")](StepBuilder& builder) {
    return builder.node().has_output(1) ? lower_max_pool_with_indices(builder) : plain(builder);
  };
  rules["MaxUnpool"] = lower_max_unpool;
}

}  // namespace ingot
