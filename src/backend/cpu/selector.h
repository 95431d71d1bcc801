#pragma once

#include <optional>
#include <vector>

#include "backend/cpu/simd/routines.h"
#include "steps/expression.h"

namespace ingot::cpu {

/// An operation on some terms.
struct Call {
  Operation operation;
  std::vector<int> arguments;
};

/// The last terms of an expression, which `Routines::quantize` computes in one pass.
struct QuantizingTail {
  /// The term that goes in.
  int argument = 0;
  /// The operand of bytes that is added, if any.
  std::optional<int> addend;
  Quantization quantization;
};

/// A real that is quantised and at once dequantised, which `Routines::round_to_grid` does in one
/// pass.
struct GridRounding {
  int argument = 0;
  Rounding rounding;
  float scale = 1;
};

/// Finds the routines that cover the most terms of an expression at once.
class Selector {
 public:
  explicit Selector(const Expression& expression) : terms_(expression.terms) {}

  /// For a term that has arguments.
  Call select(int position) const;
  /// Nothing unless the term ends one.
  std::optional<GridRounding> select_grid_rounding(int position) const;
  /// For a term that is `saturate`.
  QuantizingTail select_tail(int position) const;

 private:
  using Position = std::optional<int>;

  /// A clamp or a leaky ReLU.
  std::optional<Call> select_activation(int position) const;
  Position argument_of(Position position, Function function) const;
  /// If the term is `function` of another and a literal, moves `position` to the other and gives
  /// the literal.
  std::optional<float> peel(int& position, Function function) const;
  /// The other argument, if the term is `function` of it and `literal`.
  Position beside(Position position, Function function, double literal) const;
  /// The term that a `cast` to float32 converts.
  Position converted(int position) const;
  /// These three take one term into `rounding` and move `position` past it, if they can.
  bool peel_arithmetic(int& position, Rounding& rounding) const;
  bool peel_clamp(int& position, Rounding& rounding) const;
  bool peel_round(int& position, Rounding& rounding) const;
  void peel_all_arithmetic(int& position, Rounding& rounding) const;
  bool peel_addend(QuantizingTail& tail) const;
  /// Moves `position` from a `saturate` back past all that one Rounding can do.
  Rounding peel_rounding(int& position) const;

  const std::vector<Term>& terms_;
};

}  // namespace ingot::cpu
