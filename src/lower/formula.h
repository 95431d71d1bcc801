#pragma once

#include <vector>

#include "lower/step_builder.h"

namespace ingot {

class Formula;

/// A term of a formula. Arithmetic on symbols adds terms.
struct Symbol {
  Formula* formula = nullptr;
  int term = 0;

  DataType type() const;
  /// A literal of the same type.
  Symbol like(double value) const;
  Symbol apply(Function function, const std::vector<Symbol>& others = {}) const;
  Symbol cast(DataType type) const;
  Symbol saturate(DataType type) const;
};

/// Writes one Map step as ordinary arithmetic: `f.emit(max(f.input(0) * 2, 0))`.
class Formula {
 public:
  Formula(StepBuilder& builder, Shape shape) : builder_(builder), shape_(std::move(shape)) {}

  const Node& node() const { return builder_.node(); }
  Symbol input(size_t index);
  Symbol read(const View& view);
  Symbol constant(const Tensor& value);
  Symbol literal(double value, DataType type);
  /// The result may be beyond float16's range where the arguments are not, so it is stored as
  /// float32.
  void widen() { is_wide_ = true; }

  /// Emits the step, and gives its output. Unless `stored_as` says otherwise, that is as wide as
  /// the widest operand.
  View emit(Symbol result, std::optional<DataType> stored_as = std::nullopt);

  /// The same, but along an axis where all operands repeat, as those of an expanded mask do, the
  /// result is worked out once and repeats too.
  View emit_once(Symbol result, std::optional<DataType> stored_as = std::nullopt);

  /// For an anchor that has formulas of its own, and numbers their float32 operands itself.
  Symbol operand(int number);
  /// All that has been written. Its value is the newest term.
  const Expression& expression() const { return step_.epilogue; }

 private:
  friend struct Symbol;

  StepBuilder& builder_;
  Shape shape_;
  Step step_;
  bool is_wide_ = false;
};

#define INGOT_UNARY(name) \
  inline Symbol name(Symbol x) { return x.apply(Function::name); }
#define INGOT_BINARY(name, function)                                                  \
  inline Symbol name(Symbol x, Symbol y) { return x.apply(Function::function, {y}); } \
  inline Symbol name(Symbol x, double y) { return name(x, x.like(y)); }               \
  inline Symbol name(double x, Symbol y) { return name(y.like(x), y); }

INGOT_UNARY(abs)
INGOT_UNARY(erf)
INGOT_UNARY(exp)
INGOT_UNARY(log)
INGOT_UNARY(round)
INGOT_UNARY(sigmoid)
INGOT_UNARY(softplus)
INGOT_UNARY(sqrt)
INGOT_UNARY(tanh)
INGOT_BINARY(operator+, add)
INGOT_BINARY(operator-, sub)
INGOT_BINARY(operator*, mul)
INGOT_BINARY(operator/, div)
INGOT_BINARY(operator<, less)
INGOT_BINARY(operator<=, less_equal)
INGOT_BINARY(equal, equal)
INGOT_BINARY(min, min)
INGOT_BINARY(max, max)

#undef INGOT_UNARY
#undef INGOT_BINARY

inline Symbol select(Symbol condition, Symbol yes, Symbol no) {
  return condition.apply(Function::select, {yes, no});
}

}  // namespace ingot
