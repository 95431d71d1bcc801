#include "ops/control_flow.h"

#include <limits>

#include "core/memory.h"
#include "ops/arrays.h"
#include "ops/loop_limits.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

Results run_body(const Call& call, const Graph& body, const std::vector<Tensor>& arguments) {
  Tensors scope = *call.outer;
  for (size_t i = 0; i < arguments.size(); ++i) scope[body.inputs[i].name] = arguments[i];
  return evaluate(body, scope);
}

Results run_if(const Call& call) {
  const size_t outputs = call.node.outputs.size();
  const Graph& chosen = body_of(call.node, "then_branch", 0, outputs);
  const Graph& other = body_of(call.node, "else_branch", 0, outputs);
  return run_body(call, call.integer(0) != 0 ? chosen : other, {});
}

/// Joins the values that an output of the body has had, along a new axis.
Tensor stacked(const Call& call, size_t output, std::vector<Tensor> items, int64_t new_axis) {
  const TensorType item = items.empty() ? declared_type(call.node, output)
                                        : TensorType{items[0].type(), items[0].shape()};
  const size_t axis = resolve_axis(new_axis, item.shape.size() + 1);
  Shape shape = item.shape;
  shape.insert(shape.begin() + axis, items.empty() ? 0 : 1);
  if (items.empty()) return {item.type, shape};
  for (Tensor& other : items) {
    if (other.type() != item.type || other.shape() != item.shape)
      fail("output {} of the body changes from {} {} to {} {}", output, to_string(item.type),
           to_string(item.shape), to_string(other.type()), to_string(other.shape()));
    other = other.reshaped(shape);
  }
  return concatenated(items, axis);
}

/// The body takes the iteration, the condition and the state. It gives the condition, the state and
/// what to stack.
Results run_loop(const Call& call) {
  const size_t carried = carried_count(call.node);
  const size_t outputs = call.node.outputs.size();
  const Graph& body = body_of(call.node, "body", 2 + carried, 1 + outputs);
  const int64_t most = call.integer(0, std::numeric_limits<int64_t>::max());
  const LoopLimits limits(body, most);
  const Shape counter_shape(body.inputs[0].shape.size(), 1);
  std::vector<Tensor> arguments = {{}, call.has(1) ? call.value(1) : make_scalar(true)};
  for (size_t i = 0; i < carried; ++i) arguments.push_back(call.value(2 + i));

  std::vector<std::vector<Tensor>> histories(outputs - carried);
  for (int64_t iteration = 0; iteration < most; ++iteration) {
    const Tensor& condition = arguments[1];
    if (condition.type() != DataType::boolean || condition.size() != 1)
      fail("the condition is {} {}, but must be one bool", to_string(condition.type()),
           to_string(condition.shape()));
    if (!*condition.data<bool>()) break;
    limits.admit(iteration);
    // A stack that cannot fit is refused now, and not once it has filled the memory.
    if (limits.settles_at(iteration))
      for (const std::vector<Tensor>& history : histories)
        allocate_host(limits.bytes_of_stack({history[0].type(), history[0].shape()}));
    arguments[0] = make_scalar(iteration).reshaped(counter_shape);
    const Results results = run_body(call, body, arguments);
    std::copy_n(results.begin(), 1 + carried, arguments.begin() + 1);
    for (size_t i = 0; i < histories.size(); ++i) histories[i].push_back(results[1 + carried + i]);
  }
  Results results(arguments.begin() + 2, arguments.end());
  for (const std::vector<Tensor>& history : histories)
    results.push_back(stacked(call, 1 + results.size(), history, 0));
  return results;
}

Ints one_for_each(const Node& node, std::string_view attribute, size_t count) {
  const Ints values = node.get<Ints>(attribute, Ints(count));
  if (values.size() != count)
    fail("attribute '{}' has {} values, but must have {}", attribute, values.size(), count);
  return values;
}

