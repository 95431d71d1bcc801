// Quantised models. DequantizeLinear emits nothing: it marks its output as 8-bit integers on a
// grid. An operator that can work on those does, and any other gets a conversion of its own, which
// fusion then moves into it.
#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

/// The node's scale and zero point, if there is one of each and both are known.
std::optional<Grid> grid_of(const StepBuilder& builder) {
  const std::vector<Operand>& inputs = builder.inputs();
  const bool has_zero_point = builder.node().has_input(2);
  if (inputs[1].value.size() != 1 || (has_zero_point && inputs[2].value.size() != 1))
    return std::nullopt;
  const float scale = to_vector<float>(inputs[1].value)[0];
  if (!std::isnormal(scale) || scale < 0) return std::nullopt;
  const int zero_point = has_zero_point ? to_vector<int32_t>(inputs[2].value)[0] : 0;
  return Grid{scale, zero_point};
}

/// The node's scale or zero point, for each position along its axis or for all.
Symbol grid_parameter(StepBuilder& builder, Formula& f, size_t input) {
  if (!builder.node().has_input(input)) return f.literal(0, DataType::float32);
  const View values = builder.input(input);
  const size_t rank = builder.output().shape.size();
  Shape shape;
  if (values.size() > 1) {
    shape.assign(rank - resolve_axis(builder.node().get<int64_t>("axis", 1), rank), 1);
    shape[0] = values.size();
  }
  return f.read(*values.reshaped(shape)).cast(DataType::float32);
}

bool has_blocks(const StepBuilder& builder) {
  return builder.node().get<int64_t>("block_size", 0) != 0;
}

/// Of an integer type of 8 or 16 bits.
std::pair<double, double> limits_of(DataType type) {
  const double count = size_of(type) == 1 ? 0x1p8 : 0x1p16;
  const double least = type == DataType::int8 || type == DataType::int16 ? -count / 2 : 0;
  return {least, least + count - 1};
}

/// These two are for all that has no one known grid, and so is not kept in 8 bits.
bool dequantize_each(StepBuilder& builder) {
  const bool gives_reals = computed_as(builder.output().type) == DataType::float32;
  if (has_blocks(builder) || size_of(builder.inputs()[0].type) > 2 || !gives_reals) return false;
  Formula f(builder, builder.output().shape);
  const View* reals = builder.input_as_reals(0);
  const Symbol integer = reals ? f.read(*reals) : f.input(0).cast(DataType::float32);
  const Symbol steps = integer - grid_parameter(builder, f, 2);
  builder.set_output(f.emit(steps * grid_parameter(builder, f, 1)));
  return true;
}

bool quantize_each(StepBuilder& builder) {
  const DataType type = builder.output().type;
  const bool divides_in_float32 =
      builder.inputs()[1].type == DataType::float32 && !builder.node().has("precision");
  if (has_blocks(builder) || size_of(type) > 2 || !is_real(builder) || !divides_in_float32)
    return false;
  Formula f(builder, builder.output().shape);
  const Symbol x = f.input(0);
  const Symbol steps = round(x / grid_parameter(builder, f, 1));
  const Symbol shifted = steps + grid_parameter(builder, f, 2);
  const auto [least, most] = limits_of(type);
  const View reals = f.emit(min(max(shifted, least), most), DataType::float32);

  // If only a DequantizeLinear reads them, the integers are never made.
  Formula of_integers(builder, reals.shape);
  const Symbol real = of_integers.read(reals);
  builder.set_output(of_integers.emit(is_byte(type) ? real.saturate(type) : real.cast(type)));
  builder.set_output_as_reals(reals);
  return true;
}

bool lower_dequantize(StepBuilder& builder) {
  const std::optional<Grid> grid = grid_of(builder);
  if (!grid || !is_byte(builder.inputs()[0].type) || builder.output().type != DataType::float32)
    return dequantize_each(builder);
  // The conversion is emitted only so that the backend may refuse it. If nothing reads it, it is
  // dropped.
  dequantized(builder, builder.input(0), *grid);
  builder.set_output(Quantized{builder.input(0), *grid});
  return true;
}

