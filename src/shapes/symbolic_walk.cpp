#include "shapes/symbolic_walk.h"

#include <algorithm>

#include "ops/custom.h"
#include "shapes/control_flow.h"
#include "shapes/sampled_rules.h"
#include "shapes/shape_arithmetic.h"
#include "shapes/shape_walk.h"

namespace ingot {
namespace {

bool is_control_flow(const Node& node) {
  return node.op == "If" || node.op == "Loop" || node.op == "Scan";
}

/// Whether the output's rank follows from the other inputs, whatever the first one's is.
bool settles_rank(const Node& node) {
  return node.op == "Reshape" || node.op == "Gemm" || node.op == "Conv" ||
         node.op == "ConvTranspose";
}

bool has_constant_inputs(const Node& node, std::span<const SymbolicOperand> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i)
    if (node.has_input(i) && !inputs[i].value) return false;
  return true;
}

/// Just as lowering will, so that both know the same values.
TracedTensors fold(const Node& node, std::span<const SymbolicOperand> inputs) {
  std::vector<Operand> operands(inputs.size());
  std::unordered_map<std::string, Operand> by_name;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    operands[i] = known_operand(inputs[i].value);
    by_name[node.inputs[i]] = operands[i];
  }
  TracedTensors outputs;
  for (const Operand& output : fold_or_infer(node, operands, by_name))
    outputs.push_back({to_symbolic(output)});
  return outputs;
}

TracedTensors apply_shape_rule(const Node& node, std::span<const SymbolicOperand> inputs,
                               SymbolTable& symbols) {
  TracedTensors outputs;
  for (SymbolicType& type : infer_symbolic_outputs(node, inputs, symbols))
    outputs.push_back(traced_type(type.type, std::move(type.sizes)));
  follow_shape_arithmetic(node, inputs, symbols, outputs);
  return outputs;
}

}  // namespace

void SymbolicWalk::define_input(const GraphInput& input) {
  tensors_[input.name] = traced_type(input.type, free_sizes_.add_input(input));
}

void SymbolicWalk::define_constant(const std::string& name, const Tensor& value) {
  tensors_[name] = traced_constant(value);
}

void SymbolicWalk::walk(const Graph& graph) {
  tensors_.reserve(tensors_.size() + graph.constants.size() + graph.nodes.size());
  for (const auto& [name, value] : graph.constants) define_constant(name, value);
  for (const Node& node : graph.nodes) walk(node);
}

void SymbolicWalk::walk(const Node& node) {
  std::vector<SymbolicOperand> inputs(node.inputs.size());
  bool ranks_are_assumed = false;
  bool outputs_inherit_doubt = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    const TracedTensor& input = (*this)[node.inputs[i]];
    const bool doubt_ends_here = input.rank_may_change && i == 0 && settles_rank(node);
    if (doubt_ends_here)
      inputs[i] = {
          {input.type, free_sizes_.unknown_sizes(std::max<size_t>(input.sizes.size(), 1))}};
    else
      inputs[i] = input;
    ranks_are_assumed |= input.rank_may_change;
    outputs_inherit_doubt |= input.rank_may_change && !doubt_ends_here;
  }

  TracedTensors outputs;
  try {
    outputs = outputs_of(node, inputs);
  } catch (const Error&) {
    // The node may run at the other ranks.
    if (!ranks_are_assumed) throw;
    outputs = guess_outputs(node, inputs, free_sizes_);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    outputs[i].rank_may_change |= outputs_inherit_doubt;
    tensors_[node.outputs[i]] = std::move(outputs[i]);
  }
}

TracedTensors SymbolicWalk::outputs_of(const Node& node,
                                       std::span<const SymbolicOperand> inputs) const {
  if (is_control_flow(node))
    return with_error_context(node.title(),
                              [&] { return control_flow_outputs(*this, node, inputs); });
  if (is_custom_layer(node)) return custom_layer_outputs(node, inputs, free_sizes_);
  if (node.bodies.empty() && has_constant_inputs(node, inputs)) return fold(node, inputs);
  try {
    return apply_shape_rule(node, inputs, free_sizes_.symbols());
  } catch (const NotANumber&) {
    return outputs_at_default_rank(node, inputs, free_sizes_);
  }
}

TracedTensors SymbolicWalk::walk_body(const Graph& body, const TracedTensors& inputs) const {
  SymbolicWalk inner(free_sizes_);
  inner.outer_ = this;
  const bool is_branch = inputs.empty();  // a loop's body always has inputs
  inner.loop_depth_ = is_branch ? loop_depth_ : loop_depth_ + 1;
  for (size_t i = 0; i < inputs.size(); ++i) inner.tensors_[body.inputs[i].name] = inputs[i];
  inner.walk(body);
  TracedTensors outputs;
  for (const std::string& name : body.outputs) outputs.push_back(inner[name]);
  return outputs;
}

const TracedTensor& SymbolicWalk::operator[](const std::string& name) const {
  for (const SymbolicWalk* walk = this; walk; walk = walk->outer_) {
    const auto found = walk->tensors_.find(name);
    if (found != walk->tensors_.end()) return found->second;
  }
  fail("there is no tensor '{}'", name);
}

}  // namespace ingot
