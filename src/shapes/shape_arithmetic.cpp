#include "shapes/shape_arithmetic.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/limits.h"
#include "ops/arrays.h"
#include "ops/onnx_types.h"
#include "ops/shapes.h"
#include "shapes/scalar_arithmetic.h"

namespace ingot {
namespace {

/// The pads of the largest rank.
constexpr int64_t kMostFollowed = 2 * kMostAxes;

bool is_small(const SymbolicType& type) {
  return are_numbers(type.sizes) && count_of(type.sizes).number() <= kMostFollowed;
}

void set_elements(TracedTensor& tensor, Scalars scalars) {
  if (std::ranges::all_of(scalars, &Scalar::is_number))
    tensor.value = tensor_of(tensor.type, to_numbers(tensor.sizes), scalars);
  else
    tensor.scalars = std::move(scalars);
}

/// A tensor that holds `first`, `first + 1` and so on.
Tensor numbered(const Sizes& sizes, size_t first) {
  ops::Ints numbers(count_of(sizes).number());
  std::iota(numbers.begin(), numbers.end(), first);
  return make_tensor(to_numbers(sizes), numbers);
}

Scalars picked(const Scalars& scalars, const Tensor& positions) {
  Scalars result;
  for (const int64_t position : to_vector<int64_t>(positions)) result.push_back(scalars[position]);
  return result;
}

/// Whether the node only copies elements of this input to its outputs.
bool moves_input(const Node& node, size_t input) {
  static const std::set<std::string_view> kMoveFirst = {
      "Expand", "Flatten", "Gather",  "GatherElements", "Identity",  "Reshape",
      "Slice",  "Split",   "Squeeze", "Tile",           "Transpose", "Unsqueeze"};
  if (node.op == "Concat") return true;
  if (node.op == "ScatterND" || node.op == "ScatterElements")
    return input != 1 && node.get<std::string>("reduction", "none") == "none";
  return input == 0 && kMoveFirst.contains(node.op);
}

/// The reference kernel moves the elements' numbers, which tells where each one goes.
void follow_movement(const ops::ShapeCall& call, TracedTensors& outputs) {
  Scalars moved;
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (!moves_input(call.node, i)) {
      if (call.varies(i)) return;
      arguments.push_back(call.operands[i].value);
      continue;
    }
    if (!is_small(call.operands[i])) return;
    arguments.push_back(numbered(call.sizes(i), moved.size()));
    std::ranges::copy(call.scalars(i), std::back_inserter(moved));
  }
  const std::vector<Tensor> positions = evaluate(call.node, arguments);
  for (size_t i = 0; i < outputs.size(); ++i) set_elements(outputs[i], picked(moved, positions[i]));
}

bool is_elementwise(const Node& node) {
  static const std::set<std::string_view> kNames = [] {
    std::set<std::string_view> names = {"Cast"};
    for (const ops::Operator& op : ops::unary_operators()) names.insert(op.name);
    for (const ops::Operator& op : ops::binary_operators()) names.insert(op.name);
    return names;
  }();
  return kNames.contains(node.op);
}

void follow_elementwise(const ops::ShapeCall& call, TracedTensor& output) {
  const Shape shape = to_numbers(output.sizes);
  const int64_t count = element_count(shape);
  std::vector<Scalars> operands(count, Scalars(call.input_count()));
  for (size_t input = 0; input < call.input_count(); ++input) {
    if (!call.has(input)) continue;
    if (!is_small(call.operands[input])) return;
    // Clip's bounds may have more axes than its output.
    const Sizes sizes = call.length(input) == 1 ? Sizes{} : call.sizes(input);
    const Scalars spread =
        picked(call.scalars(input), ops::broadcast_to(numbered(sizes, 0), shape));
    for (int64_t i = 0; i < count; ++i) operands[i][input] = spread[i];
  }
  const ScalarOperation operation(call, output.type);
  Scalars results;
  for (const Scalars& scalars : operands) results.push_back(operation(scalars));
  set_elements(output, std::move(results));
}

/// Exporters count elements with these.
void follow_reduction(const ops::ShapeCall& call, TracedTensor& output) {
  const Scalars& scalars = call.operands[0].scalars;
  if (scalars.empty() || !count_of(output.sizes).is(1)) return;
  if (!holds_sizes(output.type) || !std::ranges::all_of(scalars, &Scalar::is_whole)) return;
  Size result = scalars.front().whole();
  for (const Scalar& scalar : std::span(scalars).subspan(1)) {
    if (call.node.op == "ReduceProd") result = result * scalar.whole();
    if (call.node.op == "ReduceSum") result = result + scalar.whole();
    if (call.node.op == "ReduceMin") result = min(result, scalar.whole());
    if (call.node.op == "ReduceMax") result = max(result, scalar.whole());
  }
  set_elements(output, {result});
}

bool is_followed_reduction(const Node& node) {
  return node.op == "ReduceProd" || node.op == "ReduceSum" || node.op == "ReduceMin" ||
         node.op == "ReduceMax";
}

bool reads_sizes(const ops::ShapeCall& call) {
  // A list that joins constants with data, such as the scales of a Resize, still has some known
  // elements.
  const bool joins_lists = call.node.op == "Concat" && call.rank(0) == 1;
  return std::ranges::any_of(call.operands, [&](const SymbolicOperand& input) {
    return !input.scalars.empty() || (joins_lists && input.value);
  });
}

void follow(const ops::ShapeCall& call, TracedTensors& outputs) {
  const Node& node = call.node;
  if (node.op == "Shape") {
    const Sizes sizes = ops::selected_sizes(call);
    return set_elements(outputs[0], Scalars(sizes.begin(), sizes.end()));
  }
  if (node.op == "Size") return set_elements(outputs[0], {count_of(call.sizes(0))});
  if (node.op == "EyeLike" && are_numbers(call.sizes(0))) {
    const Operand input{{call.type(0), to_numbers(call.sizes(0))}};
    outputs[0].value = infer_outputs(node, {&input, 1}).front().value;
    return;
  }
  if (!reads_sizes(call) || !std::ranges::all_of(outputs, is_small)) return;

  if (moves_input(node, 0)) {
    follow_movement(call, outputs);
  } else if (is_elementwise(node)) {
    follow_elementwise(call, outputs[0]);
  } else if (is_followed_reduction(node)) {
    follow_reduction(call, outputs[0]);
  } else if (node.op == "CastLike") {
    const Node cast{{"Cast",
                     node.name,
                     {node.inputs[0]},
                     node.outputs,
                     {{"to", to_onnx_type(outputs[0].type)}}}};
    follow_elementwise({cast, call.operands.first(1), call.symbols}, outputs[0]);
  }
}

}  // namespace

void follow_shape_arithmetic(const Node& node, std::span<const SymbolicOperand> inputs,
                             SymbolTable& symbols, TracedTensors& outputs) {
  try {
    follow({node, inputs, &symbols}, outputs);
  } catch (const Error&) {
    // Tensors wrap around where sizes overflow, so the elements are just unknown. Lowering reports
    // a real fault.
  }
}

}  // namespace ingot
