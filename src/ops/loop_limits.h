#pragma once

#include "graph/graph.h"
#include "ingot/tensor.h"

namespace ingot::ops {

/// Makes sure that a run of a Loop ends. docs/safety.md states the limits.
class LoopLimits {
 public:
  /// A larger trip count stands for none, as exporters write the largest integer for a `while`.
  static constexpr int64_t kMostTripCount = int64_t{1} << 24;
  /// For a loop that only its condition can end.
  static constexpr int64_t kMostUncountedIterations = int64_t{1} << 18;

  LoopLimits(const Graph& body, int64_t trip_count);

  /// Whether the condition of this iteration is sure to hold, given that the earlier ones did.
  bool repeats_condition(int64_t iteration) const { return has_steady_condition_ && iteration > 1; }

  /// Call it once an iteration's condition has held. Throws if the loop would go on for too long.
  void admit(int64_t iteration) const;

  /// Whether it has just become certain, with `admit`, that the loop runs to its trip count.
  bool settles_at(int64_t iteration) const { return has_steady_condition_ && iteration == 1; }
  /// The bytes of an output that then stacks an `item` for each iteration.
  size_t bytes_of_stack(const TensorType& item) const;

 private:
  int64_t trip_count_;
  /// Whether the body's condition follows from neither the iteration nor the state.
  bool has_steady_condition_;
};

}  // namespace ingot::ops
