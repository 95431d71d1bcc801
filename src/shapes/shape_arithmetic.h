#pragma once

#include "shapes/traced_tensor.h"

namespace ingot {

/// Gives small `outputs` their elements, where the node computes them from sizes. They have their
/// shapes already.
void follow_shape_arithmetic(const Node& node, std::span<const SymbolicOperand> inputs,
                             SymbolTable& symbols, TracedTensors& outputs);

}  // namespace ingot
