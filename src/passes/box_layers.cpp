#include "passes/box_layers.h"

#include <algorithm>
#include <ranges>

namespace ingot {
namespace {

/// Whether it has weights, or reads no values.
bool is_before_decoding(const Node& node) {
  static const std::set<std::string> kOperators = {
      "Conv",   "ConvInteger",   "ConvTranspose", "DeformConv",    "Einsum", "Gemm",
      "MatMul", "MatMulInteger", "QLinearConv",   "QLinearMatMul", "Shape",  "Size"};
  return kOperators.contains(node.op);
}

bool suppresses_boxes(const Node& node) {
  return node.op == "NonMaxSuppression" || node.op == "BestBoxes" || node.op == "DetectionOutput";
}

class BoxLayerSearch {
 public:
  void go_back_through(const Graph& graph) {
    for (const Node& node : graph.nodes | std::views::reverse) {
      const auto is_wanted = [&](const std::string& name) { return wanted_.contains(name); };
      const bool decodes =
          std::ranges::any_of(node.outputs, is_wanted) && !is_before_decoding(node);
      if (decodes) layers.insert(layer_name(node));
      if (decodes || suppresses_boxes(node)) want(node.inputs);
      for (const auto& [role, body] : node.bodies) {
        if (decodes) want(body->outputs);
        go_back_through(*body);
      }
    }
  }

  std::set<std::string> layers;

 private:
  void want(const std::vector<std::string>& tensors) {
    for (const std::string& name : tensors)
      if (!name.empty()) wanted_.insert(name);
  }

  std::unordered_set<std::string> wanted_;
};

}  // namespace

std::set<std::string> layers_before_suppression(const Graph& graph) {
  BoxLayerSearch search;
  search.go_back_through(graph);
  return std::move(search.layers);
}

}  // namespace ingot
