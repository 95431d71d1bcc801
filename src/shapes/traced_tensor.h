#pragma once

#include <vector>

#include "ops/symbolic.h"

namespace ingot {

/// What the analysis of a graph knows of a tensor.
struct TracedTensor : SymbolicOperand {
  /// Whether an input can change its rank, or that of a tensor that it comes from. What is known of
  /// it then holds for the ranks that the default shapes give.
  bool rank_may_change = false;

  /// With `kFree` for each size that an input can change.
  TensorType declared_type() const {
    // Nobody may size a buffer by a shape that another rank would outgrow.
    if (rank_may_change && are_numbers(sizes)) return {type, Shape(sizes.size(), kFree)};
    return {type, to_free_shape(sizes)};
  }
};

using TracedTensors = std::vector<TracedTensor>;

/// One whose elements are not known.
inline TracedTensor traced_type(DataType type, Sizes sizes, bool rank_may_change = false) {
  return {{{type, std::move(sizes)}}, rank_may_change};
}

inline TracedTensor traced_constant(const Tensor& value) {
  return {{{value.type(), to_sizes(value.shape())}, value}};
}

}  // namespace ingot