/// The body takes the state and a slice of each scanned input. It gives the state and what to
/// stack.
Results run_scan(const Call& call) {
  const ScanLayout layout(call);
  const auto& [carried, axes, reads_back, output_axes, writes_back] = ScanAttributes(layout);
  const size_t scanned = axes.size();
  const size_t stacks = output_axes.size();
  const int64_t length = layout.length.number();
  const Graph& body = body_of(call.node, "body", call.input_count(), call.node.outputs.size());

  Results state;
  for (size_t i = 0; i < carried; ++i) state.push_back(call.value(i));
  std::vector<std::vector<Tensor>> histories(stacks);
  for (int64_t t = 0; t < length; ++t) {
    for (size_t i = 0; i < scanned; ++i) {
      const Tensor slice =
          sliced(call.value(carried + i), axes[i], reads_back[i] ? length - 1 - t : t, 1);
      state.push_back(
          slice.reshaped(joined(head(slice.shape(), axes[i]), tail(slice.shape(), axes[i] + 1))));
    }
    state = run_body(call, body, state);
    for (size_t i = 0; i < stacks; ++i) histories[i].push_back(state[carried + i]);
    state.resize(carried);
  }
  for (size_t i = 0; i < stacks; ++i) {
    if (writes_back[i]) std::ranges::reverse(histories[i]);
    state.push_back(stacked(call, carried + i, histories[i], output_axes[i]));
  }
  return state;
}

}  // namespace

const Graph& body_of(const Node& node, const char* role, size_t inputs, size_t outputs) {
  const auto found = node.bodies.find(role);
  if (found == node.bodies.end()) fail("attribute '{}' is missing", role);
  const Graph& body = *found->second;
  if (body.inputs.size() != inputs || body.outputs.size() != outputs)
    fail("its {} has {} inputs and {} outputs, but needs {} and {}", role, body.inputs.size(),
         body.outputs.size(), inputs, outputs);
  return body;
}

TensorType declared_type(const Node& node, size_t output) {
  // For each output in turn: ONNX's number for its type (0 if unknown), its rank, and its sizes.
  const Ints words = node.get<Ints>("body_output_types", {});
  size_t at = 0;
  for (size_t index = 0; at + 2 <= words.size(); ++index) {
    const int64_t type = words[at];
    const int64_t rank = words[at + 1];
    if (rank < 0 || rank > words.size() - at - 2)
      fail("attribute 'body_output_types' is cut short");
    if (index == output)
      return {type == 0 ? DataType::float32 : from_onnx_type(type),
              head(tail(words, at + 2), rank)};
    at += 2 + rank;
  }
  return {};
}

size_t carried_count(const Node& node) {
  const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
  if (node.outputs.size() < carried)
    fail("it carries {} tensors, but has {} outputs", carried, node.outputs.size());
  return carried;
}

ScanAttributes::ScanAttributes(const Node& node) {
  const size_t scanned = ShapeCall{node}.count("num_scan_inputs");
  const size_t inputs = node.inputs.size();
  const size_t outputs = node.outputs.size();
  if (scanned > inputs || inputs - scanned > outputs)
    fail("it cannot scan {} of {} inputs with {} outputs", scanned, inputs, outputs);
  carried = inputs - scanned;
  input_axes = one_for_each(node, "scan_input_axes", scanned);
  reads_back = one_for_each(node, "scan_input_directions", scanned);
  output_axes = one_for_each(node, "scan_output_axes", outputs - carried);
  writes_back = one_for_each(node, "scan_output_directions", outputs - carried);
}

ScanLayout::ScanLayout(const ShapeCall& call) : ScanAttributes(call.node) {
  for (size_t i = 0; i < input_axes.size(); ++i) {
    const size_t axis = resolve_axis(input_axes[i], call.rank(carried + i));
    const Size size = call.sizes(carried + i)[axis];
    input_axes[i] = static_cast<int64_t>(axis);
    if (i > 0 && surely_differ(size, length))
      call.reject(carried + i, fmt::format("have size {} along axis {}", length.number(), axis));
    length = i == 0 ? size : better_known(length, size);
  }
}

std::vector<Operator> control_flow_operators() {
  return {
      {"If", "cond:bool", "outputs*", "then_branch:graph else_branch:graph", nullptr, run_if},
      {"Loop", "M?:index cond?:bool v_initial?*", "v_final_and_scan_outputs*",
       "body:graph body_output_types:ints", nullptr, run_loop},
      {"Scan", "initial_state_and_scan_inputs*", "final_state_and_scan_outputs*",
       "body:graph body_output_types:ints num_scan_inputs:int scan_input_axes:ints "
       "scan_input_directions:ints "
       "scan_output_axes:ints scan_output_directions:ints",
       nullptr, run_scan},
  };
}

}  // namespace ingot::ops
