#include <algorithm>
#include <optional>

#include "ops/evaluate.h"
#include "passes/passes.h"

namespace ingot {
namespace {

/// The node's inputs, if it is worth evaluating now.
std::optional<std::vector<Tensor>> foldable_inputs(const Node& node, const Graph& graph) {
  // Results of up to this many elements are folded however small their inputs are.
  constexpr int64_t kSmall = 4096;

  auto is_known = [&](const std::string& name) { return name.empty() || graph.constant(name); };
  if (!std::ranges::all_of(node.inputs, is_known) || !node.bodies.empty()) return std::nullopt;
  if (!is_foldable(node) || has_data_dependent_shape(node)) return std::nullopt;
  // A plan keeps quantised weights as they came.
  if (node.op == "DequantizeLinear") return std::nullopt;

  std::vector<Tensor> inputs;
  std::vector<Operand> operands;
  std::unordered_set<std::string_view> counted;
  int64_t elements_read = 0;
  for (const std::string& name : node.inputs) {
    const Tensor value = name.empty() ? Tensor() : *graph.constant(name);
    inputs.push_back(value);
    operands.push_back({{value.type(), value.shape()}, value});
    // Each tensor counts once, or a chain of Concat(x, x) would double without end.
    const bool is_new = counted.insert(name).second;
    if (value && is_new) elements_read += value.size();
  }
  int64_t elements_made = 0;
  for (const Operand& output : infer_outputs(node, operands))
    elements_made += element_count(output.shape);
  const bool grows = elements_made > std::max(kSmall, elements_read);
  if (grows && node.op != "Constant") return std::nullopt;
  return inputs;
}

}  // namespace

void fold_constants(Graph& graph) {
  std::unordered_map<std::string, int> readers = count_readers(graph);
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    const std::optional<std::vector<Tensor>> inputs = foldable_inputs(node, graph);
    if (!inputs) {
      kept.push_back(std::move(node));
      continue;
    }
    const std::vector<Tensor> outputs = evaluate(node, *inputs);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      if (node.has_output(i)) graph.constants[node.outputs[i]] = outputs[i];
    // Dropped at once, so that a chain of steps on large weights holds no more than two copies.
    for (const std::string& name : node.inputs) {
      --readers[name];
      if (readers[name] == 0) graph.constants.erase(name);
    }
  }
  graph.nodes = std::move(kept);
}

}  // namespace ingot
