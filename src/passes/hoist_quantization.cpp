#include <algorithm>

#include "passes/passes.h"

namespace ingot {
namespace {

/// Whether it is a QuantizeLinear with one known scale and zero point.
bool quantizes_per_tensor(const Node& node, const Graph& graph) {
  if (node.op != "QuantizeLinear" || node.inputs.size() < 2 || node.outputs.size() != 1)
    return false;
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](const std::string& name) {
    const Tensor* parameter = graph.constant(name);
    return parameter && parameter->size() == 1;
  });
}

}  // namespace

void hoist_quantization(Graph& graph) {
  std::unordered_map<std::string, int> readers = count_readers(graph);
  NameSource names(graph);
  // Built backwards, so that a QuantizeLinear that has just moved can move again, above an inner
  // Concat.
  std::vector<Node> nodes;
  std::unordered_map<std::string, size_t> sole_quantizers;
  const auto keep = [&](Node node) {
    if (quantizes_per_tensor(node, graph) && readers[node.inputs[0]] == 1)
      sole_quantizers[node.inputs[0]] = nodes.size();
    nodes.push_back(std::move(node));
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool is_concat = node->op == "Concat" && node->outputs.size() == 1;
    if (!is_concat || !sole_quantizers.contains(node->outputs[0])) {
      keep(std::move(*node));
      continue;
    }
    Node& place = nodes[sole_quantizers[node->outputs[0]]];
    std::vector<Node> quantizers(node->inputs.size(), place);
    node->outputs = place.outputs;
    for (size_t i = 0; i < quantizers.size(); ++i) {
      const std::string quantized_part = names.fresh(node->inputs[i] + "/int8");
      quantizers[i].inputs[0] = node->inputs[i];
      quantizers[i].outputs[0] = quantized_part;
      node->inputs[i] = quantized_part;
    }
    place = std::move(*node);
    for (Node& quantizer : quantizers) keep(std::move(quantizer));
  }
  graph.nodes.assign(std::make_move_iterator(nodes.rbegin()),
                     std::make_move_iterator(nodes.rend()));
}

}  // namespace ingot
