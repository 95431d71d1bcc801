#include "steps/expression.h"

#include <algorithm>

namespace ingot {

std::string_view to_string(Function function) {
  constexpr std::array kNames = {
      "anchor",   "operand", "literal", "cast",       "saturate", "neg",   "abs",  "floor",
      "ceil",     "round",   "sqrt",    "exp",        "log",      "erf",   "tanh", "sigmoid",
      "softplus", "sin",     "cos",     "add",        "sub",      "mul",   "div",  "pow",
      "min",      "max",     "less",    "less_equal", "equal",    "select"};
  static_assert(kNames.size() == static_cast<size_t>(Function::select) + 1);
  return kNames[static_cast<size_t>(function)];
}

int argument_count(Function function) {
  if (function < Function::cast) return 0;
  if (function < Function::add) return 1;
  return function < Function::select ? 2 : 3;
}

int Expression::add(const Term& term) {
  const auto position = static_cast<int>(std::ranges::find(terms, term) - terms.begin());
  if (position == terms.size()) terms.push_back(term);
  return position;
}

}  // namespace ingot