bool lower_quantize(StepBuilder& builder) {
  const std::optional<Grid> grid = grid_of(builder);
  const DataType type = builder.output().type;
  if (!grid || !is_byte(type) || builder.inputs()[0].type != DataType::float32)
    return quantize_each(builder);
  const Quantized* integers = builder.quantized_input(0);
  if (integers && integers->grid == *grid && integers->view.type == type) {
    builder.set_output(integers->view);
    return true;
  }
  const View view = builder.input(0);
  Formula f(builder, view.shape);
  // The caller's own numbers may lie just on a tie, and get ONNX's exact rounding. Computed ones
  // have errors of their own, so a multiplication will do.
  const bool is_given = builder.step_list().storage[view.storage].kind == Storage::Kind::input;
  const Symbol x = f.read(view);
  Symbol steps = is_given ? x / grid->scale : x * (1 / static_cast<double>(grid->scale));
  // Ties go to even before the zero point is added, which makes no difference if that is even too.
  if (is_given || grid->zero_point % 2 != 0) steps = round(steps);
  if (grid->zero_point != 0) steps = steps + grid->zero_point;
  builder.set_output(f.emit(steps.saturate(type)));
  return true;
}

/// Runs `rule` on the integers behind the node's first input.
bool on_integers(StepBuilder& builder, const Rule& rule) {
  const Quantized* x = builder.quantized_input(0);
  if (!x || !is_byte(x->view.type) || !builder.has_one_output()) return false;
  return builder.with_integer_input(rule);
}

Rule keeping_the_grid(const Rule& rule) {
  return [=](StepBuilder& builder) {
    const bool is_lowered = on_integers(builder, rule);
    if (!is_lowered) return false;
    builder.set_output(Quantized{builder.result(), builder.quantized_input(0)->grid});
    return true;
  };
}

/// Maxima and means commute with the conversion, which then has fewer elements to convert.
Rule converting_afterwards(const Rule& rule) {
  return [=](StepBuilder& builder) {
    const Quantized* x = builder.quantized_input(0);
    if (!x) return false;
    const bool counts_padding = builder.node().get<int64_t>("count_include_pad", 0) != 0;
    if (counts_padding && x->grid.zero_point != 0) return false;
    const bool is_lowered = on_integers(builder, rule);
    if (!is_lowered) return false;
    builder.set_output(dequantized(builder, builder.result(), x->grid));
    return true;
  };
}

bool has_float8_factors(const StepBuilder& builder, const QuantizedWeights& weights) {
  const Quantized* x = builder.quantized_input(0);
  if (!x || x->view.type != kFloat8.factor || weights.values.type() != kFloat8.factor) return false;
  if (weights.zero_points && largest_magnitude(weights.zero_points.cast(DataType::float32)) != 0)
    return false;
  // Volumes have their weights rearranged, and depthwise layers use no tensor cores.
  const Shape& shape = weights.values.shape();
  const bool is_depthwise = builder.node().op == "Conv" && shape[1] == 1;
  return shape.size() <= 4 && !is_depthwise && is_half_width(builder.real_type());
}

Rule with_integer_weights(const Rule& rule) {
  return [=](StepBuilder& builder) {
    const Node& node = builder.node();
    const QuantizedWeights* weights = builder.quantized_weights(1);
    if (!weights) return false;
    const size_t rank = weights->values.shape().size();
    if (node.op != "Conv" && rank != 2) return false;
    const bool has_outputs_first = node.op == "Conv" || node.get<int64_t>("transB", 0) != 0;
    const size_t output_axis = has_outputs_first ? 0 : 1;
    const bool has_many_scales = weights->scales.size() > 1;
    if (has_many_scales && resolve_axis(weights->axis, rank) != output_axis) return false;
    if (is_byte(weights->values.type())) return on_integers(builder, rule);
    return has_float8_factors(builder, *weights) && builder.with_integer_input(rule);
  };
}

DataType other_byte_type(DataType type) {
  return type == DataType::int8 ? DataType::uint8 : DataType::int8;
}

