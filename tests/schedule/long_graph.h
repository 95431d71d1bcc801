#pragma once

#include "graph/graph.h"

namespace ingot::test {

/// A graph of about `layers` small layers that depends on the seed alone. It has what makes a
/// schedule hard: skips of any length, side branches that nothing waits for, wide and nested
/// concatenations, slices, residuals, and sums deep enough to be split over a workspace.
Graph long_graph(unsigned seed, int layers);

}  // namespace ingot::test
