#include "backend/cpu/selector.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "backend/cpu/block.h"
#include "core/error.h"

namespace ingot::cpu {
namespace {

std::pair<float, float> range_of(DataType byte) {
  return byte == DataType::int8 ? std::pair(-128.0f, 127.0f) : std::pair(0.0f, 255.0f);
}

Operation operation_of(const Term& term) {
  switch (term.function) {
    case Function::cast:
      if (term.type == DataType::boolean) return Operation::is_nonzero;
      if (term.type == DataType::float16) return Operation::round_to_half;
      return Operation::copy;
    case Function::saturate:
      return term.type == DataType::int8 ? Operation::saturate_int8 : Operation::saturate_uint8;
    case Function::neg: return Operation::neg;
    case Function::abs: return Operation::abs;
    case Function::floor: return Operation::floor;
    case Function::ceil: return Operation::ceil;
    case Function::round: return Operation::round;
    case Function::sqrt: return Operation::sqrt;
    case Function::exp: return Operation::exp;
    case Function::log: return Operation::log;
    case Function::erf: return Operation::erf;
    case Function::tanh: return Operation::tanh;
    case Function::sigmoid: return Operation::sigmoid;
    case Function::softplus: return Operation::softplus;
    case Function::sin: return Operation::sin;
    case Function::cos: return Operation::cos;
    case Function::add: return Operation::add;
    case Function::sub: return Operation::sub;
    case Function::mul: return Operation::mul;
    case Function::div: return Operation::div;
    case Function::pow: return Operation::pow;
    case Function::min: return Operation::min;
    case Function::max: return Operation::max;
    case Function::less: return Operation::less;
    case Function::less_equal: return Operation::less_equal;
    case Function::equal: return Operation::equal;
    case Function::select: return Operation::select;
    case Function::anchor:
    case Function::operand:
    case Function::literal: break;
  }
  fail("'{}' is not an operation", to_string(term.function));
}

}  // namespace

Selector::Position Selector::argument_of(Position position, Function function) const {
  if (!position || terms_[*position].function != function) return std::nullopt;
  return terms_[*position].arguments[0];
}

std::optional<float> Selector::peel(int& position, Function function) const {
  const Term& term = terms_[position];
  if (term.function != function) return std::nullopt;
  for (const int side : {1, 0}) {
    if (side == 0 && function == Function::sub) break;  // it does not commute
    const Term& argument = terms_[term.arguments[side]];
    if (argument.function != Function::literal) continue;
    position = term.arguments[1 - side];
    return static_cast<float>(argument.literal);
  }
  return std::nullopt;
}

Selector::Position Selector::beside(Position position, Function function, double literal) const {
  if (!position) return std::nullopt;
  int other = *position;
  const std::optional<float> found = peel(other, function);
  if (found != static_cast<float>(literal)) return std::nullopt;
  return other;
}

std::optional<Call> Selector::select_activation(int position) const {
  const auto is_number = [&](int at) {
    return terms_[at].function == Function::literal && !std::isnan(terms_[at].literal);
  };
  const auto [first, second, third] = terms_[position].arguments;
  if (terms_[position].function == Function::min && terms_[first].function == Function::max) {
    const auto [x, low, unused] = terms_[first].arguments;
    if (is_number(low) && is_number(second)) return Call{Operation::clamp, {x, low, second}};
  }
  if (terms_[position].function != Function::select) return std::nullopt;
  const Term& test = terms_[first];
  const Term& product = terms_[second];
  const bool tests_sign = test.function == Function::less && test.arguments[0] == third &&
                          is_number(test.arguments[1]) && terms_[test.arguments[1]].literal == 0;
  if (!tests_sign || product.function != Function::mul || product.arguments[0] != third)
    return std::nullopt;
  return Call{Operation::leaky, {third, product.arguments[1]}};
}

Call Selector::select(int position) const {
  const Term& term = terms_[position];
  if (const std::optional<Call> activation = select_activation(position)) return *activation;
  for (const int side : {0, 1}) {
    const int a = term.arguments[side];
    const int b = term.arguments[1 - side];
    const auto [first, second, third] = terms_[a].arguments;
    if (term.function == Function::mul) {
      if (argument_of(b, Function::sigmoid) == a) return {Operation::silu, {a}};
      // x / 2 * (erf(x / sqrt 2) + 1)
      const Position x = beside(a, Function::mul, 0.5);
      const Position scaled = argument_of(beside(b, Function::add, 1), Function::erf);
      if (x && beside(scaled, Function::mul, std::sqrt(0.5)) == x) return {Operation::gelu, {*x}};
      if (terms_[a].function == Function::sub) return {Operation::sub_mul, {first, second, b}};
    }
    if (term.function == Function::add && terms_[a].function == Function::mul)
      return {Operation::mul_add, {first, second, b}};
  }
  return {operation_of(term),
          {term.arguments.begin(), term.arguments.begin() + argument_count(term.function)}};
}

Selector::Position Selector::converted(int position) const {
  return terms_[position].type == DataType::float32 ? argument_of(position, Function::cast)
                                                    : std::nullopt;
}

bool Selector::peel_arithmetic(int& position, Rounding& rounding) const {
  int inner = position;
  Rounding joined = rounding;
  const Function function = terms_[position].function;
  if (function != Function::add && function != Function::sub && function != Function::mul)
    return false;
  const std::optional<float> literal = peel(inner, function);
  if (!literal) return false;
  if (function == Function::add)
    joined.offset += *literal * rounding.weight;
  else if (function == Function::sub)
    joined.offset -= *literal * rounding.weight;
  else
    joined.weight *= *literal;
  if (!std::isnormal(joined.weight) || !std::isfinite(joined.offset)) return false;
  position = inner;
  rounding = joined;
  return true;
}

bool Selector::peel_clamp(int& position, Rounding& rounding) const {
  int inner = position;
  float low = -kInfinity;
  float high = kInfinity;
  // Rounding twice is rounding once if only an even number is added in between, as in a change of
  // sign.
  const bool adds_even_number = rounding.weight == 1 && std::fmod(rounding.offset, 2.0f) == 0;
  const Position integer = adds_even_number ? converted(position) : std::nullopt;
  const Position unrounded = argument_of(integer, Function::saturate);
  if (unrounded) {
    std::tie(low, high) = range_of(terms_[*integer].type);
    inner = *unrounded;
  } else if (terms_[position].function == Function::min) {
    high = peel(inner, Function::min).value_or(high);
  } else {
    low = peel(inner, Function::max).value_or(low);
  }
  // A clamp before an increasing function may as well come after it.
  if (inner == position || rounding.weight < 0 || !(low <= high)) return false;
  auto mapped = [outer = rounding](float bound) {
    return std::clamp(std::fma(bound, outer.weight, outer.offset), outer.low, outer.high);
  };
  position = inner;
  rounding.low = mapped(low);
  rounding.high = mapped(high);
  return true;
}

/// An odd zero point is added after the rounding, or ties would go the other way.
bool Selector::peel_round(int& position, Rounding& rounding) const {
  const float shift = rounding.offset;
  auto is_small_integer = [](float x) { return std::abs(x) < 1024 && x == std::floor(x); };
  if (terms_[position].function != Function::round || rounding.weight != 1 ||
      !is_small_integer(shift))
    return false;
  position = terms_[position].arguments[0];
  // The bounds are rounded first, as they may lie on a tie.
  rounding = {.shift = rounding.shift + shift,
              .low = std::nearbyint(rounding.low) - shift,
              .high = std::nearbyint(rounding.high) - shift};
  return true;
}

Rounding Selector::peel_rounding(int& position) const {
  Rounding rounding;
  std::tie(rounding.low, rounding.high) = range_of(terms_[position].type);
  position = terms_[position].arguments[0];
  bool has_moved = true;
  while (has_moved) {
    has_moved = peel_arithmetic(position, rounding);
    if (!has_moved) has_moved = peel_clamp(position, rounding);
    if (!has_moved) has_moved = peel_round(position, rounding);
  }
  return rounding;
}

void Selector::peel_all_arithmetic(int& position, Rounding& rounding) const {
  bool has_moved = true;
  while (has_moved) has_moved = peel_arithmetic(position, rounding);
}

bool Selector::peel_addend(QuantizingTail& tail) const {
  const Term& sum = terms_[tail.argument];
  if (sum.function != Function::add) return false;
  for (const int side : {1, 0}) {
    int position = sum.arguments[side];
    Rounding addend = tail.quantization.last;
    peel_all_arithmetic(position, addend);
    const Position byte = converted(position);
    if (!byte || terms_[*byte].function != Function::operand || !is_byte(terms_[*byte].type))
      continue;
    tail.argument = sum.arguments[1 - side];
    tail.addend = terms_[*byte].operand;
    tail.quantization.addend_weight = addend.weight;
    tail.quantization.last.offset = addend.offset;
    return true;
  }
  return false;
}

std::optional<GridRounding> Selector::select_grid_rounding(int position) const {
  const std::optional<float> scale = peel(position, Function::mul);
  const float zero_point = peel(position, Function::sub).value_or(0);
  const Position integer = converted(position);
  const bool is_byte_value = std::abs(zero_point) <= 255 && zero_point == std::floor(zero_point);
  if (!scale || !is_byte_value || !argument_of(integer, Function::saturate)) return std::nullopt;
  GridRounding grid{.argument = *integer, .scale = *scale};
  grid.rounding = peel_rounding(grid.argument);
  grid.rounding.shift -= zero_point;
  return grid;
}

QuantizingTail Selector::select_tail(int position) const {
  QuantizingTail tail{position};
  tail.quantization.last = peel_rounding(tail.argument);
  const bool has_addend = peel_addend(tail);
  if (has_addend) peel_all_arithmetic(tail.argument, tail.quantization.last);
  const Position integer = converted(tail.argument);
  if (argument_of(integer, Function::saturate)) {
    tail.argument = *integer;
    tail.quantization.first = peel_rounding(tail.argument);
  }
  return tail;
}

}  // namespace ingot::cpu
