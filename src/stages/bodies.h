#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

// Which Ifs and Loops run as stages of their own.
namespace ingot {

/// The tensors of the graphs around it that a body reads.
std::vector<std::string> captured_tensors(const std::shared_ptr<const Graph>& body);

/// Whether the node is an If or a Loop whose bodies are worth lowering. One that is malformed is
/// not, so that its reference kernel says what is wrong.
bool has_bodies_to_lower(const Node& node);

}  // namespace ingot
