#pragma once

#include "graph/graph.h"

namespace ingot {

/// Spells each Scan, in bodies too, as a Loop that gathers its slices, so that it runs on the
/// device. One that is malformed stays, so that its reference kernel says what is wrong.
Graph scans_as_loops(const Graph& graph);

}  // namespace ingot
