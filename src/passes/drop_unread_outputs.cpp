#include "passes/passes.h"

namespace ingot {

void drop_unread_outputs(Graph& graph) {
  const std::unordered_map<std::string, int> readers = count_readers(graph);
  for (Node& node : graph.nodes) {
    const bool has_extras = node.op == "Attention" || node.op == "Dropout" ||
                            node.op == "LayerNormalization" || node.op == "MaxPool";
    while (has_extras && node.outputs.size() > 1 && !readers.contains(node.outputs.back()))
      node.outputs.pop_back();
  }
}

}  // namespace ingot
