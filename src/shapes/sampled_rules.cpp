#include "shapes/sampled_rules.h"

#include <algorithm>
#include <optional>

#include "core/limits.h"
#include "core/types.h"

namespace ingot {
namespace {

/// Stands in for values that data decides. Ones make a valid shape, scale or count.
Tensor ones(const TensorType& type) {
  const int64_t count = element_count(type.shape);
  if (count > static_cast<int64_t>(kMostNodes))
    fail("{} is too large to make up", to_string(type.shape));
  return make_tensor(type.shape, std::vector<int64_t>(count, 1)).cast(type.type);
}

std::vector<Operand> sampled_outputs(const Node& node, std::span<const SymbolicOperand> inputs,
                                     FreeSizes& free_sizes, Sample sample) {
  std::vector<Operand> operands;
  for (const SymbolicOperand& input : inputs) operands.push_back(free_sizes.sampled(input, sample));
  for (const size_t i : shape_deciding_inputs(node))
    if (!operands[i].value) operands[i].value = ones(operands[i]);
  return infer_outputs(node, operands);
}

/// Nothing if the node does not take the sample's shapes, for which the made-up sizes may be to
/// blame.
std::optional<std::vector<Operand>> try_sample(const Node& node,
                                               std::span<const SymbolicOperand> inputs,
                                               FreeSizes& free_sizes, Sample sample) {
  try {
    return sampled_outputs(node, inputs, free_sizes, sample);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_free_in_an_input(std::span<const SymbolicOperand> inputs, size_t axis) {
  return std::ranges::any_of(inputs, [&](const SymbolicOperand& input) {
    return axis < input.sizes.size() && !input.sizes[axis].is_number();
  });
}

TracedTensor custom_output(const TensorType& usual, const TensorType& larger,
                           std::span<const SymbolicOperand> inputs, FreeSizes& free_sizes) {
  const size_t rank = usual.shape.size();
  if (larger.shape.size() != rank)
    return traced_type(usual.type, free_sizes.unknown_sizes(rank), true);
  Sizes sizes = to_sizes(usual.shape);
  for (size_t axis = 0; axis < rank; ++axis) {
    const bool changes = usual.shape[axis] != larger.shape[axis];
    if (changes || is_free_in_an_input(inputs, axis))
      sizes[axis] = free_sizes.add(usual.shape[axis], larger.shape[axis]);
  }
  return traced_type(usual.type, sizes);
}

}  // namespace

TracedTensors custom_layer_outputs(const Node& node, std::span<const SymbolicOperand> inputs,
                                   FreeSizes& free_sizes) {
  TracedTensors outputs;
  const auto is_fixed = [](const SymbolicOperand& input) { return are_numbers(input.sizes); };
  if (std::ranges::all_of(inputs, is_fixed)) {
    std::vector<Operand> operands;
    for (const SymbolicOperand& input : inputs)
      operands.push_back({{input.type, to_numbers(input.sizes)}});
    for (const Operand& output : infer_outputs(node, operands))
      outputs.push_back({to_symbolic(output)});
    return outputs;
  }

  const auto usual = try_sample(node, inputs, free_sizes, Sample::usual);
  if (!usual) return guess_outputs(node, inputs, free_sizes);
  const auto larger = try_sample(node, inputs, free_sizes, Sample::larger);
  for (size_t i = 0; i < usual->size(); ++i) {
    const Operand& output = (*usual)[i];
    if (larger)
      outputs.push_back(custom_output(output, (*larger)[i], inputs, free_sizes));
    else
      outputs.push_back(traced_type(output.type, free_sizes.unknown_sizes(output.shape.size())));
  }
  return outputs;
}

TracedTensors outputs_at_default_rank(const Node& node, std::span<const SymbolicOperand> inputs,
                                      FreeSizes& free_sizes) {
  const auto usual = try_sample(node, inputs, free_sizes, Sample::usual);
  if (!usual) return guess_outputs(node, inputs, free_sizes);

  if (node.op == "Squeeze" && !node.has_input(1)) {
    Sizes kept = inputs[0].sizes;
    std::erase_if(kept, [](Size size) { return size.is(1); });
    const bool keeps_free_axes = kept.size() == usual->front().shape.size();
    if (keeps_free_axes) return {traced_type(inputs[0].type, kept, true)};
  }
  TracedTensors outputs;
  for (const Operand& output : *usual)
    outputs.push_back(
        traced_type(output.type, free_sizes.unknown_sizes(output.shape.size()), true));
  return outputs;
}

TracedTensors guess_outputs(const Node& node, std::span<const SymbolicOperand> inputs,
                            FreeSizes& free_sizes) {
  const SymbolicOperand first = inputs.empty() ? SymbolicOperand{} : inputs.front();
  TracedTensors outputs;
  while (outputs.size() < node.outputs.size())
    outputs.push_back(traced_type(first.type, free_sizes.unknown_sizes(first.sizes.size()), true));
  return outputs;
}

}  // namespace ingot
