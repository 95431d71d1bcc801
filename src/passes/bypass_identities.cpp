#include "core/types.h"
#include "passes/passes.h"

namespace ingot {
namespace {

bool passes_its_input_on(const Node& node, const Graph& graph) {
  if (!node.has_input(0) || !node.has_output(0)) return false;
  if (node.op != "Dropout") return node.op == "Identity";
  if (!node.has_input(2)) return true;
  const Tensor* training = graph.constant(node.inputs[2]);
  return training && training->size() == 1 && to_vector<float>(*training)[0] == 0;
}

}  // namespace

void bypass_identities(Graph& graph) {
  std::unordered_map<std::string, std::string> originals;
  for (Node& node : graph.nodes) {
    for (std::string& input : node.inputs) {
      const auto found = originals.find(input);
      if (found != originals.end()) input = found->second;
    }
    if (passes_its_input_on(node, graph)) originals[node.outputs[0]] = node.inputs[0];
  }
}

}  // namespace ingot