/// What is added to a byte of `type` to bring it into the range of the other type.
int shift_to_other_sign(DataType type) { return type == DataType::int8 ? 128 : -128; }

/// The same numbers in the other 8-bit type.
Quantized with_other_sign(StepBuilder& builder, const Quantized& x) {
  const int shift = shift_to_other_sign(x.view.type);
  Formula f(builder, x.view.shape);
  const Symbol shifted = f.read(x.view).cast(DataType::float32) + shift;
  const View view = f.emit(shifted.saturate(other_byte_type(x.view.type)));
  return {view, {x.grid.scale, x.grid.zero_point + shift}};
}

/// Moves the padding out of `window`, into a copy of the image.
View with_explicit_padding(StepBuilder& builder, const Quantized& x, Window2d& window) {
  Resample resample{std::vector<Taps>(4), static_cast<double>(x.grid.zero_point)};
  Shape shape = x.view.shape;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t size = shape[2 + axis];
    Taps taps{1};
    for (int64_t i = -window.pad_before[axis]; i < size + window.pad_after[axis]; ++i) {
      const bool is_inside = i >= 0 && i < size;
      taps.indices.push_back(is_inside ? static_cast<int32_t>(i) : Taps::kOutside);
    }
    shape[2 + axis] = std::ssize(taps.indices);
    resample.axes[2 + axis] = std::move(taps);
  }
  window.pad_before = {};
  window.pad_after = {};
  const View padded = builder.allocate_channels_last(x.view.type, shape);
  return builder.emit(std::move(resample), {x.view}, padded);
}

/// What the convolution reads outside an image with this zero point.
int padding_value(const Window2d& window, int zero_point) {
  const bool is_padded =
      window.pad_before != Window2d::Pair{} || window.pad_after != Window2d::Pair{};
  return is_padded ? zero_point : 0;
}

/// Whether the backend would take a channels-last input of this type and zero point.
bool takes_input(StepBuilder& builder, Convolution convolution, const Shape& shape, DataType type,
                 int zero_point) {
  convolution.padding = padding_value(convolution.window, zero_point);
  const View input = builder.allocate_channels_last(type, shape);
  return builder.backend().convolution_input(convolution, input);
}

/// Brings the input to a form that the backend takes, and sets the convolution's padding to suit.
Quantized prepared_input(StepBuilder& builder, Quantized x, Convolution& convolution) {
  const Shape shape = x.view.shape;
  const DataType type = x.view.type;
  const bool takes_this_sign = takes_input(builder, convolution, shape, type, x.grid.zero_point);
  if (!takes_this_sign) {
    const int other_zero_point = x.grid.zero_point + shift_to_other_sign(type);
    const bool takes_other_sign =
        takes_input(builder, convolution, shape, other_byte_type(type), other_zero_point);
    if (takes_other_sign)
      x = with_other_sign(builder, x);
    else
      x.view = with_explicit_padding(builder, x, convolution.window);
  }
  // Where it may be any value, the zero point tells a backend around which one the input lies.
  convolution.padding = x.grid.zero_point;
  const View regular = x.view.with_regular_strides();
  const View image = builder.allocate_channels_last(x.view.type, x.view.shape);
  if (convolution.groups > 1 || !builder.backend().convolution_input(convolution, image))
    convolution.padding = padding_value(convolution.window, x.grid.zero_point);
  if (builder.backend().convolution_input(convolution, regular)) return {regular, x.grid};
  return {builder.copy(x.view, image), x.grid};
}

