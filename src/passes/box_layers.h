#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

namespace ingot {

/// The layers that make the boxes and scores of a suppression, back to the last ones with weights.
/// They need float32: scores near 1 tie in 16 bits, so that the wrong box of an object is kept, and
/// exporters move each class's boxes to a place of its own, where 16 bits blur them.
std::set<std::string> layers_before_suppression(const Graph& graph);

}  // namespace ingot
