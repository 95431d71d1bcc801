#pragma once

#include "graph/graph.h"

namespace ingot {

/// Spells each selection (see `selections.h`), in bodies too, with a Slice of its positions to
/// their count. That ends a stage, and nothing but the count reaches the host.
Graph compact_selections(const Graph& graph);

}  // namespace ingot
