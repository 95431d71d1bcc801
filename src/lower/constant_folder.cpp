#include "lower/constant_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/types.h"
#include "shapes/shape_walk.h"

namespace ingot {
namespace {

struct AttributeText {
  std::optional<std::string> operator()(int64_t value) const { return fmt::format("{}", value); }
  std::optional<std::string> operator()(float value) const { return fmt::format("{}f", value); }
  std::optional<std::string> operator()(const std::string& value) const {
    return fmt::format("{}:{}", value.size(), value);
  }
  std::optional<std::string> operator()(const std::vector<int64_t>& values) const {
    return fmt::format("[{}]", fmt::join(values, ","));
  }
  template <class Other>
  std::optional<std::string> operator()(const Other&) const {
    return std::nullopt;
  }
};

/// All that the node's outputs depend on bar its inputs, or nothing if that is no short text.
std::optional<std::string> recipe_of(const Node& node) {
  if (!node.bodies.empty()) return std::nullopt;
  std::string recipe = fmt::format("{} to {}", node.op, node.outputs.size());
  for (const auto& [name, value] : node.attributes) {
    const std::optional<std::string> text = std::visit(AttributeText{}, value);
    if (!text) return std::nullopt;
    recipe += fmt::format(" {}={}", name, *text);
  }
  return recipe;
}

bool dequantizes_constants(const Node& node, const Graph& graph) {
  if (node.op != "DequantizeLinear" || !node.has_input(1) || !node.has_output(0)) return false;
  return std::ranges::all_of(
      node.inputs, [&](const std::string& name) { return name.empty() || graph.constant(name); });
}

/// As position embeddings are. Read in the table, they cost a new size no copy and no upload.
bool looks_up_many_weights(const Node& node, const std::vector<Operand>& inputs,
                           const Graph& graph) {
  constexpr int64_t kLeastRowElements = 16;
  if (node.op != "Gather" || node.get<int64_t>("axis", 0) != 0) return false;
  const Tensor* table = graph.constant(node.inputs[0]);
  if (!table || !is_floating(table->type()) || table->shape().size() != 2) return false;
  // Relative positions repeat rows, and are better looked up once.
  const bool takes_a_part = element_count(inputs[1].shape) <= table->shape()[0];
  return table->shape()[1] >= kLeastRowElements && !inputs[1].shape.empty() && takes_a_part;
}

bool may_take_integer_weights(const Node& node) {
  return node.has_input(1) && (node.op == "Conv" || node.op == "Gemm" || node.op == "MatMul");
}

}  // namespace

ConstantFolder::ConstantFolder(const Graph& graph, const std::vector<Operand>& inputs,
                               DerivedConstants& derived)
    : graph_(graph), derived_(derived) {
  derived.add_constants_of(graph);
  for (const Node& node : graph.nodes)
    if (dequantizes_constants(node, graph)) deferred_[node.outputs[0]] = &node;
  if (!deferred_.empty()) defer_weights(inputs);
}

/// Leaves out the weights that anything reads but a layer that is sure to be left for the run.
void ConstantFolder::defer_weights(const std::vector<Operand>& inputs) {
  std::unordered_set<std::string_view> unknown;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (!inputs[i].value) unknown.insert(graph_.inputs[i].name);
  const auto is_unknown = [&](const std::string& name) { return unknown.contains(name); };

  std::unordered_map<std::string, int> other_readers = count_readers(graph_);
  for (const Node& node : graph_.nodes) {
    const bool reads_only_shapes = node.op == "Shape" || node.op == "Size";
    if (reads_only_shapes || std::ranges::none_of(node.inputs, is_unknown)) continue;
    for (const std::string& name : node.outputs)
      if (!name.empty()) unknown.insert(name);
    if (may_take_integer_weights(node)) --other_readers[node.inputs[1]];
  }
  std::erase_if(deferred_, [&](const auto& weights) { return other_readers[weights.first] > 0; });
}

std::vector<Operand> ConstantFolder::outputs_of(
    const Node& node, const std::vector<Operand>& inputs,
    const std::unordered_map<std::string, Operand>& tensors) {
  if (is_deferred(node) || looks_up_many_weights(node, inputs, graph_))
    return infer_outputs(node, inputs);
  std::vector<Tensor> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.has_input(i) && !inputs[i].value) return infer_outputs(node, inputs);
    sources.push_back(inputs[i].value);
  }
  const std::optional<std::string> recipe = recipe_of(node);
  if (!recipe || sources.empty()) return fold_or_infer(node, inputs, tensors);

  const auto fold = [&] {
    std::vector<Tensor> results;
    for (const Operand& output : fold_or_infer(node, inputs, tensors))
      results.push_back(output.value);
    return results;
  };
  const std::vector<Tensor> values =
      shared_result(sources, *recipe, [&] { return derived_.get_all(sources, *recipe, fold); });
  std::vector<Operand> outputs;
  for (const Tensor& value : values) {
    if (!value) return fold_or_infer(node, inputs, tensors);  // it is left for the run
    outputs.push_back(known_operand(value));
  }
  return outputs;
}

std::vector<Tensor> ConstantFolder::shared_result(
    const std::vector<Tensor>& sources, std::string recipe,
    const std::function<std::vector<Tensor>()>& compute) {
  constexpr int64_t kWorthSharing = 4096;
  if (std::ranges::max(sources, {}, &Tensor::size).size() < kWorthSharing) return compute();
  for (const Tensor& source : sources) {
    recipe += fmt::format(" {} {} ", to_string(source.type()), to_string(source.shape()));
    // Each layer has its own copy of a number.
    if (source.size() == 1)
      recipe.append(source.data<const char>(), source.bytes());
    else
      recipe += fmt::format("{}", source.data());
  }
  if (!shared_.contains(recipe)) shared_[recipe] = {sources, compute()};
  return shared_.at(recipe).results;
}

bool ConstantFolder::is_deferred(const Node& node) const {
  if (!node.has_output(0)) return false;
  const auto found = deferred_.find(node.outputs[0]);
  return found != deferred_.end() && found->second == &node;
}

bool ConstantFolder::has_deferred_weights(const Node& layer) const {
  return layer.has_input(1) && deferred_.contains(layer.inputs[1]);
}

const Tensor& ConstantFolder::integer_weights(const Node& layer) const {
  return *graph_.constant(deferred_.at(layer.inputs[1])->inputs[0]);
}

Tensor ConstantFolder::real_weights(const Node& layer) {
  const Node& node = *deferred_.at(layer.inputs[1]);
  std::vector<Tensor> sources;
  for (const std::string& name : node.inputs)
    sources.push_back(name.empty() ? Tensor() : *graph_.constant(name));
  const auto dequantize = [&] { return evaluate(node, sources).front(); };
  const std::optional<std::string> recipe = recipe_of(node);
  return recipe ? derived_.get(sources, *recipe, dequantize) : dequantize();
}

}  // namespace ingot
