// The circular and hyperbolic functions that are no primitives. Each formula keeps its relative
// accuracy near zero, and overflows only where the function does.
#include <numbers>

#include "lower/rules/elementwise.h"

namespace ingot {
namespace {

constexpr double kLn2 = std::numbers::ln2;
/// From here on, x * x + 1 and x * x - 1 are x * x in float32.
constexpr double kLargeArgument = 4096;

Symbol with_sign_of(Symbol x, Symbol magnitude) { return select(x < 0, 0 - magnitude, magnitude); }

/// log(1 + x). For a small x, the quotient makes up for the rounding of the sum.
Symbol log_of_one_plus(Symbol x) {
  const Symbol sum = x + 1;
  const Symbol correction = select(x < 1, x / (sum - 1), x.like(1));
  return select(equal(sum, 1), x, log(sum) * correction);
}

/// Abramowitz and Stegun's formula 4.4.49, whose relative error on [-1, 1] is 2e-8.
Symbol arc_tangent(Symbol x) {
  constexpr double kCoefficients[] = {-0.0161657367, 0.0429096138, -0.0752896400, 0.1065626393,
                                      -0.1420889944, 0.1999355085, -0.3333314528, 1};
  const Symbol is_steep = 1 < abs(x);
  const Symbol slope = select(is_steep, 1 / x, x);
  const Symbol square = slope * slope;
  Symbol polynomial = x.like(0.0028662257);
  for (const double coefficient : kCoefficients) polynomial = polynomial * square + coefficient;
  const Symbol angle = slope * polynomial;
  return select(is_steep, with_sign_of(x, x.like(std::numbers::pi / 2)) - angle, angle);
}

Symbol arc_sine(Symbol x) { return arc_tangent(x / sqrt((1 - x) * (x + 1))); }

Symbol arc_cosine(Symbol x) { return arc_tangent(sqrt((1 - x) / (x + 1))) * 2; }

Symbol tangent(Symbol x) { return x.apply(Function::sin) / x.apply(Function::cos); }

Symbol hyperbolic_cosine(Symbol x) {
  const Symbol root = exp(abs(x) * 0.5);
  const Symbol half = root * 0.5 * root;
  return half + 0.25 / half;
}

Symbol hyperbolic_sine(Symbol x) { return tanh(x) * hyperbolic_cosine(x); }

Symbol area_sine(Symbol x) {
  const Symbol size = abs(x);
  const Symbol square = x * x;
  const Symbol moderate = log_of_one_plus(size + square / (sqrt(square + 1) + 1));
  return with_sign_of(x, select(kLargeArgument < size, log(size) + kLn2, moderate));
}

Symbol area_cosine(Symbol x) {
  const Symbol excess = x - 1;
  const Symbol moderate = log_of_one_plus(excess + sqrt(excess) * sqrt(x + 1));
  return select(kLargeArgument < x, log(x) + kLn2, moderate);
}

Symbol area_tangent(Symbol x) {
  const Symbol size = abs(x);
  return with_sign_of(x, log_of_one_plus(size * 2 / (1 - size)) * 0.5);
}

Rule bounded(Symbol (*function)(Symbol)) {
  return elementwise([=](Formula&, Symbol x) { return function(x); }, /*reals_only=*/true);
}

/// For a function that may leave float16's range.
Rule unbounded(Symbol (*function)(Symbol)) {
  const auto definition = [=](Formula& f, Symbol x) {
    f.widen();
    return function(x);
  };
  return elementwise(definition, /*reals_only=*/true);
}

}  // namespace

void add_trigonometric_rules(Rules& rules) {
  rules["Acos"] = bounded(arc_cosine);
  rules["Acosh"] = bounded(area_cosine);
  rules["Asin"] = bounded(arc_sine);
  rules["Asinh"] = bounded(area_sine);
  rules["Atan"] = bounded(arc_tangent);
  rules["Atanh"] = bounded(area_tangent);
  rules["Cosh"] = unbounded(hyperbolic_cosine);
  rules["Sinh"] = unbounded(hyperbolic_sine);
  rules["Tan"] = unbounded(tangent);
}

}  // namespace ingot
