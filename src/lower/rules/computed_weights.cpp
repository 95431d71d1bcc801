// Convolutions whose weights only a run tells, as in a tracker's correlation or a generator's
// modulated layers. A copy lays the windows out as a matrix, which the weights multiply.
#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

/// Of that matrix. A larger image goes in bands.
constexpr int64_t kMostWindowElements = 16 << 20;
constexpr int64_t kMostSummedTaps = 49;

int64_t reach_of(const Window& window, size_t axis) {
  return (window.output[axis] - 1) * window.stride[axis] +
         (window.size[axis] - 1) * window.dilation[axis] + 1;
}

/// The weights of a transposed convolution, as those of the plain one on its spread input.
View mirrored_weights(const View& weights, int64_t groups) {
  const Shape by_group =
      ops::joined(Shape{groups, weights.shape[0] / groups}, ops::tail(weights.shape, 1));
  std::vector<size_t> order = ops::axis_range(0, by_group.size());
  std::swap(order[1], order[2]);
  View mirrored = weights.reshaped(by_group)->transposed(order);
  for (size_t axis = 3; axis < mirrored.rank(); ++axis)
    mirrored = mirrored.sliced(axis, mirrored.shape[axis] - 1, mirrored.shape[axis], -1);
  return mirrored;
}

/// N x C x the window's sizes x the output's sizes.
View windows_of(const View& padded, const Window& window) {
  View windows = padded;
  windows.shape = ops::joined(ops::joined(ops::head(padded.shape, 2), window.size), window.output);
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    windows.strides.push_back(padded.strides[2 + axis] * window.stride[axis]);
    windows.strides[2 + axis] *= window.dilation[axis];
  }
  return windows;
}

/// `weights` are groups x outputs of a group x depth.
View emit_window_products(StepBuilder& builder, const View& windows, const View& weights) {
  const Shape& shape = builder.output().shape;
  const size_t band_axis = shape.size();
  const int64_t rows = shape[2];
  const int64_t band_rows = std::max<int64_t>(kMostWindowElements / (windows.size() / rows), 1);
  std::optional<View> y;
  for (int64_t top = 0; top < rows; top += band_rows) {
    const int64_t count = std::min(band_rows, rows - top);
    const View band =
        builder.dense(windows.sliced(band_axis, top, count), builder.type_after(windows));
    const int64_t pixels = count * element_count(shape, 3, shape.size());
    const View matrices = *band.reshaped({shape[0], weights.shape[0], weights.shape[2], pixels});
    const View product = emit_product(builder, weights, matrices);
    if (!y) y = builder.allocate(product.type, shape);
    const View target = y->sliced(2, top, count);
    builder.copy(*product.reshaped(target.shape), target);
  }
  return *y;
}

/// A small depthwise window needs no matrix: the result is a sum of shifted images.
View emit_sum_of_taps(StepBuilder& builder, const View& windows, const View& weights) {
  const Shape& shape = builder.output().shape;
  const Shape size(windows.shape.begin() + 2, windows.shape.begin() + std::ssize(shape));
  const View by_tap = builder.dense(weights.transposed({2, 1, 0}), weights.type);
  Shape per_channel(shape.size() - 1, 1);
  per_channel[0] = shape[1];
  std::optional<View> sum;
  Shape tap(size.size());
  for (int64_t i = 0; i < by_tap.shape[0]; ++i, ops::advance(tap, size)) {
    View shifted = windows;
    for (size_t axis = 0; axis < tap.size(); ++axis)
      shifted = shifted.sliced(2 + axis, tap[axis], 1);
    Formula f(builder, shape);
    const Symbol pixel = f.read(*shifted.reshaped(shape));
    const Symbol term = pixel * f.read(*by_tap.sliced(0, i, 1).reshaped(per_channel));
    const bool is_last = i + 1 == by_tap.shape[0];
    sum = f.emit(sum ? term + f.read(*sum) : term,
                 is_last ? builder.type_after(windows) : DataType::float32);
  }
  return *sum;
}

}  // namespace

View emit_padding(StepBuilder& builder, const View& x, const Window& window, const Shape& spacing) {
  Resample resample{std::vector<Taps>(x.rank())};
  Shape shape = x.shape;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    const int64_t size = x.shape[2 + axis];
    const int64_t reach = reach_of(window, axis);
    if (window.pad_before[axis] == 0 && spacing[axis] == 1 && reach <= size) continue;
    Taps& taps = resample.axes[2 + axis];
    taps.count = 1;
    for (int64_t at = -window.pad_before[axis]; std::ssize(taps.indices) < reach; ++at) {
      const int64_t source = at / spacing[axis];
      const bool is_pixel = at >= 0 && at % spacing[axis] == 0 && source < size;
      taps.indices.push_back(is_pixel ? static_cast<int32_t>(source) : Taps::kOutside);
    }
    shape[2 + axis] = reach;
  }
  if (std::ranges::none_of(resample.axes, &Taps::count)) return x;
  return builder.emit(std::move(resample), {x},
                      builder.allocate_like(x, builder.type_after(x), shape));
}

bool lower_with_computed_weights(StepBuilder& builder) {
  if (!is_real(builder) || !has_only_filled_inputs(builder)) return false;
  const View x = builder.input(0);
  if (is_byte(x.type)) return false;
  const int64_t groups = builder.node().get<int64_t>("group", 1);
  Window window = window_of(builder.node(), builder.inputs());
  View weights = product_factor(builder, 1);

  // A transposed convolution is a plain one, on an input with zeros between its pixels.
  Shape spacing(window.size.size(), 1);
  if (builder.node().op == "ConvTranspose") {
    std::swap(spacing, window.stride);
    for (size_t axis = 0; axis < spacing.size(); ++axis) {
      const int64_t span = (window.size[axis] - 1) * window.dilation[axis];
      window.pad_before[axis] = span - window.pad_before[axis];
    }
    weights = mirrored_weights(weights, groups);
  }
  const int64_t outputs = builder.output().shape[1];
  weights = builder.reshape(weights, {groups, outputs / groups, weights.size() / outputs});
  const View windows = windows_of(emit_padding(builder, x, window, spacing), window);
  const bool is_depthwise = groups == outputs && groups == x.shape[1];
  const bool sums_taps = is_depthwise && weights.shape[2] <= kMostSummedTaps;
  const auto emit = sums_taps ? emit_sum_of_taps : emit_window_products;
  builder.set_output(emit_computed_bias(builder, emit(builder, windows, weights)));
  return true;
}

}  // namespace ingot
