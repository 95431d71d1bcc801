// Convolution, pooling and LRN.
#include <algorithm>

#include "core/half.h"
#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

constexpr size_t kVolumeRank = 5;

bool has_spatial_input(const StepBuilder& builder, size_t highest_rank = kVolumeRank) {
  const size_t rank = builder.inputs()[0].shape.size();
  return is_real(builder) && builder.has_one_output() && rank >= 3 && rank <= highest_rank;
}

View input_image(StepBuilder& builder) {
  return *builder.input(0).reshaped(as_image(builder.inputs()[0].shape));
}

void set_output_image(StepBuilder& builder, const View& image) {
  builder.set_output(*image.reshaped(builder.output().shape));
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

/// Whether each channel makes a few of its own, too few to be a group that fills a vector.
bool multiplies_channels(const ConvolutionLayer& layer, const View& x) {
  constexpr int64_t kMostCopies = 8;
  const int64_t copies = layer.bias.size() / layer.groups;
  return layer.groups > 1 && layer.groups == x.shape[1] && copies > 1 && copies <= kMostCopies;
}

/// With a copy of its channel for each output, the convolution is depthwise.
View emit_on_repeated_channels(StepBuilder& builder, ConvolutionLayer layer, const View& x) {
  Shape shape = x.shape;
  shape[1] = layer.bias.size();
  View repeats = x;
  repeats.shape.insert(repeats.shape.begin() + 2, shape[1] / layer.groups);
  repeats.strides.insert(repeats.strides.begin() + 2, 0);
  const View wide = allocate_channels_last(builder, builder.type_after(x), shape);
  builder.copy(repeats, *wide.reshaped(repeats.shape));
  layer.groups = shape[1];
  return emit_layer(builder, layer, wide);
}

/// Whether a window is so long, as a spectrogram's, that kernels want all of it inside the image.
bool is_long_and_padded(const Window& window) {
  constexpr int64_t kLongWindow = 256;
  return window.size.back() >= kLongWindow &&
         window.pad_before.back() + window.pad_after.back() > 0;
}

View emit_on_padded_copy(StepBuilder& builder, ConvolutionLayer layer, const View& x) {
  const size_t axes = layer.window.size.size();
  const View padded = emit_padding(builder, x, layer.window, Shape(axes, 1));
  layer.window.pad_before.assign(axes, 0);
  layer.window.pad_after.assign(axes, 0);
  return emit_layer(builder, layer, padded);
}

bool lower_conv(StepBuilder& builder) {
  const std::optional<ConvolutionLayer> layer = convolution_layer_of(builder);
  if (!layer) return lower_with_computed_weights(builder);
  const View x = builder.input(0);
  // A volume's weights are rearranged, so its quantised form is not used.
  if (x.rank() == kVolumeRank && is_byte(x.type)) return false;
  const View* small = builder.input_before_doubling(0);
  const bool goes_by_phases =
      small && builder.backend().prefers_wide_steps() && suits_doubled_input(*layer);
  const View y = goes_by_phases ? emit_on_doubled_input(builder, *layer, *small)
                                : emit_layer(builder, *layer, x);
  builder.set_output(emit_computed_bias(builder, y));
  return true;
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

/// Whether the windows are large, and lie side by side inside the image, as a pyramid's do.
bool are_large_blocks(const Window2d& window, const View& x, const Shape& output_shape) {
  constexpr int64_t kLeastTaps = 64;
  return window.taps() >= kLeastTaps && window.stride == window.size &&
         window.pad_before == Window2d::Pair{} && window.dilation == Window2d::Pair{1, 1} &&
         output_shape[2] * window.size[0] <= x.shape[2] &&
         output_shape[3] * window.size[1] <= x.shape[3];
}

/// The maximum of a large window is that of its rows' maxima.
View emit_sliding_pooling(StepBuilder& builder, const Pooling& pooling, const View& x,
                          const View& y) {
  constexpr int64_t kMostTaps = 49;
  const Window2d& window = pooling.window;
  if (pooling.kind != Pooling::Kind::max || window.taps() <= kMostTaps ||
      std::ranges::min(window.size) == 1)
    return builder.emit(pooling, {x}, y);
  const auto without = [&](size_t axis) {
    Pooling line = pooling;
    line.window.size[axis] = line.window.stride[axis] = line.window.dilation[axis] = 1;
    line.window.pad_before[axis] = line.window.pad_after[axis] = 0;
    return line;
  };
  const View of_rows =
      builder.allocate_channels_last(y.type, {x.shape[0], x.shape[1], x.shape[2], y.shape[3]});
  builder.emit(without(0), {x}, of_rows);
  return builder.emit(without(1), {of_rows}, y);
}

bool lower_pool(StepBuilder& builder) {
  if (!has_spatial_input(builder)) return false;
  const Pooling::Kind kind = pooling_kind(builder.node());
  const Window window = window_of(builder.node(), builder.inputs());
  const Shape& shape = builder.output().shape;
  if (shape.size() == kVolumeRank) {
    builder.set_output(emit_volume_pooling(builder, kind, window, builder.input(0)));
  } else {
    const Pooling pooling{kind, window_2d(window)};
    set_output_image(builder,
                     emit_image_pooling(builder, pooling, input_image(builder), as_image(shape)));
  }
  return true;
}

/// A window's sum is its mean over enough padding, times its taps.
bool lower_lp_pool(StepBuilder& builder) {
  if (!has_spatial_input(builder, 4)) return false;
  const auto power = static_cast<double>(builder.node().get<int64_t>("p", 2));
  Window2d window = window_2d(window_of(builder.node(), builder.inputs()));
  for (const size_t axis : {0, 1}) window.pad_after[axis] += window.stride[axis];
  const auto raised = [](Symbol x, double exponent) {
    return x.apply(Function::pow, {x.like(exponent)});
  };

  const View x = input_image(builder);
  Formula terms(builder, x.shape);
  terms.widen();
  const Symbol size = abs(terms.read(x));
  const View powers =
      builder.channels_last(terms.emit(power == 2 ? size * size : raised(size, power)));
  const View means =
      builder.allocate_channels_last(DataType::float32, as_image(builder.output().shape));
  builder.emit(Pooling{Pooling::Kind::padded_average, window}, {powers}, means);
  Formula f(builder, means.shape);
  const Symbol sum = f.read(means) * static_cast<double>(window.taps());
  set_output_image(builder, f.emit(power == 2 ? sqrt(sum) : raised(sum, 1 / power)));
  return true;
}

bool lower_lrn(StepBuilder& builder) {
  if (!has_spatial_input(builder, 4)) return false;
  const Node& node = builder.node();
  const LocalResponse response{.size = node.get<int64_t>("size"),
                               .alpha = node.get<float>("alpha", 1e-4f),
                               .beta = node.get<float>("beta", 0.75f),
                               .bias = node.get<float>("bias", 1)};
  const View x = builder.channels_last(input_image(builder));
  const View y = builder.allocate_channels_last(builder.real_type_after(x), x.shape);
  set_output_image(builder, builder.emit(response, {x}, y));
  return true;
}

/// Whether it has one output, which is a sum over the channels of the same pixel.
bool is_one_weighted_sum(const ConvolutionLayer& layer, const View& x) {
  const auto is_one = [](int64_t size) { return size == 1; };
  return layer.bias.size() == 1 && std::ranges::all_of(layer.window.size, is_one) &&
         std::ranges::all_of(layer.window.stride, is_one) &&
         layer.window.output == Shape(x.shape.begin() + 2, x.shape.end());
}

bool fits_float16(const Convolution& convolution, DerivedConstants& derived) {
  return suits_float16(convolution.filter.values, derived) &&
         derived.largest_magnitude(convolution.bias) <= Half::kMax;
}

}  // namespace

bool suits_float16(const Tensor& weights, DerivedConstants& derived) {
  constexpr float kSmallestNormal = 0x1p-14f;
  const float largest = derived.largest_magnitude(weights);
  const bool underflows = largest > 0 && largest < kSmallestNormal;
  return !underflows && largest <= Half::kMax;
}

std::optional<ConvolutionLayer> convolution_layer_of(const StepBuilder& builder) {
  const std::vector<Operand>& inputs = builder.inputs();
  if (!has_spatial_input(builder) || !inputs[1].value) return std::nullopt;
  const bool has_bias = builder.node().has_input(2) && inputs[2].value;
  const Tensor& weights = inputs[1].value;
  DerivedConstants& derived = builder.derived();
  const Tensor bias = has_bias ? derived.cast(inputs[2].value, DataType::float32)
                               : derived.zeros_for(weights, builder.output().shape[1]);
  const int64_t groups = builder.node().get<int64_t>("group", 1);
  return ConvolutionLayer{window_of(builder.node(), inputs), groups, weights, bias};
}

View emit_computed_bias(StepBuilder& builder, const View& y) {
  if (!builder.node().has_input(2)) return y;
  const std::vector<Operand>& inputs = builder.inputs();
  if (has_spatial_input(builder) && inputs[1].value && inputs[2].value) return y;
  Shape per_channel(y.rank() - 1, 1);
  per_channel[0] = y.shape[1];
  const View bias = *builder.input(2).reshaped(per_channel);
  Formula f(builder, y.shape);
  const Symbol sum = f.read(y);
  return f.emit(sum + f.read(bias), y.type);
}

Shape as_image(const Shape& shape) {
  return {shape[0], shape[1], element_count(shape, 2, shape.size() - 1), shape.back()};
}

Window2d window_2d(const Window& window) {
  auto pair = [](const Shape& values, int64_t neutral) {
    return Window2d::Pair{values.size() > 1 ? values.end()[-2] : neutral, values.back()};
  };
  return {pair(window.size, 1), pair(window.stride, 1), pair(window.dilation, 1),
          pair(window.pad_before, 0), pair(window.pad_after, 0)};
}

Filter filter_of(const Tensor& weights) {
  const Shape strides = dense_strides(as_image(weights.shape()));
  return {weights, {strides[0], strides[1], strides[2], strides[3]}};
}

View allocate_channels_last(StepBuilder& builder, DataType type, const Shape& shape) {
  return *builder.allocate_channels_last(type, as_image(shape)).reshaped(shape);
}

Arithmetic arithmetic_for(const StepBuilder& builder, const Convolution& convolution) {
  const bool overflows = builder.arithmetic().factor == DataType::float16 &&
                         !fits_float16(convolution, builder.derived());
  return overflows ? kFloat32 : builder.arithmetic();
}

View emit_layer(StepBuilder& builder, const ConvolutionLayer& layer, const View& x) {
  if (!is_byte(x.type)) {
    if (multiplies_channels(layer, x)) return emit_on_repeated_channels(builder, layer, x);
    if (is_long_and_padded(layer.window)) return emit_on_padded_copy(builder, layer, x);
  }
  if (is_one_weighted_sum(layer, x) && weighs_a_softmax(builder, x, 1, layer.weights))
    return emit_expectation(builder, x, 1, layer.weights, layer.bias);
  if (x.rank() == kVolumeRank) return emit_volume_convolution(builder, layer, x);
  const Convolution convolution{window_2d(layer.window), layer.groups, filter_of(layer.weights),
                                layer.bias};
  const View image = *x.reshaped(as_image(x.shape));
  const Shape shape = ops::joined(Shape{x.shape[0], layer.bias.size()}, layer.window.output);
  auto emit = cuts_patches(convolution, image) ? emit_on_patches : emit_convolution;
  if (builder.backend().prefers_wide_steps() && has_few_outputs(convolution, image))
    emit = emit_by_columns;
  return *emit(builder, convolution, image, as_image(shape)).reshaped(shape);
}

View emit_image_pooling(StepBuilder& builder, const Pooling& pooling, const View& x,
                        const Shape& output_shape) {
  const View y = builder.allocate_channels_last(builder.real_type_after(x), output_shape);
  // A reduction has more threads for each window.
  const Reduction::Kind kind =
      pooling.kind == Pooling::Kind::max ? Reduction::Kind::max : Reduction::Kind::mean;
  const int64_t down = output_shape[2];
  const int64_t across = output_shape[3];
  if (down * across == 1 && covers_image(pooling.window, x))
    return builder.emit(Reduction{kind, {2, 3}}, {x}, y);
  if (!are_large_blocks(pooling.window, x, output_shape))
    return emit_sliding_pooling(builder, pooling, builder.channels_last(x), y);

  const auto [rows, columns] = pooling.window.size;
  const View covered = x.sliced(2, 0, down * rows).sliced(3, 0, across * columns);
  builder.emit(Reduction{kind, {3, 5}},
               {*covered.reshaped({x.shape[0], x.shape[1], down, rows, across, columns})},
               *y.reshaped({x.shape[0], x.shape[1], down, 1, across, 1}));
  return y;
}

View emit_convolution(StepBuilder& builder, Convolution convolution, const View& input,
                      const Shape& output_shape) {
  if (input.type == kFloat8.factor)
    return emit_float8_convolution(builder, std::move(convolution), output_shape, input);
  if (is_byte(input.type)) {
    const Quantized integers{input, builder.quantized_input(0)->grid};
    return emit_integer_convolution(builder, std::move(convolution), integers,
                                    *builder.quantized_weights(1), output_shape,
                                    builder.real_type());
  }
  convolution.arithmetic = arithmetic_for(builder, convolution);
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
  rules["LpPool"] = lower_lp_pool;
  rules["LRN"] = lower_lrn;
}

}  // namespace ingot
