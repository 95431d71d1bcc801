#include "backend/cpu/byte_function.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/interpreter.h"

namespace ingot::cpu {
namespace {

/// Whether the anchor and the operands reach the result only through the term at `position`.
bool depends_only_on(const Expression& expression, int position) {
  std::vector<bool> varies;
  for (const Term& term : expression.terms) {
    bool does = term.function == Function::anchor || term.function == Function::operand;
    for (int i = 0; i < argument_count(term.function); ++i) does |= varies[term.arguments[i]];
    varies.push_back(does && std::ssize(varies) != position);
  }
  return !varies.back();
}

}  // namespace

std::optional<ByteFunction> ByteFunction::ending(const Routines& routines,
                                                 const Expression& expression) {
  for (int position = 0; position + 1 < std::ssize(expression.terms); ++position) {
    const bool is_byte = expression.terms[position].function == Function::saturate;
    if (is_byte && depends_only_on(expression, position))
      return ByteFunction(routines, expression, position);
  }
  return std::nullopt;
}

ByteFunction::ByteFunction(const Routines& routines, Expression expression, int argument)
    : argument_(argument),
      from_(expression.terms[argument].type),
      to_(expression.terms.back().type) {
  expression.terms[argument] = {Function::operand, from_};
  const Interpreter interpreter(routines, expression, to_);
  ByteTable bytes;
  std::iota(bytes.begin(), bytes.end(), 0);
  for (int64_t done = 0; done < std::ssize(bytes); done += interpreter.capacity()) {
    const int64_t count = std::min(interpreter.capacity(), std::ssize(bytes) - done);
    const Block operand{&bytes[done], from_, count};
    interpreter.run({}, &operand, {&table_[done], to_, count}, 1, count);
  }
}

int ByteFunction::at(int x) const {
  const uint8_t bits = table_[static_cast<uint8_t>(x)];
  return to_ == DataType::int8 ? static_cast<int8_t>(bits) : bits;
}

std::optional<Rounding> ByteFunction::joined_to(Rounding rounding) const {
  const int first = from_ == DataType::int8 ? INT8_MIN : 0;
  const int last = first + UINT8_MAX;
  const int least = at(first);
  const int most = at(last);
  if (most < least) return std::nullopt;
  int start = first;
  while (start < last && at(start + 1) == least) ++start;
  const int shift = least - start;
  for (int x = first; x <= last; ++x)
    if (at(x) != std::clamp(x + shift, least, most)) return std::nullopt;

  rounding.shift += static_cast<float>(shift);
  const float low = static_cast<float>(least) - rounding.shift;
  const float high = static_cast<float>(most) - rounding.shift;
  rounding.low = std::clamp(rounding.low, low, high);
  rounding.high = std::clamp(rounding.high, low, high);
  return rounding;
}

}  // namespace ingot::cpu
