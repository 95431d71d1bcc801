#include <cmath>
#include <cstring>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

Sizes common_shape(const ShapeCall& call) {
  Sizes sizes = call.sizes(0);
  for (size_t input = 1; input < call.input_count(); ++input)
    sizes = broadcast_sizes(sizes, call.sizes(input));
  return sizes;
}

Types broadcast_types(const ShapeCall& call) { return {{call.type(0), common_shape(call)}}; }
Types comparison_types(const ShapeCall& call) { return {{DataType::boolean, common_shape(call)}}; }

template <class T>
Tensor operand(const Call& call, size_t input) {
  return broadcast_to(call.value(input).cast(type_of<T>()), call.output_shape());
}

/// Folds `function` over the inputs, from the left.
template <class T, class Function>
Results fold_as(const Call& call, Function function) {
  Tensor result = operand<T>(call, 0).clone();
  for (size_t input = 1; input < call.inputs.size(); ++input) {
    const Tensor other = operand<T>(call, input);
    T* a = result.data<T>();
    T* b = other.data<T>();
    for (int64_t i = 0; i < result.size(); ++i) a[i] = static_cast<T>(function(a[i], b[i]));
  }
  return {result};
}

template <class Function>
Results fold(const Call& call) {
  // One operation rounds the same in float as in double, and folding large weights takes half the
  // memory.
  if (call.type(0) == DataType::float32 && call.inputs.size() == 2)
    return fold_as<float>(call, Function());
  return with_wide_type(call.type(0), [&]<class T>(T) { return fold_as<T>(call, Function()); });
}

template <class Function>
Results fold_bits(const Call& call) {
  return fold_as<uint64_t>(call, Function());
}

template <class Function>
struct Wrapping {
  template <class T>
  auto operator()(T a, T b) const {
    return Function()(wrapping(a), wrapping(b));
  }
};

/// Integers round towards zero.
struct Quotient {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) fail("an integer is divided by zero");
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -wrapping(a);
    }
    return a / b;
  }
};

/// With the sign of the dividend.
struct Remainder {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return wrapping(a) - wrapping(Quotient()(a, b)) * wrapping(b);
    } else {
      return std::fmod(a, b);
    }
  }
};

/// With the sign of the divisor.
struct Modulus {
  template <class T>
  T operator()(T a, T b) const {
    const T remainder = Remainder()(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
  }
};

// A NaN on either side wins.
using Larger = decltype([](auto a, auto b) { return a > b || std::isnan(a) ? a : b; });
using Smaller = decltype([](auto a, auto b) { return a < b || std::isnan(a) ? a : b; });
using Leak = decltype([](auto x, auto slope) {
  return x < 0 ? wrapping(x) * wrapping(slope) : wrapping(x);
});

Results mod(const Call& call) {
  return call.flag("fmod") ? fold<Remainder>(call) : fold<Modulus>(call);
}

Results mean(const Call& call) {
  Results sum = fold_as<double>(call, std::plus<>());
  for (double& value : elements<double>(sum[0])) value /= static_cast<double>(call.inputs.size());
  return sum;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return Quotient()(int64_t{0}, base);
  uint64_t result = 1;
  uint64_t factor = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, factor *= factor)
    if (bits & 1) result *= factor;
  return static_cast<int64_t>(result);
}

Results power(const Call& call) {
  if (!is_floating(call.type(0)) && !is_floating(call.type(1)))
    return fold_as<int64_t>(call, integer_power);
  return fold_as<double>(call,
                         [](double base, double exponent) { return std::pow(base, exponent); });
}

Types bit_shift_types(const ShapeCall& call) {
  call.node.get<std::string>("direction");
  return broadcast_types(call);
}

Results bit_shift(const Call& call) {
  const bool left = call.text("direction", "") == "LEFT";
  return fold_as<uint64_t>(call, [&](uint64_t x, uint64_t n) {
    return n >= 64 ? 0 : left ? x << n : x >> n;
  });
}

