#include <algorithm>

#include "core/types.h"
#include "passes/passes.h"
#include "passes/producers.h"

namespace ingot {
namespace {

using Pads = std::vector<int64_t>;

bool is_modest(const Pads& pads) {
  return std::ranges::all_of(pads, [](int64_t pad) { return pad >= 0 && pad < 1 << 16; });
}

/// In the form of Conv's `pads`, if the node only adds zeros around the spatial axes.
std::optional<Pads> spatial_zeros(const Node& pad, const Graph& graph) {
  const Tensor* amounts = graph.constant(pad.inputs[1]);
  if (!amounts || pad.has_input(3) || pad.get<std::string>("mode", "constant") != "constant")
    return std::nullopt;
  if (pad.has_input(2)) {
    const Tensor* fill = graph.constant(pad.inputs[2]);
    if (!fill || to_vector<double>(*fill) != std::vector{0.0}) return std::nullopt;
  }
  const Pads all = to_vector<int64_t>(*amounts);
  if (all.size() < 6 || all.size() % 2 != 0 || !is_modest(all)) return std::nullopt;
  Pads spatial;
  for (size_t i = 0; i < all.size(); ++i) {
    const bool is_spatial = i % (all.size() / 2) >= 2;
    if (is_spatial) spatial.push_back(all[i]);
    if (!is_spatial && all[i] != 0) return std::nullopt;
  }
  return spatial;
}

void fold_into(Node& conv, const Node& pad, const Graph& graph) {
  std::optional<Pads> pads = spatial_zeros(pad, graph);
  const std::string automatic = conv.get<std::string>("auto_pad", "NOTSET");
  const bool has_fixed_pads = automatic == "NOTSET" || (automatic == "VALID" && !conv.has("pads"));
  if (!pads || !has_fixed_pads) return;
  const Pads own = conv.get<Pads>("pads", Pads(pads->size()));
  if (own.size() != pads->size() || !is_modest(own)) return;
  std::ranges::transform(own, *pads, pads->begin(), std::plus{});
  conv.attributes.erase("auto_pad");
  conv.attributes["pads"] = *pads;
  conv.inputs[0] = pad.inputs[0];
}

}  // namespace

void fold_padding(Graph& graph) {
  const Producers producers(graph);
  for (Node& node : graph.nodes) {
    if (node.op != "Conv" || !node.has_input(0)) continue;
    const Node* pad = producers.find(node.inputs[0], "Pad", 2);
    if (pad) with_error_context(node.title(), [&] { fold_into(node, *pad, graph); });
  }
}

}  // namespace ingot
