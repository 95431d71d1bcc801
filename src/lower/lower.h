#pragma once

#include <vector>

#include "device/backend.h"

namespace ingot {

/// Turns a graph into fused steps for these inputs, which go with `graph.inputs` and have values
/// where those decide a shape. No shape in the graph may depend on other data. `real_type` is
/// float16 or float32, for all but the `float32_layers`.
StepList lower(const Graph& graph, const std::vector<Operand>& inputs, const Backend& backend,
               DataType real_type, const std::vector<std::string>& float32_layers = {});

}  // namespace ingot
