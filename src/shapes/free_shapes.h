#pragma once

#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace ingot {

/// The type and shape of every tensor, for inputs that may have free sizes. A size is `kFree` unless it is the same for
/// all inputs that the graph takes. If the sizes that are fixed already break a shape rule, that error is thrown.
std::unordered_map<std::string, TensorType> infer_free_shapes(const Graph& graph,
                                                              const std::vector<GraphInput>& inputs);

}  // namespace ingot
