// Operators with a window over one or two spatial axes. A 1-D signal is an image of one row.
#include <algorithm>

#include "core/half.h"
#include "core/shape.h"
#include "core/types.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

bool has_image_input(const StepBuilder& builder) {
  const size_t rank = builder.inputs()[0].shape.size();
  return is_real(builder) && builder.has_one_output() && (rank == 3 || rank == 4);
}

Shape as_image(Shape shape) {
  if (shape.size() == 3) shape.insert(shape.begin() + 2, 1);
  return shape;
}

View input_image(StepBuilder& builder) {
  return *builder.input(0).reshaped(as_image(builder.inputs()[0].shape));
}

void set_output_image(StepBuilder& builder, const View& image) {
  builder.set_output(*image.reshaped(builder.output().shape));
}

Window2d window_2d(const StepBuilder& builder) {
  const Window window = window_of(builder.node(), builder.inputs());
  auto pair = [](const Shape& values, int64_t neutral) {
    return Window2d::Pair{values.size() == 2 ? values[0] : neutral, values.back()};
  };
  return {pair(window.size, 1), pair(window.stride, 1), pair(window.dilation, 1),
          pair(window.pad_before, 0), pair(window.pad_after, 0)};
}

Filter filter_of(const Tensor& weights) {
  const Shape strides = dense_strides(as_image(weights.shape()));
  return {weights, {strides[0], strides[1], strides[2], strides[3]}};
}

/// The node as a Convolution, if its weights are known.
std::optional<Convolution> convolution_of(const StepBuilder& builder) {
  const std::vector<Operand>& inputs = builder.inputs();
  const bool has_bias = builder.node().has_input(2);
  if (!has_image_input(builder) || !inputs[1].value || (has_bias && !inputs[2].value))
    return std::nullopt;
  const Tensor& weights = inputs[1].value;
  DerivedConstants& derived = builder.derived();
  const Tensor bias = has_bias ? derived.cast(inputs[2].value, DataType::float32)
                               : derived.zeros_for(weights, builder.output().shape[1]);
  const int64_t groups = builder.node().get<int64_t>("group", 1);
  return Convolution{window_2d(builder), groups, filter_of(weights), bias};
}

/// Whether it cuts an image of few channels into large patches that do not overlap, as a vision
/// transformer does.
bool cuts_patches(const Convolution& convolution, const View& x) {
  const Window2d& window = convolution.window;
  return convolution.groups == 1 && x.shape[1] <= 4 && window.taps() >= 64 &&
         window.stride == window.size && window.dilation == Window2d::Pair{1, 1} &&
         window.pad_before == Window2d::Pair{} && window.pad_after == Window2d::Pair{};
}

/// A copy makes each patch one pixel, and the convolution is then pointwise.
View emit_on_patches(StepBuilder& builder, Convolution convolution, const View& x,
                     const Shape& shape) {
  const auto [rows, columns] = convolution.window.size;
  const int64_t depth = x.shape[1] * rows * columns;
  const View covered = x.sliced(2, 0, shape[2] * rows).sliced(3, 0, shape[3] * columns);
  const View cut = *covered.reshaped({shape[0], x.shape[1], shape[2], rows, shape[3], columns});
  const View from = cut.transposed({0, 1, 3, 5, 2, 4});
  const View patches =
      builder.allocate_channels_last(builder.type_after(x), {shape[0], depth, shape[2], shape[3]});
  builder.copy(from, *patches.reshaped(from.shape));
  convolution.window = {};
  convolution.filter.strides = {depth, 1};
  return emit_convolution(builder, std::move(convolution), patches, shape);
}

bool lower_conv(StepBuilder& builder) {
  const std::optional<Convolution> convolution = convolution_of(builder);
  if (!convolution) return false;
  const View x = input_image(builder);
  const Shape shape = as_image(builder.output().shape);
  const auto emit = cuts_patches(*convolution, x) ? emit_on_patches : emit_convolution;
  set_output_image(builder, emit(builder, *convolution, x, shape));
  return true;
}

