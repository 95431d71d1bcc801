#include "shapes/control_flow.h"

#include <algorithm>
#include <optional>

#include "ops/control_flow.h"
#include "ops/signature.h"
#include "shapes/loop_body.h"

namespace ingot {
namespace {

/// Nothing if the branch can never run, which is no fault as long as no input chooses it.
std::optional<TracedTensors> try_branch(const SymbolicWalk& walk, const Graph& branch) {
  try {
    return walk.walk_body(branch, {});
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Nothing if the sample does not tell.
std::optional<bool> sampled_condition(Size condition, Sample sample, FreeSizes& free_sizes) {
  try {
    return free_sizes.sampled(condition, sample) != 0;
  } catch (const Error&) {
    return std::nullopt;
  }
}

TracedTensor either(Size condition, bool follows_from_sizes, const TracedTensor& if_set,
                    const TracedTensor& if_zero, FreeSizes& free_sizes) {
  if (if_set.sizes.size() == if_zero.sizes.size()) {
    Sizes sizes = if_set.sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      sizes[axis] = select(condition, sizes[axis], if_zero.sizes[axis]);
    return traced_type(if_set.type, sizes, if_set.rank_may_change || if_zero.rank_may_change);
  }
  // PyTorch writes this for a squeeze along a free axis.
  const std::optional<bool> usual = sampled_condition(condition, Sample::usual, free_sizes);
  const std::optional<bool> larger = sampled_condition(condition, Sample::larger, free_sizes);
  const TracedTensor& chosen = usual.value_or(true) ? if_set : if_zero;
  const bool is_the_rule = follows_from_sizes && usual && usual == larger;
  return traced_type(chosen.type,
                     is_the_rule ? chosen.sizes : free_sizes.unknown_sizes(chosen.sizes.size()),
                     true);
}

TracedTensors if_outputs(const SymbolicWalk& walk, const ops::ShapeCall& call) {
  const size_t count = call.node.outputs.size();
  const Graph& then_branch = ops::body_of(call.node, "then_branch", 0, count);
  const Graph& else_branch = ops::body_of(call.node, "else_branch", 0, count);
  const Size condition = are_numbers(call.sizes(0)) ? call.listed_size(0) : call.unknown_size();
  if (condition.is_number()) return walk.walk_body(condition.is(0) ? else_branch : then_branch, {});

  const std::optional<TracedTensors> if_set = try_branch(walk, then_branch);
  if (!if_set) return walk.walk_body(else_branch, {});
  const std::optional<TracedTensors> if_zero = try_branch(walk, else_branch);
  if (!if_zero) return *if_set;

  const bool follows_from_sizes = !call.operands[0].scalars.empty();
  TracedTensors outputs;
  for (size_t i = 0; i < count; ++i)
    outputs.push_back(
        either(condition, follows_from_sizes, (*if_set)[i], (*if_zero)[i], walk.free_sizes()));
  return outputs;
}

/// `count` values of the body's output number `output`, along a new axis. With none, the model's
/// declaration counts.
TracedTensor stacked(const Node& node, size_t output, const TracedTensor& item, Size count,
                     int64_t new_axis) {
  TracedTensor stack = traced_type(item.type, item.sizes, item.rank_may_change);
  if (!surely_less(0, count)) {
    const TensorType declared = ops::declared_type(node, output);
    if (declared.shape.size() == item.sizes.size()) {
      for (size_t axis = 0; axis < item.sizes.size(); ++axis)
        stack.sizes[axis] = select(count, item.sizes[axis], declared.shape[axis]);
    } else if (count.is(0)) {
      stack.sizes = to_sizes(declared.shape);
    } else {
      stack.rank_may_change = true;
    }
  }
  const size_t axis = resolve_axis(new_axis, stack.sizes.size() + 1);
  stack.sizes.insert(stack.sizes.begin() + axis, count);
  return stack;
}

bool is_surely_true(const SymbolicOperand& condition) {
  return condition.value.size() == 1 && to_vector<int64_t>(condition.value).front() != 0;
}

TracedTensor traced_input(const ops::ShapeCall& call, size_t input) {
  return traced_type(call.type(input), call.sizes(input));
}

TracedTensors loop_outputs(const SymbolicWalk& walk, const ops::ShapeCall& call) {
  const Node& node = call.node;
  const size_t carried = ops::carried_count(node);
  const Graph& graph = ops::body_of(node, "body", 2 + carried, 1 + node.outputs.size());

  // The body runs only while its condition holds.
  const Shape condition_shape(call.has(1) ? call.rank(1) : 0, 1);
  LoopBody body{.node = node,
                .graph = graph,
                .first_state_input = 2,
                .first_state_output = 1,
                .carried = carried};
  body.inputs.push_back(traced_type(DataType::int64, Sizes(graph.inputs[0].shape.size(), 1)));
  body.inputs.push_back(traced_constant(make_scalar(true).reshaped(condition_shape)));
  for (size_t i = 0; i < carried; ++i) body.inputs.push_back(traced_input(call, 2 + i));
  const TracedTensors results = outputs_of_any_iteration(walk, body);

  const bool starts = !call.has(1) || is_surely_true(call.operands[1]);
  const bool has_limit = call.has(0) && are_numbers(call.sizes(0));
  const bool runs_to_limit =
      has_limit && starts && is_surely_true(results[0]) && !results[0].rank_may_change;
  const Size iterations = runs_to_limit ? max(call.listed_size(0), 0) : call.unknown_size();
  TracedTensors outputs(results.begin() + 1, results.begin() + 1 + carried);
  for (size_t i = 1 + carried; i < results.size(); ++i)
    outputs.push_back(stacked(node, i, results[i], iterations, 0));
  return outputs;
}

TracedTensors scan_outputs(const SymbolicWalk& walk, const ops::ShapeCall& call) {
  const Node& node = call.node;
  const ops::ScanLayout layout(call);
  const Graph& graph = ops::body_of(node, "body", call.input_count(), node.outputs.size());

  LoopBody body{.node = node, .graph = graph, .carried = layout.carried};
  for (size_t i = 0; i < call.input_count(); ++i) body.inputs.push_back(traced_input(call, i));
  for (size_t i = 0; i < layout.input_axes.size(); ++i) {
    Sizes& slice = body.inputs[layout.carried + i].sizes;
    slice.erase(slice.begin() + layout.input_axes[i]);
  }
  TracedTensors outputs = outputs_of_any_iteration(walk, body);
  for (size_t i = layout.carried; i < outputs.size(); ++i)
    outputs[i] =
        stacked(node, i, outputs[i], layout.length, layout.output_axes[i - layout.carried]);
  return outputs;
}

}  // namespace

TracedTensors control_flow_outputs(const SymbolicWalk& walk, const Node& node,
                                   std::span<const SymbolicOperand> inputs) {
  const ops::ShapeCall call{node, inputs, &walk.free_sizes().symbols()};
  ops::check_signature(*ops::find_operator(node.op), call);
  if (node.op == "If") return if_outputs(walk, call);
  return node.op == "Loop" ? loop_outputs(walk, call) : scan_outputs(walk, call);
}

}  // namespace ingot
