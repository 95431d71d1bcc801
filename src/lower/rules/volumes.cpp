// Convolution and pooling of N x C x D x H x W volumes, on the kernels for images. A volume is seen
// either as a batch of N * D planes, or as N images with a row for each plane.
#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

constexpr size_t kDepth = 0;
/// Its own inverse.
const std::vector<size_t> kDepthBeforeChannels{0, 2, 1, 3, 4};

/// Whether the window leaves this axis of `x` as it is.
bool passes_through(const Window& window, size_t axis, const View& x) {
  return window.size[axis] == 1 && window.stride[axis] == 1 && window.pad_before[axis] == 0 &&
         window.output[axis] == x.shape[2 + axis];
}

bool keeps_planes(const Window& window, const View& x) {
  return passes_through(window, 1, x) && passes_through(window, 2, x);
}

/// The window's first axis, down the rows of `as_rows`.
Window2d window_down_rows(const Window& window) {
  return {{window.size[kDepth], 1},
          {window.stride[kDepth], 1},
          {window.dilation[kDepth], 1},
          {window.pad_before[kDepth], 0},
          {window.pad_after[kDepth], 0}};
}

View channels_last_copy(StepBuilder& builder, const View& x) {
  return builder.copy(x, allocate_channels_last(builder, builder.type_after(x), x.shape));
}

/// N x C x D x H * W.
View as_rows(StepBuilder& builder, const View& x) {
  const Shape shape{x.shape[0], x.shape[1], x.shape[2], x.shape[3] * x.shape[4]};
  const std::optional<View> rows = x.reshaped(shape);
  return rows ? *rows : *channels_last_copy(builder, x).reshaped(shape);
}

/// N * D x C x H x W.
View as_planes(StepBuilder& builder, const View& x) {
  const Shape shape{x.shape[0] * x.shape[2], x.shape[1], x.shape[3], x.shape[4]};
  const std::optional<View> planes = x.transposed(kDepthBeforeChannels).reshaped(shape);
  if (planes) return *planes;
  return *channels_last_copy(builder, x).transposed(kDepthBeforeChannels).reshaped(shape);
}

View from_planes(const View& planes, int64_t batch) {
  const Shape shape =
      ops::joined(Shape{batch, planes.shape[0] / batch}, ops::tail(planes.shape, 1));
  return planes.reshaped(shape)->transposed(kDepthBeforeChannels);
}

/// Gives a plane for each depth of the output, whose channels are those of all planes under the
/// window: by group, then by tap.
View emit_stacked_planes(StepBuilder& builder, const View& x, const Window& window, int64_t groups,
                         DataType type) {
  const int64_t batch = x.shape[0];
  const int64_t depth = window.output[kDepth];
  const int64_t taps = window.size[kDepth];
  const int64_t last = (depth - 1) * window.stride[kDepth] + (taps - 1) * window.dilation[kDepth];
  const bool is_padded = window.pad_before[kDepth] > 0 || last >= x.shape[2];
  if (taps == 1 && !is_padded)
    return as_planes(builder, x.sliced(2, 0, depth, window.stride[kDepth]));

  // All below are [N, depth, groups, taps, C / groups, H, W].
  const Shape shape{batch, depth, groups, taps, x.shape[1] / groups, x.shape[3], x.shape[4]};
  const Shape table_shape{depth, 1, taps, 1, 1, 1};
  const Tensor sources(DataType::int32, table_shape);
  const Tensor is_inside(DataType::boolean, table_shape);
  for (int64_t i = 0; i < sources.size(); ++i) {
    const int64_t source = i / taps * window.stride[kDepth] + i % taps * window.dilation[kDepth] -
                           window.pad_before[kDepth];
    const int64_t nearest = std::clamp<int64_t>(source, 0, x.shape[2] - 1);
    sources.data<int32_t>()[i] = static_cast<int32_t>(nearest);
    is_inside.data<bool>()[i] = source == nearest;
  }
  const View first_plane = x.sliced(2, 0, 1)
                               .reshaped({batch, 1, groups, 1, shape[4], shape[5], shape[6]})
                               ->broadcast(shape);
  const Shape stacked_shape{batch * depth, taps * x.shape[1], x.shape[3], x.shape[4]};
  const View planes = builder.allocate_channels_last(type, stacked_shape);

  Step gather{.anchor = Gather{x.shape[2], x.strides[2]},
              .inputs = {first_plane, builder.constant(sources).broadcast(shape)},
              .outputs = {*planes.reshaped(shape)}};
  const int element = gather.epilogue.add({Function::anchor});
  if (is_padded) {
    const int condition = gather.read_operand(builder.constant(is_inside).broadcast(shape));
    const int zero = gather.epilogue.add({Function::literal});
    gather.epilogue.add({Function::select, DataType::float32, {condition, element, zero}});
  }
  builder.emit(std::move(gather));
  return planes;
}

