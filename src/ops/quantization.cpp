#include <cmath>

#include "core/narrow_types.h"
#include "ops/arrays.h"
#include "ops/onnx_types.h"
#include "ops/shapes.h"
#include "ops/window.h"

namespace ingot::ops {
namespace {

bool may_be_per_tensor(const ShapeCall& call, size_t input) {
  return !surely_differ(count_of(call.sizes(input)), 1);
}

/// A scale covers the whole tensor, one slice along the axis, or one block of neighbours along it.
void check_scale_and_zero_point(const ShapeCall& call) {
  if (count_of(call.sizes(1)).is(1)) call.expect_one_element(2);
  if (may_be_per_tensor(call, 1)) return;
  const size_t axis = call.axis(1);
  Sizes sizes = {call.sizes(0)[axis]};
  if (call.integer("block_size", 0) != 0) {
    sizes = call.sizes(0);
    sizes[axis] = ceil_div(sizes[axis], call.count("block_size"));
  }
  call.expect_shape(1, sizes);
  // ONNX Runtime lets all scales share one zero point.
  if (call.has(2) && !may_be_per_tensor(call, 2)) call.expect_shape(2, sizes);
}

/// The scale or zero point, made to broadcast against the first input.
Tensor spread(const Call& call, size_t input, DataType type) {
  if (!call.has(input)) return {type, {}};
  const Tensor value = call.value(input).cast(type);
  if (value.size() == 1) return value.reshaped({});
  const size_t axis = call.axis(1);
  const int64_t block = call.integer("block_size", 0);
  if (block == 0) return value.reshaped(joined(value.shape(), Shape(call.rank(0) - 1 - axis, 1)));
  Ints blocks(call.shape(0)[axis]);
  for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = i / block;
  return taken(value, axis, blocks);
}

DataType type_attribute(const ShapeCall& call, std::string_view name, DataType fallback) {
  return call.integer(name, 0) == 0 ? fallback : from_onnx_type(call.integer(name, 0));
}

/// Rounds ties to even. The cast to the output's type then saturates.
Tensor rounded_and_shifted(const Tensor& x, const Tensor& zero_point) {
  return compute(
      "Add", {compute("Round", {x.cast(DataType::float64)}), zero_point.cast(DataType::float64)});
}

DataType division_type(const ShapeCall& call) {
  const DataType type = type_attribute(call, "precision", call.type(1));
  return is_floating(type) ? widened(type) : DataType::float64;
}

Types quantize_types(const ShapeCall& call) {
  check_scale_and_zero_point(call);
  division_type(call);
  const DataType type =
      type_attribute(call, "output_dtype", call.has(2) ? call.type(2) : DataType::uint8);
  const bool is_quantized = is_narrow(type) || (!is_floating(type) && type != DataType::boolean);
  if (!is_quantized || (call.has(2) && type != call.type(2)))
    fail("the output is {}, but must be an integer or a narrow type, like the zero point",
         to_string(type));
  return {{type, call.sizes(0)}};
}

Results quantize(const Call& call) {
  const DataType type = division_type(call);
  const Tensor steps = compute("Div", {call.value(0).cast(type), spread(call, 1, type)});
  const Tensor zero_point = spread(call, 2, DataType::float64);
  const DataType result = call.outputs[0].type;
  if (is_floating(result)) {
    const Tensor shifted = compute("Add", {steps.cast(DataType::float64), zero_point});
    return {to_narrow(shifted, result, rounding_of(call.node))};
  }
  const Tensor integers = rounded_and_shifted(steps, zero_point);
  if (!is_narrow(result)) return {integers};
  const auto [least, most] = range_of(result);
  return {compute("Clip", {integers, make_scalar(least), make_scalar(most)})};
}

Types dequantize_types(const ShapeCall& call) {
  check_scale_and_zero_point(call);
  const DataType type = type_attribute(call, "output_dtype", call.type(1));
  if (!is_floating(type)) fail("the output is {}, but must be real", to_string(type));
  return {{type, call.sizes(0)}};
}

Results dequantize(const Call& call) {
  // Float32 holds short integers exactly, and a network's weights pass through here.
  const bool is_short = size_of(call.type(0)) <= 2 && call.outputs[0].type == DataType::float32 &&
                        call.type(1) != DataType::float64;
  const DataType type = is_short ? DataType::float32 : DataType::float64;
  const Tensor x = call.value(0).cast(type);
  return {compute("Mul", {call.has(2) ? compute("Sub", {x, spread(call, 2, type)}) : x,
                          spread(call, 1, type)})};
}

Types dynamic_quantize_types(const ShapeCall& call) {
  return {{DataType::uint8, call.sizes(0)}, {DataType::float32, {}}, {DataType::uint8, {}}};
}

Results dynamic_quantize(const Call& call) {
  float low = 0;
  float high = 0;
  for (const float x : elements<float>(call.value(0))) {
    low = std::min(low, x);
    high = std::max(high, x);
  }
  const float scale = high == low ? 1 : (high - low) / 255;
  const Tensor zero_point = make_scalar(std::nearbyint(-low / scale)).cast(DataType::uint8);
  return {compute("QuantizeLinear", {call.value(0), make_scalar(scale), zero_point}),
          make_scalar(scale), zero_point};
}

/// A convolution or matrix product of two quantised factors, whose parts are at these positions
/// among the inputs. Its sums are exact in float64.
struct QuantizedProduct {
  struct Factor {
    size_t data;
    size_t zero_point;
    /// 0 if there is none.
    size_t scale = 0;
  };
  bool is_convolution;
  Factor a;
  Factor b;

