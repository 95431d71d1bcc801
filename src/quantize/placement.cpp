#include "quantize/placement.h"

#include <algorithm>

#include "core/types.h"

namespace ingot::quantize {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

/// The inputs whose elements the node only moves or picks from, so that its output lies on their
/// grid.
std::vector<std::string> moved_inputs(const Node& node) {
  if (node.outputs.size() != 1 || node.inputs.empty()) return {};
  if (node.op == "Concat") return node.inputs;
  const bool repeats = node.op == "Resize" &&
                       node.get<std::string>("mode", "nearest") == "nearest" &&
                       node.get<float>("extrapolation_value", 0) == 0;
  if (repeats || is_one_of(node, {"DepthToSpace", "Flatten", "MaxPool", "Reshape", "Slice",
                                  "SpaceToDepth", "Squeeze", "Transpose", "Unsqueeze"}))
    return {node.inputs[0]};
  return {};
}

bool is_non_negative_constant(const Graph& graph, const Node& node, size_t input) {
  const Tensor* value = node.has_input(input) ? graph.constant(node.inputs[input]) : nullptr;
  return value && value->size() == 1 && to_vector<float>(*value)[0] >= 0;
}

/// Finds the tensors to quantise from those that layers need, and joins the ones that must share a
/// grid.
class Grouper {
 public:
  explicit Grouper(const Graph& graph) : graph_(graph) {}

  void add(const std::string& tensor) { leaders_.emplace(tensor, tensor); }

  /// Quantising before elements are moved moves fewer bytes, and lets the layer that made them do
  /// it. But a floating-point layer may share a kernel with the pooling after it, and then only the
  /// pooled result is stored.
  void spread_backwards(const std::vector<const Node*>& layers) {
    Names from_float_layers;
    for (const Node& node : graph_.nodes)
      if (node.op == "Conv" ? std::ranges::count(layers, &node) == 0
                            : is_one_of(node, {"Clip", "LeakyRelu", "Relu"}) && node.has_input(0) &&
                                  from_float_layers.contains(node.inputs[0]))
        from_float_layers.insert(node.outputs.begin(), node.outputs.end());

    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node)
      for (const std::string& input : moved_inputs(*node)) {
        if (!leaders_.contains(node->outputs[0]) || graph_.constant(input)) continue;
        if (node->op == "MaxPool" && from_float_layers.contains(input)) continue;
        add(input);
        leaders_[leader(input)] = leader(node->outputs[0]);
      }
  }

  /// Where two layers' results are added, one takes the sum into its epilogue. The other's result
  /// goes through memory, and so is worth quantising: the earlier one's, as no layer then has to
  /// wait.
  void add_shortcuts(const std::vector<const Node*>& layers) {
    std::unordered_map<std::string, int> readers = count_readers(graph_);
    std::map<std::string, const Node*> makers;
    for (const Node* layer : layers)
      if (readers[layer->outputs[0]] == 1) makers[layer->outputs[0]] = layer;
    for (const Node& node : graph_.nodes)
      if (is_one_of(node, {"Add", "Sum"}) && node.inputs.size() == 2 &&
          makers.contains(node.inputs[0]) && makers.contains(node.inputs[1]))
        add(std::min(makers[node.inputs[0]], makers[node.inputs[1]])->outputs[0]);
  }

  std::vector<Names> groups() const {
    std::map<std::string, Names> by_leader;
    for (const auto& [tensor, ignored] : leaders_) by_leader[leader(tensor)].insert(tensor);
    std::vector<Names> all;
    for (const auto& [name, group] : by_leader) all.push_back(group);
    return all;
  }

 private:
  std::string leader(std::string tensor) const {
    while (leaders_.at(tensor) != tensor) tensor = leaders_.at(tensor);
    return tensor;
  }

  const Graph& graph_;
  std::map<std::string, std::string> leaders_;
};

}  // namespace

std::vector<const Node*> weighted_layers(const Graph& graph) {
  std::vector<const Node*> layers;
  for (const Node& node : graph.nodes) {
    if (!is_one_of(node, {"Conv", "Gemm", "MatMul"}) || !node.has_input(0) || !node.has_input(1) ||
        !node.has_output(0))
      continue;
    const Tensor* weights = graph.constant(node.inputs[1]);
    if (!weights || weights->type() != DataType::float32 || weights->size() == 0 ||
        graph.constant(node.inputs[0]))
      continue;
    const size_t rank = weights->shape().size();
    if (node.op == "Conv" ? rank == 3 || rank == 4 : rank == 2) layers.push_back(&node);
  }
  return layers;
}

size_t output_channel_axis(const Node& layer) {
  return layer.op == "Conv" || layer.get<int64_t>("transB", 0) ? 0 : 1;
}

Names non_negative_tensors(const Graph& graph) {
  Names found;
  const auto is_found = [&](const std::string& name) { return found.contains(name); };
  for (const Node& node : graph.nodes) {
    if (!node.has_input(0) || !node.has_output(0)) continue;
    std::vector<std::string> sources = moved_inputs(node);
    if (is_one_of(node,
                  {"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "Split"}) ||
        (node.op == "LRN" && node.get<float>("bias", 1) > 0))
      sources = {node.inputs[0]};
    if (is_one_of(node, {"Add", "Max", "Mul", "Sum"})) sources = node.inputs;
    const bool is_clipped = node.op == "Clip" && is_non_negative_constant(graph, node, 1) &&
                            (!node.has_input(2) || is_non_negative_constant(graph, node, 2));
    if (is_clipped ||
        is_one_of(node, {"Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax", "Softplus"}) ||
        (!sources.empty() && std::ranges::all_of(sources, is_found)))
      found.insert(node.outputs.begin(), node.outputs.end());
  }
  return found;
}

std::vector<Names> grid_groups(const Graph& graph, const std::vector<const Node*>& layers) {
  Grouper grouper(graph);
  for (const Node* layer : layers) grouper.add(layer->inputs[0]);
  grouper.spread_backwards(layers);
  grouper.add_shortcuts(layers);
  return grouper.groups();
}

}  // namespace ingot::quantize
