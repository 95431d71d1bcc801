#pragma once

#include <memory>

#include "graph/graph.h"
#include "ingot/custom_layer.h"

namespace ingot {

/// Whether the node's operator is a registered custom layer, and not a built-in one.
bool is_custom_layer(const Node& node);

/// A new instance. Throws if the version that the node asks for is not registered.
std::unique_ptr<CustomLayer> create_custom_layer(const Node& node);

}  // namespace ingot
