#pragma once

#include <optional>

#include "backend/cpu/simd/routines.h"
#include "steps/expression.h"

namespace ingot::cpu {

/// The end of an expression that makes a byte from nothing but an earlier byte, as does an
/// activation between two roundings. However long it is, it has only 256 results.
class ByteFunction {
 public:
  /// The longest such end of an expression whose last term is `saturate`, if it has one.
  static std::optional<ByteFunction> ending(const Routines& routines, const Expression& expression);

  /// The position of the `saturate` that makes the earlier byte.
  int argument() const { return argument_; }
  const ByteTable& table() const { return table_; }

  /// If it only shifts and clamps, the rounding that makes the argument can do that too.
  std::optional<Rounding> joined_to(Rounding rounding) const;

 private:
  ByteFunction(const Routines& routines, Expression expression, int argument);

  int at(int x) const;

  int argument_;
  DataType from_;
  DataType to_;
  ByteTable table_;
};

}  // namespace ingot::cpu