/// The weights with their axes in another order, of which the last two stay.
Filter rearranged_filter(const Tensor& weights, const std::vector<size_t>& order, int64_t outputs,
                         DerivedConstants& derived) {
  const Shape& shape = weights.shape();
  const int64_t inputs = weights.size() / (outputs * shape[3] * shape[4]);
  const std::string recipe = fmt::format("with its depth at {}", inverse_order(order)[2]);
  const Tensor values = shape[2] == 1 ? weights : derived.get({weights}, recipe, [&] {
    return ops::transposed(weights, order);
  });
  return filter_of(values.reshaped({outputs, inputs, shape[3], shape[4]}));
}

Shape planes_shape(const View& planes, int64_t channels, const Window& window) {
  return {planes.shape[0], channels, window.output[1], window.output[2]};
}

/// Stacking would make narrow groups, for which there are no fast kernels. So each tap of the depth
/// gets channels of its own in a depthwise convolution, and those are added up.
View emit_depthwise(StepBuilder& builder, const ConvolutionLayer& layer, const View& x) {
  DerivedConstants& derived = builder.derived();
  const int64_t channels = x.shape[1];
  const int64_t taps = layer.window.size[kDepth];
  const int64_t stacked = taps * channels;
  const Tensor bias = derived.get({layer.bias}, fmt::format("padded to {}", stacked), [&] {
    std::vector<float> padded = to_vector<float>(layer.bias);
    padded.resize(stacked);
    return make_vector(padded);
  });
  const Convolution convolution{window_2d(layer.window), stacked,
                                rearranged_filter(layer.weights, {2, 0, 1, 3, 4}, stacked, derived),
                                bias};
  const View planes = emit_stacked_planes(builder, x, layer.window, 1,
                                          arithmetic_for(builder, convolution).storage);
  const View parts =
      emit_convolution(builder, convolution, planes, planes_shape(planes, stacked, layer.window));

  View sum = parts.sliced(1, 0, channels);
  for (int64_t tap = 1; tap < taps; ++tap) {
    Formula f(builder, sum.shape);
    const Symbol so_far = f.read(sum);
    sum = f.emit(so_far + f.read(parts.sliced(1, tap * channels, channels)));
  }
  return from_planes(sum, x.shape[0]);
}

}  // namespace

View emit_volume_convolution(StepBuilder& builder, const ConvolutionLayer& layer, const View& x) {
  const Window& window = layer.window;
  const int64_t outputs = layer.bias.size();
  if (keeps_planes(window, x)) {
    const Convolution convolution{window_down_rows(window), layer.groups, filter_of(layer.weights),
                                  layer.bias};
    const View rows = as_rows(builder, x);
    const Shape shape{x.shape[0], outputs, window.output[kDepth], rows.shape[3]};
    const View y = emit_convolution(builder, convolution, rows, shape);
    return *y.reshaped(ops::joined(Shape{x.shape[0], outputs}, window.output));
  }
  const bool is_depthwise =
      layer.groups > 1 && layer.groups == x.shape[1] && layer.groups == outputs;
  if (is_depthwise) return emit_depthwise(builder, layer, x);

  const Filter filter =
      rearranged_filter(layer.weights, kDepthBeforeChannels, outputs, builder.derived());
  const Convolution convolution{window_2d(window), layer.groups, filter, layer.bias};
  const View planes = emit_stacked_planes(builder, x, window, layer.groups,
                                          arithmetic_for(builder, convolution).storage);
  const View y =
      emit_convolution(builder, convolution, planes, planes_shape(planes, outputs, window));
  return from_planes(y, x.shape[0]);
}

/// A box's maximum or mean is that, through the depth, of the maxima or means of its planes.
View emit_volume_pooling(StepBuilder& builder, Pooling::Kind kind, const Window& window,
                         const View& x) {
  const bool keeps_depth = passes_through(window, kDepth, x);
  View y = x;
  if (keeps_depth || !keeps_planes(window, x)) {
    const View planes = as_planes(builder, x);
    const Shape shape = planes_shape(planes, x.shape[1], window);
    y = from_planes(emit_image_pooling(builder, {kind, window_2d(window)}, planes, shape),
                    x.shape[0]);
  }
  if (keeps_depth) return y;
  const View rows = as_rows(builder, y);
  const Shape shape{x.shape[0], x.shape[1], window.output[kDepth], rows.shape[3]};
  const View pooled = emit_image_pooling(builder, {kind, window_down_rows(window)}, rows, shape);
  return *pooled.reshaped(ops::joined(ops::head(x.shape, 2), window.output));
}

}  // namespace ingot
