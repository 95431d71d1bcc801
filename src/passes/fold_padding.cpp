#include <algorithm>
#include <cmath>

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

/// Whether two nodes that quantise or dequantise have the same one known grid of 8 bits.
bool share_a_grid(const Node& a, const Node& b, const Graph& graph) {
  const auto is_shared = [&](size_t input) {
    const Tensor* of_a = graph.constant(a.inputs[input]);
    const Tensor* of_b = graph.constant(b.inputs[input]);
    return of_a && of_b && of_a->size() == 1 && of_a->type() == of_b->type() &&
           to_vector<double>(*of_a) == to_vector<double>(*of_b);
  };
  const auto has_own_type = [](const Node& node) {
    return node.has("output_dtype") || node.has("precision");
  };
  if (!is_shared(1) || !is_shared(2) || has_own_type(a) || has_own_type(b)) return false;
  const Tensor& scale = *graph.constant(a.inputs[1]);
  return scale.type() == DataType::float32 && std::isnormal(*scale.data<float>()) &&
         is_byte(graph.constant(a.inputs[2])->type());
}

/// The Pad that makes `tensor`. A quantised model rounds its result to the grid that its input was
/// on, which changes nothing.
const Node* pad_behind(const std::string& tensor, const Producers& producers, const Graph& graph) {
  const Node* dequantize = producers.find(tensor, "DequantizeLinear", 3);
  if (!dequantize) return producers.find(tensor, "Pad", 2);
  const Node* quantize = producers.find(dequantize->inputs[0], "QuantizeLinear", 3);
  const Node* pad = quantize ? producers.find(quantize->inputs[0], "Pad", 2) : nullptr;
  const Node* source = pad ? producers.find(pad->inputs[0], "DequantizeLinear", 3) : nullptr;
  const bool keeps_grid = source && share_a_grid(*source, *quantize, graph) &&
                          share_a_grid(*source, *dequantize, graph);
  return keeps_grid ? pad : nullptr;
}

}  // namespace

void fold_padding(Graph& graph) {
  const Producers producers(graph);
  for (Node& node : graph.nodes) {
    if (node.op != "Conv" || !node.has_input(0)) continue;
    const Node* pad = pad_behind(node.inputs[0], producers, graph);
    if (pad) with_error_context(node.title(), [&] { fold_into(node, *pad, graph); });
  }
}

}  // namespace ingot
