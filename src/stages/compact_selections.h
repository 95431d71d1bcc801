#pragma once

#include "graph/graph.h"

namespace ingot {

/// Spells NonZero and Compress with Compact, which has kernels: its positions are cut to its count
/// by a Slice, and then turned into coordinates or gathered by. So only the count decides a shape.
Graph compact_selections(const Graph& graph);

}  // namespace ingot