Types prelu_types(const ShapeCall& call) {
  call.expect_broadcast_to(1, call.sizes(0));
  return like_input(call);
}

Types clip_types(const ShapeCall& call) {
  call.expect_one_element(1);
  call.expect_one_element(2);
  return like_input(call);
}

Results clip(const Call& call) {
  Tensor x = call.value(0);
  if (call.has(1)) x = compute("Max", {x, call.value(1).cast(x.type())});
  if (call.has(2)) x = compute("Min", {x, call.value(2).cast(x.type())});
  return {x};
}

Types where_types(const ShapeCall& call) { return {{call.type(1), common_shape(call)}}; }

Results where(const Call& call) {
  const Tensor condition = operand<bool>(call, 0);
  const Tensor chosen = broadcast_to(call.value(1), call.output_shape());
  const Tensor result = broadcast_to(call.value(2), call.output_shape()).clone();
  const size_t bytes = size_of(result.type());
  for (int64_t i = 0; i < result.size(); ++i)
    if (condition.data<bool>()[i])
      std::memcpy(result.data<char>() + i * bytes, chosen.data<char>() + i * bytes, bytes);
  return {result};
}

}  // namespace

std::vector<Operator> binary_operators() {
  return {
      {"Add", "A:number B:A", "C", "", broadcast_types, fold<Wrapping<std::plus<>>>},
      {"Sub", "A:number B:A", "C", "", broadcast_types, fold<Wrapping<std::minus<>>>},
      {"Mul", "A:number B:A", "C", "", broadcast_types, fold<Wrapping<std::multiplies<>>>},
      {"Div", "A:number B:A", "C", "", broadcast_types, fold<Quotient>},
      {"Mod", "A:number B:A", "C", "fmod:flag", broadcast_types, mod},
      {"Pow", "X:number Y:number", "Z", "", broadcast_types, power},
      {"Sum", "data*:number", "sum", "", broadcast_types, fold<Wrapping<std::plus<>>>},
      {"Mean", "data*:real", "mean", "", broadcast_types, mean},
      {"Max", "data*:number", "max", "", broadcast_types, fold<Larger>},
      {"Min", "data*:number", "min", "", broadcast_types, fold<Smaller>},
      {"PRelu", "X:number slope:X", "Y", "", prelu_types, fold<Leak>},
      {"Clip", "input:number min?:number max?:number", "output", "", clip_types, clip},
      {"Equal", "A:any B:A", "C", "", comparison_types, fold<std::equal_to<>>},
      {"Less", "A:number B:A", "C", "", comparison_types, fold<std::less<>>},
      {"LessOrEqual", "A:number B:A", "C", "", comparison_types, fold<std::less_equal<>>},
      {"Greater", "A:number B:A", "C", "", comparison_types, fold<std::greater<>>},
      {"GreaterOrEqual", "A:number B:A", "C", "", comparison_types, fold<std::greater_equal<>>},
      {"And", "A:bool B:A", "C", "", broadcast_types, fold_bits<std::bit_and<>>},
      {"Or", "A:bool B:A", "C", "", broadcast_types, fold_bits<std::bit_or<>>},
      {"Xor", "A:bool B:A", "C", "", broadcast_types, fold_bits<std::bit_xor<>>},
      {"BitwiseAnd", "A:integer B:A", "C", "", broadcast_types, fold_bits<std::bit_and<>>},
      {"BitwiseOr", "A:integer B:A", "C", "", broadcast_types, fold_bits<std::bit_or<>>},
      {"BitwiseXor", "A:integer B:A", "C", "", broadcast_types, fold_bits<std::bit_xor<>>},
      {"BitShift", "X:uint8|uint16|uint32|uint64 Y:X", "Z", "direction:LEFT|RIGHT", bit_shift_types,
       bit_shift},
      {"Where", "condition:bool X:any Y:X", "output", "", where_types, where},
  };
}

}  // namespace ingot::ops
