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

/// The results of the convolutions that are not among `int8_layers`, and of activations after them.
Names float_convolution_results(const Graph& graph, const std::vector<const Node*>& int8_layers) {
  Names results;
  for (const Node& node : graph.nodes) {
    const bool is_float_convolution =
        node.op == "Conv" && std::ranges::count(int8_layers, &node) == 0;
    const bool activates_one = is_one_of(node, {"Clip", "LeakyRelu", "Relu"}) &&
                               node.has_input(0) && results.contains(node.inputs[0]);
    if (is_float_convolution || activates_one)
      results.insert(node.outputs.begin(), node.outputs.end());
  }
  return results;
}

/// The inputs that leave the node's result non-negative if they all are. None if that is not known.
std::vector<std::string> inputs_that_decide_sign(const Node& node) {
  if (is_one_of(node, {"Add", "Max", "Mul", "Sum"})) return node.inputs;
  const bool keeps_sign = is_one_of(node, {"AveragePool", "GlobalAveragePool", "GlobalMaxPool",
                                           "ReduceMean", "Split"}) ||
                          (node.op == "LRN" && node.get<float>("bias", 1) > 0);
  if (keeps_sign) return {node.inputs[0]};
  return moved_inputs(node);
}

bool is_always_non_negative(const Graph& graph, const Node& node) {
  if (node.op == "Clip")
    return is_non_negative_constant(graph, node, 1) &&
           (!node.has_input(2) || is_non_negative_constant(graph, node, 2));
  return is_one_of(node, {"Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax", "Softplus"});
}

bool is_weighted_layer(const Graph& graph, const Node& node) {
  if (!is_one_of(node, {"Conv", "Gemm", "MatMul"})) return false;
  if (!node.has_input(0) || !node.has_input(1) || !node.has_output(0)) return false;
  if (graph.constant(node.inputs[0])) return false;
  const Tensor* weights = graph.constant(node.inputs[1]);
  if (!weights || weights->type() != DataType::float32 || weights->size() == 0) return false;
  const size_t rank = weights->shape().size();
  if (node.op == "Conv") return rank == 3 || rank == 4;
  return rank == 2;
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
    const Names from_float_layers = float_convolution_results(graph_, layers);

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
    for (const Node& node : graph_.nodes) {
      if (!is_one_of(node, {"Add", "Sum"}) || node.inputs.size() != 2) continue;
      if (!makers.contains(node.inputs[0]) || !makers.contains(node.inputs[1])) continue;
      const Node* earlier = std::min(makers[node.inputs[0]], makers[node.inputs[1]]);
      add(earlier->outputs[0]);
    }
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
  for (const Node& node : graph.nodes)
    if (is_weighted_layer(graph, node)) layers.push_back(&node);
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
    const std::vector<std::string> sources = inputs_that_decide_sign(node);
    const bool inherits = !sources.empty() && std::ranges::all_of(sources, is_found);
    if (inherits || is_always_non_negative(graph, node))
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
