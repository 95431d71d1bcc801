#pragma once

#include "shapes/symbolic_walk.h"

namespace ingot {

/// For an If, a Loop or a Scan in `walk`. A size is kept if it is the same for either branch, or in
/// every iteration.
TracedTensors control_flow_outputs(const SymbolicWalk& walk, const Node& node,
                                   std::span<const SymbolicOperand> inputs);

}  // namespace ingot
