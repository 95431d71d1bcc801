#include "shapes/shape_walk.h"

#include <algorithm>

#include "core/limits.h"
#include "core/types.h"

namespace ingot {
namespace {

/// Whether the results are large, and have more elements than what they are made from.
bool outgrows(const std::vector<Operand>& outputs, const Tensors& read) {
  int64_t growth = 0;
  size_t bytes = 0;
  for (const auto& [name, value] : read) growth -= value.size();
  for (const Operand& output : outputs) {
    growth += element_count(output.shape);
    bytes += element_count(output.shape) * size_of(output.type);
  }
  return growth > 0 && bytes > kMostFoldedBytes;
}

}  // namespace

Operand known_operand(const Tensor& value) { return {{value.type(), value.shape()}, value}; }

std::vector<Operand> fold_or_infer(const Node& node, const std::vector<Operand>& inputs,
                                   const std::unordered_map<std::string, Operand>& tensors) {
  Tensors read;
  for (const std::string& name : tensors_read(node)) {
    if (!tensors.at(name).value) return infer_outputs(node, inputs);
    read[name] = tensors.at(name).value;
  }
  if (!is_foldable(node)) return infer_outputs(node, inputs);
  if (!has_data_dependent_shape(node))
    if (std::vector<Operand> outputs = infer_outputs(node, inputs); outgrows(outputs, read))
      return outputs;

  std::vector<Tensor> values;
  for (const Operand& input : inputs) values.push_back(input.value);
  std::vector<Operand> outputs;
  for (const Tensor& value : evaluate(node, values, read)) outputs.push_back(known_operand(value));
  return outputs;
}

ShapeWalk::ShapeWalk(const Graph& graph, const std::vector<Operand>& inputs, Folder fold,
                     Visitor visit)
    : fold_(std::move(fold)), visit_(std::move(visit)) {
  tensors_.reserve(inputs.size() + graph.constants.size() + graph.nodes.size());
  for (size_t i = 0; i < inputs.size(); ++i) tensors_[graph.inputs[i].name] = inputs[i];
  walk(graph);
}

void ShapeWalk::walk(const Graph& graph) {
  for (const auto& [name, value] : graph.constants) tensors_[name] = known_operand(value);
  for (const Node& node : graph.nodes) walk(node);
}

void ShapeWalk::walk(const Node& node) {
  std::vector<Operand> inputs;
  for (const std::string& name : node.inputs)
    inputs.push_back(name.empty() ? Operand{} : tensors_.at(name));
  if (node.op == "If" && inputs.size() == 1 && inputs[0].value.size() == 1)
    return take_branch(node, to_vector<float>(inputs[0].value)[0] != 0);

  const std::vector<Operand> outputs = fold_(node, inputs, tensors_);
  bool known = true;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    tensors_[node.outputs[i]] = outputs[i];
    known &= static_cast<bool>(outputs[i].value);
  }
  if (!known) visit_(node, inputs, outputs);
}

void ShapeWalk::take_branch(const Node& node, bool condition) {
  const auto branch = node.bodies.find(condition ? "then_branch" : "else_branch");
  if (branch == node.bodies.end() || branch->second->outputs.size() != node.outputs.size())
    fail("{} needs two branches, each with {} outputs", node.title(), node.outputs.size());
  check_structure(*branch->second, tensors_read(node));
  walk(*branch->second);
  for (size_t i = 0; i < node.outputs.size(); ++i)
    if (node.has_output(i))
      walk(Node{{"Identity", node.name, {branch->second->outputs[i]}, {node.outputs[i]}}});
}

}  // namespace ingot
