#include "passes/simplify.h"

#include <algorithm>

#include "passes/passes.h"

namespace ingot {
namespace {

struct Pass {
  void (*run)(Graph&);
  /// If any are named, it has no work in a graph with none of these operators, and so is spared
  /// indexing it.
  std::vector<std::string_view> needs;

  bool applies_to(const Graph& graph) const {
    return needs.empty() ||
           std::ranges::find_first_of(graph.nodes, needs, {}, &Node::op) != graph.nodes.end();
  }
};

}  // namespace

void simplify(Graph& graph) {
  const std::vector<Pass> passes{
      {bypass_identities, {"Identity", "Dropout"}},
      {drop_unread_outputs, {"Attention", "Dropout", "LayerNormalization", "MaxPool"}},
      {fold_constants},
      {widen_narrow_types},
      {recognise_norms, {"ReduceMean"}},
      {recognise_gelu, {"Erf", "Tanh"}},
      {add_attention_masks, {"Softmax"}},
      {fold_padding, {"Pad"}},
      {fold_scales},
      {hoist_quantization, {"QuantizeLinear"}},
  };
  remove_unused(graph);
  for (const Pass& pass : passes) {
    if (!pass.applies_to(graph)) continue;
    pass.run(graph);
    remove_unused(graph);
  }
}

}  // namespace ingot
