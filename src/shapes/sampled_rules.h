#pragma once

#include "shapes/free_sizes.h"

// For the nodes whose shapes can be asked only with numbers.
namespace ingot {

/// The ranks are those at the default shapes. A size is free along each axis where an input's is,
/// and wherever larger inputs change it.
TracedTensors custom_layer_outputs(const Node& node, std::span<const SymbolicOperand> inputs,
                                   FreeSizes& free_sizes);

/// For a built-in operator whose rule needs a size that is free, such as a Squeeze that names no
/// axes.
TracedTensors outputs_at_default_rank(const Node& node, std::span<const SymbolicOperand> inputs,
                                      FreeSizes& free_sizes);

/// Failing all else, most operators give the type and rank of their first input. Every size is
/// free.
TracedTensors guess_outputs(const Node& node, std::span<const SymbolicOperand> inputs,
                            FreeSizes& free_sizes);

}  // namespace ingot
