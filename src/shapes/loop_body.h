#pragma once

#include "shapes/symbolic_walk.h"

namespace ingot {

/// The body of a Loop or a Scan. `carried` of its outputs are its state, which it gets back as
/// inputs.
struct LoopBody {
  const Node& node;
  const Graph& graph;
  size_t first_state_input = 0;
  size_t first_state_output = 0;
  size_t carried = 0;
  /// Those of the first iteration.
  TracedTensors inputs;
};

/// An entry for each output of the body. That of a state holds after any number of iterations, none
/// too.
TracedTensors outputs_of_any_iteration(const SymbolicWalk& walk, LoopBody body);

}  // namespace ingot
