#pragma once

#include <vector>

#include "graph/graph.h"

namespace ingot::onnx {

/// The nodes' positions, each after those of the nodes that it reads from. Nodes that are in order
/// stay as they are. Throws if there is a cycle.
std::vector<size_t> topological_order(const std::vector<Node>& nodes);

}  // namespace ingot::onnx
