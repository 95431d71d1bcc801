#include "backend/cpu/selector.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/block.h"
#include "core/error.h"

namespace ingot::cpu {
namespace {

Operation operation_of(const Term& term) {
  switch (term.function) {
    case Function::cast:
      return term.type == DataType::boolean   ? Operation::is_nonzero
             : term.type == DataType::float16 ? Operation::round_to_half
                                              : Operation::copy;
    case Function::saturate: return term.type == DataType::int8 ? Operation::saturate_int8 : Operation::saturate_uint8;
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
  for (int side = 1; side >= (function == Function::sub ? 1 : 0); --side)
    if (const Term& argument = terms_[term.arguments[side]]; argument.function == Function::literal) {
      position = term.arguments[1 - side];
      return static_cast<float>(argument.literal);
    }
  return std::nullopt;
}

Selector::Position Selector::beside(Position position, Function function, double literal) const {
  return position && peel(*position, function) == static_cast<float>(literal) ? position : std::nullopt;
}

Call Selector::select(int position) const {
  const Term& term = terms_[position];
  for (const int side : {0, 1}) {
    const int a = term.arguments[side], b = term.arguments[1 - side];
    const auto [first, second, third] = terms_[a].arguments;
    if (term.function == Function::mul) {
      if (argument_of(b, Function::sigmoid) == a) return {Operation::silu, {a}};
      // x / 2 * (erf(x / sqrt 2) + 1)
      const Position x = beside(a, Function::mul, 0.5), scaled = argument_of(beside(b, Function::add, 1), Function::erf);
      if (x && beside(scaled, Function::mul, std::sqrt(0.5)) == x) return {Operation::gelu, {*x}};
      if (terms_[a].function == Function::sub) return {Operation::sub_mul, {first, second, b}};
    }
    if (term.function == Function::add && terms_[a].function == Function::mul) return {Operation::mul_add, {first, second, b}};
  }
  return {operation_of(term), {term.arguments.begin(), term.arguments.begin() + argument_count(term.function)}};
}

/// x + (byte - zero) * scale
void Selector::peel_addend(QuantizingTail& tail) const {
  const Term& sum = terms_[tail.argument];
  if (sum.function != Function::add) return;
  for (const int side : {1, 0}) {
    int position = sum.arguments[side];
    const float scale = peel(position, Function::mul).value_or(1), zero = peel(position, Function::sub).value_or(0);
    const Position byte = argument_of(position, Function::cast);
    if (!byte || terms_[position].type != DataType::float32) continue;
    if (terms_[*byte].function != Function::operand || !is_byte(terms_[*byte].type)) continue;
    tail.argument = sum.arguments[1 - side];
    tail.addend = terms_[*byte].operand;
    tail.quantization.addend_scale = scale;
    tail.quantization.addend_zero = zero;
    return;
  }
}

QuantizingTail Selector::select_tail() const {
  QuantizingTail tail{terms_.back().arguments[0]};
  Quantization& q = tail.quantization;
  q.zero = peel(tail.argument, Function::add).value_or(0);
  q.multiplier = peel(tail.argument, Function::mul).value_or(1);
  q.low = terms_.back().type == DataType::int8 ? -128 : 0;
  q.high = q.low + 255;

  // A clamp before an increasing function may as well come after it.
  int unclamped = tail.argument;
  const float high = peel(unclamped, Function::min).value_or(kInfinity), low = peel(unclamped, Function::max).value_or(-kInfinity);
  if (std::isfinite(q.zero) && std::isnormal(q.multiplier) && q.multiplier > 0 && low <= high) {
    auto mapped = [q](float bound) { return std::clamp(std::fma(bound, q.multiplier, q.zero), q.low, q.high); };
    tail.argument = unclamped;
    q.low = mapped(low);
    q.high = mapped(high);
  }
  peel_addend(tail);
  return tail;
}

}  // namespace ingot::cpu