/// The weights as int8, and for each output channel what is left of its zero point: 0 unless the
/// differences need 9 bits.
std::vector<Tensor> signed_weights(const QuantizedWeights& weights, int64_t output_stride,
                                   int64_t outputs) {
  const Tensor remainders(DataType::float32, {outputs});
  const std::vector<int32_t> zero_points =
      weights.zero_points ? to_vector<int32_t>(weights.zero_points) : std::vector<int32_t>{0};
  const bool is_centred = std::ranges::count(zero_points, 0) == zero_points.size();
  if (weights.values.type() == DataType::int8 && is_centred) return {weights.values, remainders};

  auto zero_point_of_output = [&](int64_t output) {
    return zero_points[output % zero_points.size()];
  };
  auto zero_point_of_weight = [&](int64_t index) {
    return zero_point_of_output(index / output_stride % outputs);
  };
  std::vector<int32_t> values = to_vector<int32_t>(weights.values);
  bool differences_fit = true;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int32_t difference = values[i] - zero_point_of_weight(i);
    differences_fit &= difference >= INT8_MIN && difference <= INT8_MAX;
  }
  if (differences_fit) {
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] -= zero_point_of_weight(i);
  } else {
    const int middle = weights.values.type() == DataType::uint8 ? 128 : 0;
    for (int32_t& value : values) value -= middle;
    for (int64_t output = 0; output < outputs; ++output)
      remainders.data<float>()[output] = static_cast<float>(zero_point_of_output(output) - middle);
  }
  return {make_tensor(weights.values.shape(), values).cast(DataType::int8), remainders};
}

/// What each output channel's integer sum is multiplied by.
Tensor output_scales(const QuantizedWeights& weights, float input_scale, int64_t outputs) {
  const std::vector<float> weight_scales = to_vector<float>(weights.scales);
  const Tensor scales(DataType::float32, {outputs});
  for (int64_t output = 0; output < outputs; ++output)
    scales.data<float>()[output] = input_scale * weight_scales[output % weight_scales.size()];
  return scales;
}

/// The bias, less what the input's zero point adds to each output. A group has `channels` inputs.
Tensor centred_bias(const Convolution& convolution, int64_t channels, int zero_point) {
  const Tensor bias = convolution.bias.clone();
  const int64_t columns = convolution.window.size[1];
  for (int64_t output = 0; output < bias.size(); ++output) {
    double sum = 0;
    for (int64_t channel = 0; channel < channels; ++channel)
      for (int64_t tap = 0; tap < convolution.window.taps(); ++tap)
        sum += convolution.filter.at(output, channel, tap / columns, tap % columns);
    const float scale = convolution.scales.data<float>()[output];
    bias.data<float>()[output] -= static_cast<float>(sum * zero_point * scale);
  }
  return bias;
}

/// Emits the convolution of `x` less its zero point, which is a constant for each output and so
/// joins the bias.
View emit_centred(StepBuilder& builder, Convolution convolution, const Quantized& x,
                  const Shape& shape, DataType type) {
  if (x.grid.zero_point != 0) {
    const Filter& filter = convolution.filter;
    const int64_t channels = x.view.shape[1] / convolution.groups;
    const std::string recipe =
        fmt::format("centred on {}, over {}x{} with strides {} and {}", x.grid.zero_point, channels,
                    convolution.window.taps(), filter.strides[0], filter.strides[1]);
    convolution.bias = builder.derived().get(
        {filter.values, convolution.bias, convolution.scales}, recipe,
        [&] { return centred_bias(convolution, channels, x.grid.zero_point); });
  }
  const View y = builder.allocate_channels_last(type, shape);
  return builder.emit(std::move(convolution), {x.view}, y);
}

/// The same window with a filter of ones, and an output for each group that has its own sum.
Convolution summing_convolution(Convolution convolution, DerivedConstants& derived) {
  const int64_t sums = convolution.groups == 1 ? 1 : convolution.bias.size();
  const Tensor owner = convolution.filter.values;
  convolution.filter = {derived.get({owner}, "int8 one", [] { return make_scalar<int8_t>(1); })};
  convolution.bias = derived.zeros_for(owner, sums);
  convolution.scales = derived.get({owner}, fmt::format("{} ones", sums),
                                   [&] { return make_vector(std::vector<float>(sums, 1)); });
  return convolution;
}

}  // namespace

View dequantized(StepBuilder& builder, const View& view, const Grid& grid) {
  Formula f(builder, view.shape);
  Symbol steps = f.read(view).cast(DataType::float32);
  if (grid.zero_point != 0) steps = steps - grid.zero_point;
  const bool fits_float16 = grid.scale * 255 <= Half::kMax;
  return f.emit(steps * grid.scale, fits_float16 ? builder.real_type() : DataType::float32);
}

