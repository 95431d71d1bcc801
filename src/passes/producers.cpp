#include "passes/producers.h"

#include "core/types.h"

namespace ingot {

Producers::Producers(const Graph& graph) : graph_(graph) {
  for (const Node& node : graph.nodes)
    if (node.outputs.size() == 1 && node.has_output(0)) nodes_.emplace(node.outputs[0], &node);
}

const Node* Producers::find(const std::string& tensor, std::string_view op, size_t inputs) const {
  const auto found = nodes_.find(tensor);
  if (found == nodes_.end()) return nullptr;
  const Node* node = found->second;
  return node->op == op && node->inputs.size() >= inputs ? node : nullptr;
}

std::optional<double> Producers::scalar(const std::string& tensor) const {
  const Tensor* value = graph_.constant(tensor);
  if (!value || !value->shape().empty() || !is_floating(value->type())) return std::nullopt;
  return to_vector<double>(*value)[0];
}

std::optional<Producers::Sum> Producers::sum_with_scalar(const std::string& tensor) const {
  const Node* add = find(tensor, "Add", 2);
  if (!add) return std::nullopt;
  for (const int side : {1, 0}) {
    const std::optional<double> value = scalar(add->inputs[side]);
    if (value) return Sum{add->inputs[1 - side], add->inputs[side], *value};
  }
  return std::nullopt;
}

}  // namespace ingot
