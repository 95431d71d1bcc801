#pragma once

#include "core/symbols.h"
#include "shapes/traced_tensor.h"

namespace ingot {

/// Where something can be asked only with numbers, it is asked at the default shapes, and perhaps
/// at larger ones.
enum class Sample { usual, larger };

/// The symbols of one analysis, and their values in each sample.
class FreeSizes {
 public:
  /// With a new symbol for each free size.
  Sizes add_input(const GraphInput& input);
  /// A new symbol, with its value in each sample.
  Size add(int64_t usual, int64_t larger);
  Sizes unknown_sizes(size_t rank);

  /// Throws if the sample gives the size no value, as when it divides by zero.
  int64_t sampled(Size size, Sample sample);
  /// Has a value if the tensor's elements are known or followed.
  Operand sampled(const SymbolicOperand& operand, Sample sample);

  SymbolTable& symbols() { return symbols_; }

 private:
  SymbolTable symbols_;
  // What data decides is neither 0 nor 1 in a sample, as those are special to Squeeze and to
  // broadcasting.
  Valuation usual_{4};
  Valuation larger_{5};
};

}  // namespace ingot