  std::string op() const { return is_convolution ? "Conv" : "MatMul"; }

  /// The shape that makes a scale or zero point go with the filters of a convolution, or the rows
  /// or columns of a matrix. `rank` is that of the factor, or 1 less for the convolution's output.
  Sizes parameter_sizes(const ShapeCall& call, const Factor& factor, size_t input,
                        size_t rank) const {
    if (may_be_per_tensor(call, input)) return {};
    const bool is_left = factor.data == a.data;
    if (is_convolution) {
      if (is_left) call.expect_one_element(input);
      call.expect_shape(input, {call.sizes(b.data)[0]});
      return joined(call.sizes(input), Sizes(rank - 1, 1));
    }
    call.expect_least_rank(a.data, 2);
    call.expect_least_rank(b.data, 2);
    Sizes wanted = call.sizes(factor.data);
    wanted.end()[is_left ? -1 : -2] = 1;
    if (is_left && call.rank(input) == 1) {
      call.expect_shape(input, {wanted.end()[-2]});
      return {call.sizes(input)[0], 1};
    }
    call.expect_broadcast_to(input, wanted);
    return call.sizes(input);
  }

  Sizes infer(const ShapeCall& call) const {
    const Node plain{{op(),
                      call.node.name,
                      {call.node.inputs[a.data], call.node.inputs[b.data]},
                      {"sums"},
                      call.node.attributes}};
    const SymbolicOperand factors[] = {{{DataType::float64, call.sizes(a.data)}},
                                       {{DataType::float64, call.sizes(b.data)}}};
    const Sizes sizes = find_operator(op())->infer({plain, factors, call.symbols}).front().sizes;
    for (const Factor& factor : {a, b})
      for (const size_t input : {factor.zero_point, factor.scale})
        if (input != 0 && call.has(input)) parameter_sizes(call, factor, input, 1);
    return sizes;
  }

  Tensor centred(const Call& call, const Factor& factor) const {
    if (!call.has(factor.zero_point)) return call.doubles(factor.data);
    const Shape shape =
        to_numbers(parameter_sizes(call, factor, factor.zero_point, call.rank(factor.data)));
    return compute("Sub",
                   {call.doubles(factor.data), call.doubles(factor.zero_point).reshaped(shape)});
  }