/// The filter and bias of `phase_convolution`, whose window has `size`.
std::vector<Tensor> phase_weights(const Convolution& transposed, int64_t input_channels,
                                  const Window2d::Pair& size) {
  const Window2d& window = transposed.window;
  const auto [rows, columns] = size;
  const int64_t phases = window.stride[0] * window.stride[1];
  const int64_t outputs = transposed.bias.size();
  const int64_t group_inputs = input_channels / transposed.groups;
  const int64_t group_outputs = outputs / transposed.groups;
  const Tensor filter(DataType::float32, {outputs * phases, group_inputs, rows, columns});
  const Tensor bias(DataType::float32, {outputs * phases});

  for (int64_t output = 0; output < outputs; ++output) {
    const int64_t group = output / group_outputs;
    const int64_t output_in_group = output % group_outputs;
    auto channel_of = [&](int64_t phase) {
      return (group * phases + phase) * group_outputs + output_in_group;
    };
    for (int64_t phase = 0; phase < phases; ++phase)
      bias.data<float>()[channel_of(phase)] = transposed.bias.data<float>()[output];
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const int64_t tap_row = tap / window.size[1];
      const int64_t tap_column = tap % window.size[1];
      const int64_t y = tap_row * window.dilation[0];
      const int64_t x = tap_column * window.dilation[1];
      const int64_t phase = y % window.stride[0] * window.stride[1] + x % window.stride[1];
      const int64_t flipped_row = rows - 1 - y / window.stride[0];
      const int64_t flipped_column = columns - 1 - x / window.stride[1];
      for (int64_t input = 0; input < group_inputs; ++input) {
        const int64_t plane = channel_of(phase) * group_inputs + input;
        const int64_t index = (plane * rows + flipped_row) * columns + flipped_column;
        filter.data<float>()[index] = transposed.filter.at(group * group_inputs + input,
                                                           output_in_group, tap_row, tap_column);
      }
    }
  }
  return {filter, bias};
}

/// The output pixels of a transposed convolution of stride s fall into s x s phases, and each phase
/// is a plain convolution with every s-th tap, flipped. This gives one convolution that makes all
/// phases, as channels.
Convolution phase_convolution(const Convolution& transposed, int64_t input_channels,
                              DerivedConstants& derived) {
  const Window2d& window = transposed.window;
  Convolution plain{.groups = transposed.groups};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t reach = (window.size[axis] - 1) * window.dilation[axis] + 1;
    plain.window.size[axis] = ceil_div(reach, window.stride[axis]);
    plain.window.pad_before[axis] = plain.window.size[axis] - 1;
  }
  const std::string recipe =
      fmt::format("phases of {}x{}, dilated {}x{}, in {} groups", window.stride[0],
                  window.stride[1], window.dilation[0], window.dilation[1], transposed.groups);
  const std::vector<Tensor> weights =
      derived.get_all({transposed.filter.values, transposed.bias}, recipe,
                      [&] { return phase_weights(transposed, input_channels, plain.window.size); });
  plain.filter = filter_of(weights[0]);
  plain.bias = weights[1];
  return plain;
}

bool lower_conv_transpose(StepBuilder& builder) {
  const std::optional<Convolution> transposed = convolution_of(builder);
  if (!transposed || std::ranges::min(transposed->window.pad_before) < 0) return false;
  const View x = input_image(builder);
  const Shape shape = as_image(builder.output().shape);
  const Window2d::Pair& stride = transposed->window.stride;
  const Window2d::Pair& cut = transposed->window.pad_before;
  const int64_t batch = shape[0];
  const int64_t channels = shape[1];
  const int64_t groups = transposed->groups;
  const int64_t rows = ceil_div(cut[0] + shape[2], stride[0]);
  const int64_t columns = ceil_div(cut[1] + shape[3], stride[1]);

  Convolution plain = phase_convolution(*transposed, x.shape[1], builder.derived());
  plain.window.pad_after = {std::max<int64_t>(rows - x.shape[2], 0),
                            std::max<int64_t>(columns - x.shape[3], 0)};
  const View phases =
      emit_convolution(builder, plain, x, {batch, plain.bias.size(), rows, columns});

  // A copy interleaves the phases.
  const View by_phase =
      *phases.reshaped({batch, groups, stride[0], stride[1], channels / groups, rows, columns});
  const View interleaved = by_phase.transposed({0, 1, 4, 5, 2, 6, 3});
  const Shape uncut_shape{batch, channels, rows * stride[0], columns * stride[1]};
  const View uncut = builder.allocate_channels_last(phases.type, uncut_shape);
  builder.copy(interleaved, *uncut.reshaped(interleaved.shape));
  set_output_image(builder, uncut.sliced(2, cut[0], shape[2]).sliced(3, cut[1], shape[3]));
  return true;
}

