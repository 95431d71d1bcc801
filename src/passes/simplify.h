#pragma once

#include "graph/graph.h"

namespace ingot {

/// Runs every pass. They hold for all input shapes and devices, and keep the names of inputs and
/// outputs. Constants may be shared with other graphs, so a pass replaces one and never writes to
/// it.
void simplify(Graph& graph);

/// Drops the nodes and constants that no output depends on.
void remove_unused(Graph& graph);

}  // namespace ingot
