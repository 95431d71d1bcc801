#pragma once

#include "import/onnx/graph_writer.h"

// Nodes with bodies. A sequence or an optional that enters or leaves a body does so as its tensors.
namespace ingot::onnx {

void write_if(const Node& node, GraphWriter& writer);
void write_loop(const Node& node, GraphWriter& writer);
/// Scan, and any unknown operator.
void write_with_bodies(Node node, int64_t opset, GraphWriter& writer);

}  // namespace ingot::onnx
