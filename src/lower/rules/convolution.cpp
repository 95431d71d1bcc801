// Convolution, pooling and LRN.
#include <algorithm>

#include "core/half.h"
#include "core/shape.h"
#include "core/types.h"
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

bool lower_conv(StepBuilder& builder) {
  const std::optional<ConvolutionLayer> layer = convolution_layer_of(builder);
  if (!layer) return false;
  const View x = builder.input(0);
  // A volume's weights are rearranged, so its quantised form is not used.
  if (x.rank() == kVolumeRank && is_byte(x.type)) return false;
  builder.set_output(emit_layer(builder, *layer, x));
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
  const bool has_bias = builder.node().has_input(2);
  if (!has_spatial_input(builder) || !inputs[1].value || (has_bias && !inputs[2].value))
    return std::nullopt;
  const Tensor& weights = inputs[1].value;
  DerivedConstants& derived = builder.derived();
  const Tensor bias = has_bias ? derived.cast(inputs[2].value, DataType::float32)
                               : derived.zeros_for(weights, builder.output().shape[1]);
  const int64_t groups = builder.node().get<int64_t>("group", 1);
  return ConvolutionLayer{window_of(builder.node(), inputs), groups, weights, bias};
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
  if (x.rank() == kVolumeRank) return emit_volume_convolution(builder, layer, x);
  const Convolution convolution{window_2d(layer.window), layer.groups, filter_of(layer.weights),
                                layer.bias};
  const View image = *x.reshaped(as_image(x.shape));
  const Shape shape = ops::joined(Shape{x.shape[0], layer.bias.size()}, layer.window.output);
  const auto emit = cuts_patches(convolution, image) ? emit_on_patches : emit_convolution;
  return *emit(builder, convolution, image, as_image(shape)).reshaped(shape);
}

View emit_image_pooling(StepBuilder& builder, const Pooling& pooling, const View& x,
                        const Shape& output_shape) {
  const View y = builder.allocate_channels_last(builder.real_type_after(x), output_shape);
  // One window over the whole image is a reduction, which has more threads to work with.
  const bool has_one_window = output_shape[2] * output_shape[3] == 1;
  if (!has_one_window || !covers_image(pooling.window, x))
    return builder.emit(pooling, {builder.channels_last(x)}, y);
  const Reduction::Kind kind =
      pooling.kind == Pooling::Kind::max ? Reduction::Kind::max : Reduction::Kind::mean;
  return builder.emit(Reduction{kind, {2, 3}}, {x}, y);
}

View emit_convolution(StepBuilder& builder, Convolution convolution, const View& input,
                      const Shape& output_shape) {
  if (size_of(input.type) == 1) {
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
  rules["LRN"] = lower_lrn;
}

}  // namespace ingot
