#include <cmath>
#include <numbers>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

template <class T, class Function>
Results map_elements(const Call& call, Function function) {
  const Tensor x = call.value(0).cast(type_of<T>());
  Tensor y(type_of<std::invoke_result_t<Function, T>>(), x.shape());
  std::ranges::transform(elements<T>(x), y.data<std::invoke_result_t<Function, T>>(), function);
  return {y};
}

using RealFunction = double (*)(double);

Operator real_function(std::string_view name, RealFunction function) {
  return {name, "X:real",   "Y",
          "",   like_input, [=](const Call& call) { return map_elements<double>(call, function); }};
}

/// A function of x, alpha and beta, with the attributes' defaults.
Operator activation(std::string_view name, std::string_view attributes, float alpha, float beta,
                    double (*function)(double, double, double)) {
  return {name, "X:real", "Y", attributes, like_input, [=](const Call& call) {
            const double a = call.real("alpha", alpha);
            const double b = call.real("beta", call.real("gamma", beta));
            return map_elements<double>(call, [&](double x) { return function(x, a, b); });
          }};
}

/// For a function that is exact on integers too.
template <class Function>
Operator number_function(std::string_view name, Function) {
  return {name, "X:number", "Y", "", like_input, [](const Call& call) {
            return with_wide_type(call.type(0), [&]<class T>(T) {
              return map_elements<T>(call, [](T x) { return static_cast<T>(Function()(x)); });
            });
          }};
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

Results gelu(const Call& call) {
  constexpr RealFunction kExact = [](double x) {
    return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  };
  constexpr RealFunction kTanh = [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  };
  return map_elements<double>(call, call.text("approximate", "none") == "tanh" ? kTanh : kExact);
}

Results shrink(const Call& call) {
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5f);
  return map_elements<double>(call, [&](double x) {
    return x < -limit ? x + bias : x > limit ? x - bias : 0;
  });
}

Types test_types(const ShapeCall& call) { return {{DataType::boolean, call.sizes(0)}}; }

Results is_nan(const Call& call) {
  return map_elements<double>(call, [](double x) { return std::isnan(x); });
}

Results is_inf(const Call& call) {
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  return map_elements<double>(
      call, [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

Results logical_not(const Call& call) { return map_elements<bool>(call, std::logical_not<>()); }
Results bitwise_not(const Call& call) { return map_elements<uint64_t>(call, std::bit_not<>()); }

}  // namespace

std::vector<Operator> unary_operators() {
  return {
      number_function("Abs", [](auto x) { return x <= 0 ? 0 - wrapping(x) : wrapping(x); }),
      number_function("Neg", [](auto x) { return -wrapping(x); }),
      number_function("Relu", [](auto x) { return x < 0 ? 0 : x; }),
      number_function("Sign", [](auto x) { return x > 0   ? 1
                                                  : x < 0 ? -1
                                                          : x; }),
      real_function("Acos", std::acos),
      real_function("Acosh", std::acosh),
      real_function("Asin", std::asin),
      real_function("Asinh", std::asinh),
      real_function("Atan", std::atan),
      real_function("Atanh", std::atanh),
      real_function("Ceil", std::ceil),
      real_function("Cos", std::cos),
      real_function("Cosh", std::cosh),
      real_function("Erf", std::erf),
      real_function("Exp", std::exp),
      real_function("Floor", std::floor),
      real_function("HardSwish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }),
      real_function("Log", std::log),
      real_function("Mish", [](double x) { return x * std::tanh(softplus(x)); }),
      real_function("Reciprocal", [](double x) { return 1 / x; }),
      real_function("Round", std::nearbyint),
      real_function("Sigmoid", sigmoid),
      real_function("Sin", std::sin),
      real_function("Sinh", std::sinh),
      real_function("Softplus", softplus),
      real_function("Softsign", [](double x) { return x / (1 + std::abs(x)); }),
      real_function("Sqrt", std::sqrt),
      real_function("Tan", std::tan),
      real_function("Tanh", std::tanh),
      activation(
          "Celu", "alpha:float", 1, 0,
          [](double x, double alpha, double) { return x > 0 ? x : alpha * std::expm1(x / alpha); }),
      activation("Elu", "alpha:float", 1, 0,
                 [](double x, double alpha, double) { return x > 0 ? x : alpha * std::expm1(x); }),
      activation("HardSigmoid", "alpha:float beta:float", 0.2f, 0.5f,
                 [](double x, double alpha, double beta) {
                   return std::clamp(alpha * x + beta, 0.0, 1.0);
                 }),
      activation("LeakyRelu", "alpha:float", 0.01f, 0,
                 [](double x, double alpha, double) { return x < 0 ? alpha * x : x; }),
      activation("Selu", "alpha:float gamma:float", 1.67326319f, 1.05070102f,
                 [](double x, double alpha, double gamma) {
                   return gamma * (x > 0 ? x : alpha * std::expm1(x));
                 }),
      activation("Swish", "alpha:float", 1, 0,
                 [](double x, double alpha, double) { return x * sigmoid(alpha * x); }),
      activation("ThresholdedRelu", "alpha:float", 1, 0,
                 [](double x, double alpha, double) { return x > alpha ? x : 0; }),
      {"Gelu", "X:real", "Y", "approximate:none|tanh", like_input, gelu},
      {"Shrink", "X:number", "Y", "bias:float lambd:float", like_input, shrink},
      {"IsNaN", "X:real", "Y", "", test_types, is_nan},
      {"IsInf", "X:real", "Y", "detect_negative:flag detect_positive:flag", test_types, is_inf},
      {"Not", "X:bool", "Y", "", like_input, logical_not},
      {"BitwiseNot", "X:integer", "Y", "", like_input, bitwise_not},
  };
}

}  // namespace ingot::ops
