#pragma once

#include "backend/cpu/block.h"

namespace ingot::cpu {

/// Evaluates an Expression that computes with integers, as index arithmetic does. It goes term by
/// term over a small block, and holds reals as float32, and integers and bools as int64.
class IntegerInterpreter {
 public:
  static bool accepts(const Expression& expression);

  IntegerInterpreter(const Routines& routines, Expression expression)
      : routines_(routines), terms_(std::move(expression.terms)) {}

  /// The most elements that `run` takes.
  int64_t capacity() const;
  void run(const Block& anchor, const Block* operands, const Block& out, int64_t rows,
           int64_t columns) const;

 private:
  void compute(const Term& term, const std::array<Block, 3>& arguments, const Block& result,
               int64_t count) const;

  const Routines& routines_;
  std::vector<Term> terms_;
};

}  // namespace ingot::cpu
