#pragma once

#include "api.h"

namespace ingot::onnxruntime {

/// The largest groups of nodes that Ingot can run. No path leaves a group and comes back to it.
std::vector<Nodes> supported_groups(const Ort::ConstGraph& graph);

}  // namespace ingot::onnxruntime
