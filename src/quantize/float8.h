#pragma once

#include "quantize/placement.h"

namespace ingot::quantize {

/// Whether a layer with weights has sums that are long enough for float8 to pay.
bool suits_float8(const Graph& graph, const Node& layer);

/// The graph with E4M3 factors in all its weighted layers but `float_layers`. The inputs of those
/// layers must have ranges. No other node reads a rounded tensor.
Graph with_float8(Graph graph, const Ranges& ranges, const Names& float_layers);

}  // namespace ingot::quantize
