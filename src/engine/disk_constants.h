#pragma once

#include "graph/graph.h"

// An engine needs its model's constants again for each new shape, and to write its plan. Where the
// GPU's memory is the host's they would be a second copy of the weights, so they wait on disk.
namespace ingot {

/// Has the constants refer to a mapped file with no name, in the cache's folder. If that cannot be
/// written they stay where they are, with a warning.
void move_constants_to_disk(Graph& graph);
/// The same for some tensors, such as those that are computed from the constants.
void move_tensors_to_disk(std::vector<Tensor>& tensors);

/// Gives back the pages of those that are on disk, until they are next read.
void release_constants_on_disk(const Graph& graph);

}  // namespace ingot
