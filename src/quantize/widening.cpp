#include "quantize/widening.h"

#include <algorithm>

#include "ops/custom.h"
#include "ops/onnx_types.h"
#include "passes/simplify.h"
#include "shapes/free_shapes.h"

namespace ingot::quantize {
namespace {

bool has_float16_weights(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const bool has_weights = node.op == "Conv" || node.op == "Gemm" || node.op == "MatMul";
    const Tensor* weights = has_weights ? graph.constant(node.inputs[1]) : nullptr;
    return weights && weights->type() == DataType::float16;
  });
}

bool can_widen(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [](const Node& node) {
    const bool can_widen_bodies =
        std::ranges::all_of(node.bodies, [](const auto& body) { return can_widen(*body.second); });
    return can_widen_bodies && !is_custom_layer(node) && !node.op.ends_with("uantizeLinear");
  });
}

void widen(Tensor& tensor) {
  if (tensor.type() == DataType::float16) tensor = tensor.cast(DataType::float32);
}

/// Replaces float16 wherever the graph names it.
void widen_throughout(Graph& graph) {
  for (GraphInput& input : graph.inputs)
    if (input.type == DataType::float16) input.type = DataType::float32;
  for (auto& [name, tensor] : graph.constants) widen(tensor);
  for (Node& node : graph.nodes) {
    for (auto& [name, attribute] : node.attributes) {
      if (Tensor* tensor = std::get_if<Tensor>(&attribute)) widen(*tensor);
      int64_t* type = name == "to" || name == "dtype" ? std::get_if<int64_t>(&attribute) : nullptr;
      if (type && *type == to_onnx_type(DataType::float16)) *type = to_onnx_type(DataType::float32);
    }
    for (auto& [name, body] : node.bodies) {
      Graph widened = *body;
      widen_throughout(widened);
      body = std::make_shared<const Graph>(std::move(widened));
    }
  }
}

void rename_tensor(Graph& graph, const std::string& from, const std::string& to) {
  std::ranges::replace(graph.outputs, from, to);
  for (Node& node : graph.nodes) {
    if (node.name.empty() && node.has_output(0) && node.outputs[0] == from) node.name = from;
    std::ranges::replace(node.inputs, from, to);
    std::ranges::replace(node.outputs, from, to);
    for (auto& [name, body] : node.bodies) {
      Graph renamed = *body;
      rename_tensor(renamed, from, to);
      body = std::make_shared<const Graph>(std::move(renamed));
    }
  }
}

Node cast_node(const std::string& from, const std::string& to, DataType type, NameSource& names) {
  return {{"Cast", names.fresh(to + "/cast"), {from}, {to}, {{"to", int64_t{to_onnx_type(type)}}}}};
}

}  // namespace

void widen_to_float32(Graph& graph, const Shapes& defaults) {
  if (!has_float16_weights(graph) || !can_widen(graph)) return;
  const TensorTypes types = infer_shapes_at(graph, defaults);
  const std::vector<GraphInput> inputs = graph.inputs;
  const std::vector<std::string> outputs = graph.outputs;
  NameSource names(graph);
  widen_throughout(graph);

  for (const GraphInput& input : inputs) {
    if (input.type != DataType::float16) continue;
    const std::string wide = names.fresh(input.name + "/float32");
    rename_tensor(graph, input.name, wide);
    graph.nodes.insert(graph.nodes.begin(), cast_node(input.name, wide, DataType::float32, names));
  }
  for (const std::string& output : outputs) {
    const bool is_input = std::ranges::count(inputs, output, &GraphInput::name) > 0;
    if (is_input || types.at(output).type != DataType::float16) continue;
    const std::string wide = names.fresh(output + "/float32");
    rename_tensor(graph, output, wide);
    if (auto constant = graph.constants.extract(output)) graph.constants[wide] = constant.mapped();
    graph.nodes.push_back(cast_node(wide, output, DataType::float16, names));
  }
  graph.inputs = inputs;
  graph.outputs = outputs;
  simplify(graph);
}

}  // namespace ingot::quantize