View emit_integer_convolution(StepBuilder& builder, Convolution convolution, const Quantized& input,
                              const QuantizedWeights& weights, const Shape& shape, DataType type) {
  const int64_t outputs = shape[1];
  convolution.arithmetic = kInt8;
  const Quantized x = prepared_input(builder, input, convolution);

  DerivedConstants& derived = builder.derived();
  const int64_t output_stride = convolution.filter.strides[0];
  const std::vector<Tensor> signed_form =
      derived.get_all({weights.values, weights.zero_points},
                      fmt::format("signed, for {} outputs {} apart", outputs, output_stride),
                      [&] { return signed_weights(weights, output_stride, outputs); });
  convolution.filter.values = signed_form[0];
  convolution.scales =
      derived.get({weights.scales}, fmt::format("times {}, for {} outputs", x.grid.scale, outputs),
                  [&] { return output_scales(weights, x.grid.scale, outputs); });
  const Tensor& remainders = signed_form[1];
  if (largest_magnitude(remainders) == 0)
    return emit_centred(builder, std::move(convolution), x, shape, type);

  // What is left of the weights' zero points multiplies the sum under each window.
  const Tensor scales = convolution.scales;
  const Tensor factors = derived.get({remainders, scales}, "product", [&] {
    const Tensor products(DataType::float32, {outputs, 1, 1});
    for (int64_t i = 0; i < outputs; ++i)
      products.data<float>()[i] = remainders.data<float>()[i] * scales.data<float>()[i];
    return products;
  });
  Convolution summing = summing_convolution(convolution, derived);
  const Shape sums_shape{shape[0], summing.bias.size(), shape[2], shape[3]};
  const View sums = emit_centred(builder, std::move(summing), x, sums_shape, DataType::float32);
  const View product = emit_centred(builder, std::move(convolution), x, shape, DataType::float32);
  Formula f(builder, shape);
  const Symbol uncorrected = f.read(product);
  const Symbol factor = f.constant(factors);
  const Symbol correction = f.read(sums) * factor;
  return f.emit(uncorrected - correction);
}

View emit_float8_convolution(StepBuilder& builder, Convolution convolution, const Shape& shape,
                             const View& input) {
  const QuantizedWeights& weights = *builder.quantized_weights(1);
  const float input_scale = builder.quantized_input(0)->grid.scale;
  DerivedConstants& derived = builder.derived();
  convolution.arithmetic = kFloat8;
  convolution.filter.values = derived.cast(weights.values, DataType::float16);
  convolution.scales =
      derived.get({weights.scales}, fmt::format("times {}, for {} outputs", input_scale, shape[1]),
                  [&] { return output_scales(weights, input_scale, shape[1]); });
  View x = input.with_regular_strides();
  if (!builder.backend().convolution_input(convolution, x))
    x = builder.copy(input, builder.allocate_channels_last(input.type, input.shape));
  const View y = builder.allocate_channels_last(builder.real_type(), shape);
  return builder.emit(std::move(convolution), {x}, y);
}

void add_quantization_rules(Rules& rules) {
  rules["DequantizeLinear"] = lower_dequantize;
  rules["QuantizeLinear"] = lower_quantize;
}

Rules integer_rules(const Rules& rules) {
  Rules wrapped;
  for (const char* op : {"DepthToSpace", "Flatten", "Identity", "Pad", "Reshape", "Resize", "Slice",
                         "SpaceToDepth", "Squeeze", "Transpose", "Unsqueeze"})
    wrapped[op] = keeping_the_grid(rules.at(op));
  for (const char* op :
       {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "ReduceMax", "ReduceMean"})
    wrapped[op] = converting_afterwards(rules.at(op));
  for (const char* op : {"Conv", "Gemm", "MatMul"})
    wrapped[op] = with_integer_weights(rules.at(op));
  wrapped["Cast"] = lower_cast_of_sums;
  return wrapped;
}

}  // namespace ingot
