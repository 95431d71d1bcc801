#pragma once

#include "graph/graph.h"

namespace ingot::quantize {

/// Has a graph whose layers' weights are float16 compute in float32, as quantisation needs. Its
/// inputs and outputs keep their types and names, and so do all other tensors their names. It
/// leaves alone a graph that is quantised, or has a custom layer, whose types it cannot know.
void widen_to_float32(Graph& graph, const Shapes& defaults);

}  // namespace ingot::quantize
