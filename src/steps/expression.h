#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

/// The primitives that elementwise operators are written in.
enum class Function {
  // No arguments.
  anchor,   ///< the result of the step's anchor
  operand,  ///< the element of `Step::operands[Term::operand]`
  literal,
  // One. `cast` converts to the term's type; `round` takes ties to even; `saturate` rounds so too,
  // and then
  // clamps to the term's type, which is int8 or uint8.
  cast,
  saturate,
  neg,
  abs,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  log,
  erf,
  tanh,
  sigmoid,
  softplus,
  sin,
  cos,
  // Two. `min` and `max` pass a NaN on.
  add,
  sub,
  mul,
  div,
  pow,
  min,
  max,
  less,
  less_equal,
  equal,
  // Three: the condition, the value if it holds, the value if not.
  select,
};

std::string_view to_string(Function function);
int argument_count(Function function);

struct Term {
  Function function = Function::anchor;
  /// Of the result. Real numbers are computed in float32 whatever their storage, so only a `cast`
  /// has type float16: it rounds to that precision.
  DataType type = DataType::float32;
  /// Positions of earlier terms.
  std::array<int, 3> arguments{};
  int operand = 0;
  double literal = 0;

  bool operator==(const Term&) const = default;
};

/// An elementwise formula. Its value is that of the last term, converted to the type of the output.
struct Expression {
  std::vector<Term> terms;

  /// Appends `term` unless an equal one is there, and gives its position.
  int add(const Term& term);
  /// Whether it just hands on the anchor's result or an operand.
  bool is_identity() const { return terms.size() == 1 && terms[0].function != Function::literal; }
};

}  // namespace ingot