  Tensor sums(const Call& call, const Tensor& bias = {}) const {
    std::vector<Tensor> inputs = {centred(call, a), centred(call, b)};
    if (bias) inputs.push_back(bias);
    return compute(op(), inputs, call.node.attributes);
  }
};

template <bool kIsConvolution>
constexpr QuantizedProduct kInteger{kIsConvolution, {0, 2}, {1, 3}};
template <bool kIsConvolution>
constexpr QuantizedProduct kScaled{kIsConvolution, {0, 2, 1}, {3, 5, 4}};
enum ScaledInput : size_t { kOutputScale = 6, kOutputZeroPoint, kScaledBias };

template <bool kIsConvolution>
Types integer_types(const ShapeCall& call) {
  return {{DataType::int32, kInteger<kIsConvolution>.infer(call)}};
}

template <bool kIsConvolution>
Results integer_product(const Call& call) {
  return {kInteger<kIsConvolution>.sums(call)};
}

template <bool kIsConvolution>
Types scaled_types(const ShapeCall& call) {
  const Sizes sizes = kScaled<kIsConvolution>.infer(call);
  call.expect_one_element(kOutputScale);
  call.expect_one_element(kOutputZeroPoint);
  if (kIsConvolution) call.expect_shape(kScaledBias, {sizes[1]});
  return {{call.type(kOutputZeroPoint), sizes}};
}

template <bool kIsConvolution>
Results scaled_product(const Call& call) {
  const QuantizedProduct& product = kScaled<kIsConvolution>;
  const auto scale = [&](const QuantizedProduct::Factor& factor) {
    const Shape shape =
        to_numbers(product.parameter_sizes(call, factor, factor.scale, call.rank(factor.data) - 1));
    return call.value(factor.scale).cast(DataType::float32).reshaped(shape);
  };
  const Tensor factor = compute("Div", {compute("Mul", {scale(product.a), scale(product.b)}),
                                        make_scalar(static_cast<float>(call.real(kOutputScale)))});
  const Tensor sums =
      product.sums(call, call.has(kScaledBias) ? call.doubles(kScaledBias) : Tensor());
  return {rounded_and_shifted(compute("Mul", {sums, factor.cast(DataType::float64)}),
                              make_scalar(call.real(kOutputZeroPoint)))};
}

Types round_to_float8_types(const ShapeCall& call) {
  const float scale = call.real("scale", 1);
  if (!std::isnormal(scale) || scale < 0) fail("its scale is {}, but must be positive", scale);
  return like_input(call);
}

/// QuantizeLinear to E4M3 and DequantizeLinear in one, so that no tensor has a narrow type.
Results round_to_float8(const Call& call) {
  const Tensor scale = make_scalar(call.real("scale", 1));
  const Tensor steps = compute("Div", {call.value(0).cast(DataType::float32), scale});
  return {compute("Mul", {from_narrow(to_narrow(steps, DataType::float8_e4m3fn)), scale})};
}

}  // namespace

std::vector<Operator> quantization_operators() {
  return {
      {"QuantizeLinear", "x:real|int32 y_scale:real|int32 y_zero_point?:integer|narrow", "y",
       "axis:int block_size:int output_dtype:int precision:int saturate:flag", quantize_types,
       quantize},
      {"DequantizeLinear", "x:integer|narrow x_scale:real x_zero_point?:x", "y",
       "axis:int block_size:int output_dtype:int", dequantize_types, dequantize},
      {"RoundToFloat8", "x:float32|float16", "y", "scale:float", round_to_float8_types,
       round_to_float8},
      {"DynamicQuantizeLinear", "x:float32", "y y_scale y_zero_point", "", dynamic_quantize_types,
       dynamic_quantize},
      {"ConvInteger", "x:int8|uint8 w:int8|uint8 x_zero_point?:x w_zero_point?:w", "y",
       INGOT_WINDOW_ATTRIBUTES " group:int", integer_types<true>, integer_product<true>},
      {"MatMulInteger", "A:int8|uint8 B:int8|uint8 a_zero_point?:A b_zero_point?:B", "Y", "",
       integer_types<false>, integer_product<false>},
      {"QLinearConv",
       "x:int8|uint8 x_scale:real x_zero_point:x w:int8|uint8 w_scale:real w_zero_point:w "
       "y_scale:real "
       "y_zero_point:int8|uint8 B?:int32",
       "y", INGOT_WINDOW_ATTRIBUTES " group:int", scaled_types<true>, scaled_product<true>},
      {"QLinearMatMul",
       "a:int8|uint8 a_scale:real a_zero_point:a b:int8|uint8 b_scale:real b_zero_point:b "
       "y_scale:real "
       "y_zero_point:int8|uint8",
       "y", "", scaled_types<false>, scaled_product<false>},
  };
}

}  // namespace ingot::ops
