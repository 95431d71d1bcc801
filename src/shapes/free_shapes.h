#pragma once

#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace ingot {

using TensorTypes = std::unordered_map<std::string, TensorType>;

/// The type and shape of every tensor, for inputs that may have free sizes. A size is `kFree`
/// unless it is the same for all that the graph takes. If the sizes that are fixed already break a
/// shape rule, that error is thrown.
TensorTypes infer_free_shapes(const Graph& graph, const std::vector<GraphInput>& inputs);

/// The same for inputs of the given shapes. If those still have a free size they are no more than a
/// suggestion, and where they break a rule the result is that for any shapes.
TensorTypes infer_shapes_at(const Graph& graph, const Shapes& shapes);

}  // namespace ingot