/// Emits an anchor from `x` to the node's output.
void emit_on_image(StepBuilder& builder, Anchor anchor, const View& x) {
  const View y =
      builder.allocate_channels_last(builder.real_type_after(x), as_image(builder.output().shape));
  builder.emit(std::move(anchor), {x}, y);
  set_output_image(builder, y);
}

Pooling::Kind pooling_kind(const Node& node) {
  if (node.op == "MaxPool") return Pooling::Kind::max;
  const bool counts_padding = node.get<int64_t>("count_include_pad", 0) != 0;
  return counts_padding ? Pooling::Kind::padded_average : Pooling::Kind::average;
}

bool covers_image(const Window2d& window, const View& x) {
  return window.size == Window2d::Pair{x.shape[2], x.shape[3]} &&
         window.pad_before == Window2d::Pair{} && window.dilation == Window2d::Pair{1, 1};
}

bool lower_pool(StepBuilder& builder) {
  if (!has_image_input(builder)) return false;
  const Pooling pooling{pooling_kind(builder.node()), window_2d(builder)};
  const View x = input_image(builder);
  const Shape shape = as_image(builder.output().shape);

  // One window over the whole image is a reduction, which has more threads to work with.
  const bool has_one_window = shape[2] * shape[3] == 1;
  if (has_one_window && covers_image(pooling.window, x)) {
    const Reduction::Kind kind =
        pooling.kind == Pooling::Kind::max ? Reduction::Kind::max : Reduction::Kind::mean;
    emit_on_image(builder, Reduction{kind, {2, 3}}, x);
  } else {
    emit_on_image(builder, pooling, builder.channels_last(x));
  }
  return true;
}

bool lower_lrn(StepBuilder& builder) {
  if (!has_image_input(builder)) return false;
  const Node& node = builder.node();
  const LocalResponse response{.size = node.get<int64_t>("size"),
                               .alpha = node.get<float>("alpha", 1e-4f),
                               .beta = node.get<float>("beta", 0.75f),
                               .bias = node.get<float>("bias", 1)};
  emit_on_image(builder, response, builder.channels_last(input_image(builder)));
  return true;
}

bool fits_float16(const Convolution& convolution, DerivedConstants& derived) {
  constexpr float kSmallestNormal = 0x1p-14f;
  const float largest = derived.largest_magnitude(convolution.filter.values);
  const bool underflows = largest > 0 && largest < kSmallestNormal;
  const float largest_bias = derived.largest_magnitude(convolution.bias);
  return !underflows && largest <= Half::kMax && largest_bias <= Half::kMax;
}

}  // namespace

View emit_convolution(StepBuilder& builder, Convolution convolution, const View& input,
                      const Shape& output_shape) {
  if (size_of(input.type) == 1)
    return emit_integer_convolution(builder, std::move(convolution), input, output_shape);
  const bool overflows = builder.arithmetic().factor == DataType::float16 &&
                         !fits_float16(convolution, builder.derived());
  convolution.arithmetic = overflows ? kFloat32 : builder.arithmetic();
  const DataType type = convolution.arithmetic.storage;
  View x = input.with_regular_strides();
  if (!builder.backend().convolution_input(convolution, x))
    x = builder.copy(input, builder.allocate_channels_last(type, input.shape));
  const View y = builder.allocate_channels_last(type, output_shape);
  return builder.emit(std::move(convolution), {x}, y);
}

void add_convolution_rules(Rules& rules) {
  rules["AveragePool"] = lower_pool;
  rules["MaxPool"] = lower_pool;
  rules["Conv"] = lower_conv;
  rules["ConvTranspose"] = lower_conv_transpose;
  rules["LRN"] = lower_lrn;
}

}  // namespace ingot
