#pragma once

#include <string_view>

#include "import/onnx/graph_writer.h"

namespace ingot::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

/// Until it is upgraded, each node has this attribute: the opset that it was made for.
inline constexpr std::string_view kOpsetAttribute = "ingot.opset";

/// Writes the nodes of the writer's original, which must be in order, in Ingot's operators.
void upgrade_nodes(GraphWriter& writer);

}  // namespace ingot::onnx
