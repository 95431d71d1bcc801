#include "lower/free_shapes.h"

#include <algorithm>

#include "core/shape.h"
#include "core/types.h"
#include "lower/shape_walk.h"

namespace ingot {
namespace {

Tensor ones(const TensorType& type) {
  constexpr int64_t kMostOnes = 1 << 22;
  if (element_count(type.shape) > kMostOnes) fail("{} is too large to make up", to_string(type.shape));
  Tensor tensor(DataType::uint8, type.shape);
  std::fill_n(tensor.data<uint8_t>(), tensor.size(), 1);
  return tensor.cast(type.type);
}

/// Shapes for one choice of the free sizes. Where the data would decide, it makes some up and is not `certain`.
class Trial {
 public:
  /// A trial that is not `strict` carries on past a broken rule, as the made-up sizes may be to blame.
  Trial(const Graph& graph, const std::vector<Operand>& inputs, bool strict) : strict_(strict) { walk(graph, inputs); }

  std::unordered_map<std::string, Operand> tensors;
  std::unordered_set<std::string> uncertain;
  bool broke_a_rule = false;

 private:
  std::vector<Operand> walk(const Graph& graph, const std::vector<Operand>& inputs) {
    tensors.reserve(tensors.size() + graph.constants.size() + graph.nodes.size());
    for (size_t i = 0; i < graph.inputs.size(); ++i) tensors[graph.inputs[i].name] = inputs.at(i);
    for (const auto& [name, value] : graph.constants) tensors[name] = known_operand(value);
    for (const Node& node : graph.nodes) walk(node);
    return operands(graph.outputs);
  }

  std::vector<Operand> operands(const std::vector<std::string>& names) {
    std::vector<Operand> found;
    for (const std::string& name : names) found.push_back(name.empty() ? Operand{} : tensors[name]);
    return found;
  }

  void walk(const Node& node) {
    std::vector<Operand> inputs = operands(node.inputs), outputs;
    bool certain = std::ranges::none_of(node.inputs, [&](const std::string& name) { return uncertain.contains(name); });
    try {
      for (const size_t i : shape_deciding_inputs(node)) {
        if (inputs[i].value) continue;
        inputs[i].value = ones(inputs[i]);
        certain = false;
      }
      certain &= !has_data_dependent_shape(node);
      outputs = has_data_dependent_shape(node) ? guess(node, inputs) : fold_or_infer(node, inputs, tensors);
    } catch (const Error&) {
      if (certain && strict_) throw;
      broke_a_rule |= certain;
      certain = false;
    }
    // Failing all else, most operators give what their first input is.
    outputs.resize(node.outputs.size(), inputs.empty() ? Operand{} : Operand{{inputs[0].type, inputs[0].shape}});
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!node.has_output(i)) continue;
      tensors[node.outputs[i]] = outputs[i];
      if (!certain) uncertain.insert(node.outputs[i]);
    }
  }

  std::vector<Operand> guess(const Node& node, const std::vector<Operand>& inputs) {
    if (node.op == "If" && !node.bodies.empty()) {
      const bool otherwise =
          inputs.size() == 1 && inputs[0].value.size() == 1 && to_vector<float>(inputs[0].value)[0] == 0;
      return body_outputs(otherwise ? *node.bodies.begin()->second : *node.bodies.rbegin()->second, {});
    }
    if (node.op == "Loop" && !node.bodies.empty()) {  // running it on made-up data might never end
      std::vector<Operand> state{{{DataType::int64, {}}}, {{DataType::boolean, {}}}};
      for (size_t i = 2; i < inputs.size(); ++i) state.push_back({{inputs[i].type, inputs[i].shape}});
      std::vector<Operand> outputs = body_outputs(*node.bodies.begin()->second, state);
      for (size_t i = state.size() - 1; i < outputs.size(); ++i) outputs[i].shape.insert(outputs[i].shape.begin(), 1);
      if (!outputs.empty()) outputs.erase(outputs.begin());
      return outputs;
    }
    if (!is_foldable(node)) return {};
    Tensors read;
    for (const std::string& name : tensors_read(node)) {
      Operand operand = tensors[name];
      // Only the types and ranks of a selection are kept, and a corner of its inputs tells those. A box has 4 numbers.
      if (node.bodies.empty())
        for (int64_t& size : operand.shape) size = std::min<int64_t>(size, 4);
      read[name] = operand.value && operand.value.shape() == operand.shape ? operand.value : ones(operand);
    }
    std::vector<Tensor> values;
    for (const std::string& name : node.inputs) values.push_back(read[name]);
    std::vector<Operand> outputs;
    for (const Tensor& value : evaluate(node, values, read)) outputs.push_back({{value.type(), value.shape()}});
    return outputs;
  }

  std::vector<Operand> body_outputs(const Graph& body, const std::vector<Operand>& inputs) {
    if (body.inputs.size() != inputs.size()) return {};
    Trial inner = *this;
    inner.strict_ = false;
    std::vector<Operand> outputs = inner.walk(body, inputs);
    for (Operand& output : outputs) output.value = {};
    return outputs;
  }

  bool strict_;
};

std::vector<Operand> trial_inputs(const std::vector<GraphInput>& inputs, size_t trial) {
  std::vector<Operand> operands;
  for (const GraphInput& input : inputs) operands.push_back({{input.type, trial_shape(input, trial)}});
  return operands;
}

}  // namespace

Shape trial_shape(const GraphInput& input, size_t trial) {
  Shape shape = input.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kFree) continue;
    const int64_t declared = input.default_shape.empty() ? kFree : input.default_shape[axis];
    const int64_t step = axis == 0 ? 1 : 64;  // a size that most strides divide
    const bool is_guessed = axis == 0 ? declared < 1 : declared == kFree;
    shape[axis] = (is_guessed ? step : declared) + (trial == (axis == 0 ? 1 : 2) ? step : 0);
  }
  return shape;
}

void free_what_differs(Shape& shape, const Shape& other) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (other.size() != shape.size() || other[axis] != shape[axis]) shape[axis] = kFree;
}

std::unordered_map<std::string, TensorType> infer_free_shapes(const Graph& graph,
                                                              const std::vector<GraphInput>& inputs) {
  auto is_free = [](const GraphInput& input) { return has_free_size(input.shape); };
  auto is_guessed = [&](const GraphInput& input) {
    return is_free(input) && (input.default_shape.empty() || has_free_size(input.default_shape));
  };
  const Trial first(graph, trial_inputs(inputs, 0), std::ranges::none_of(inputs, is_guessed));
  std::unordered_map<std::string, TensorType> types(first.tensors.size());
  for (const auto& [name, operand] : first.tensors)
    types[name] = {operand.type, first.uncertain.contains(name) ? Shape(operand.shape.size(), kFree) : operand.shape};
  if (std::ranges::none_of(inputs, is_free)) return types;

  for (size_t trial = 1; trial < kShapeTrials; ++trial) {
    const Trial other(graph, trial_inputs(inputs, trial), false);
    if (other.broke_a_rule) continue;  // those sizes cannot change after all
    for (auto& [name, type] : types) free_what_differs(type.shape, other.tensors.at(name).shape);
  }
  return types;
}

}  // namespace ingot
