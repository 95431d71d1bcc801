#include "ops/evaluate.h"

#include <algorithm>
#include <utility>

#include "core/exhaustion.h"
#include "core/memory.h"
#include "ops/custom.h"
#include "ops/operator.h"
#include "ops/refusal.h"
#include "ops/signature.h"

namespace ingot {
namespace {

using NodesByOperator = std::map<std::string, std::vector<std::string>>;

void collect_unknown(const Graph& graph, NodesByOperator& unknown, const Node*& first_refusal) {
  for (const Node& node : graph.nodes) {
    if (node.op == kRefusal && !first_refusal) first_refusal = &node;
    if (node.op != kRefusal && !is_known_operator(node.op))
      unknown[node.op].push_back(node.name.empty() && !node.outputs.empty() ? node.outputs.front()
                                                                            : node.name);
    for (const auto& [role, body] : node.bodies) collect_unknown(*body, unknown, first_refusal);
  }
}

void check_input_count(const Node& node, size_t count) {
  if (count != node.inputs.size())
    fail("it has {} inputs, but was given {}", node.inputs.size(), count);
}

const ops::Operator& checked_operator(const ops::ShapeCall& call) {
  const ops::Operator* op = ops::find_operator(call.node.op);
  if (!op) fail("the operator is not supported");
  ops::check_signature(*op, call);
  return *op;
}

/// Cuts what an operator can give down to what the node asks for.
template <class T>
std::vector<T> one_for_each_output(const Node& node, std::vector<T> results) {
  if (results.size() < node.outputs.size())
    fail("it has {} outputs, but its operator gives {}", node.outputs.size(), results.size());
  results.resize(node.outputs.size());
  return results;
}

std::vector<TensorType> checked_types(const Node& node, std::vector<TensorType> types) {
  for (const TensorType& type : types) element_count(type.shape);
  return one_for_each_output(node, std::move(types));
}

std::vector<TensorType> concrete_types(const ops::Operator& op, const ops::Call& call) {
  std::vector<TensorType> types;
  for (const auto& [type, sizes] : op.infer(call)) types.push_back({type, to_numbers(sizes)});
  return checked_types(call.node, std::move(types));
}

std::vector<Tensor> run_built_in(const Node& node, std::span<const Operand> inputs,
                                 const Tensors& outer) {
  ops::Call call(node, inputs);
  call.outer = &outer;
  const ops::Operator& op = checked_operator(call);
  if (op.is_data_dependent()) return one_for_each_output(node, op.run(call));

  const std::vector<TensorType> types = concrete_types(op, call);
  call.outputs = types;
  const bool is_empty =
      std::ranges::all_of(types, [](const TensorType& t) { return element_count(t.shape) == 0; });
  std::vector<Tensor> results =
      is_empty ? std::vector<Tensor>(types.size()) : one_for_each_output(node, op.run(call));
  for (size_t i = 0; i < types.size(); ++i) {
    const auto& [type, shape] = types[i];
    results[i] = is_empty ? Tensor(type, shape) : results[i].cast(type).reshaped(shape);
  }
  return results;
}

std::vector<Tensor> run_custom(const Node& node, std::span<const Operand> inputs) {
  const std::unique_ptr<CustomLayer> layer = create_custom_layer(node);
  if (!layer->runs_on(Device::Kind::cpu)) fail("this custom layer does not run on a CPU");
  const std::vector<TensorType> types(inputs.begin(), inputs.end());
  CustomLayer::Call call;
  for (const Operand& input : inputs) call.inputs.push_back({input, input.value.data()});
  std::vector<Tensor> results;
  for (const TensorType& type : layer->infer(types))
    call.outputs.push_back({type, results.emplace_back(type.type, type.shape).data()});
  const Memory workspace = allocate_host(layer->workspace_bytes(types));
  call.workspace = workspace.get();
  layer->run(call);
  return one_for_each_output(node, std::move(results));
}

}  // namespace

bool is_known_operator(const std::string& op) {
  return ops::find_operator(op) || is_custom_layer(Node{{op}});
}

void check_operators(const Graph& graph) {
  NodesByOperator unknown;
  const Node* first_refusal = nullptr;
  collect_unknown(graph, unknown, first_refusal);
  // An unknown operator comes first, as it may be the cause of a refusal.
  if (unknown.empty() && first_refusal) fail("{}", first_refusal->get<std::string>("reason"));
  if (unknown.empty()) return;
  std::string list;
  for (const auto& [op, nodes] : unknown)
    list += fmt::format("{}{} (at {})", list.empty() ? "" : "; ", op, quoted_list(nodes));
  fail("unsupported operator{}: {}", unknown.size() > 1 ? "s" : "", list);
}

std::vector<size_t> shape_deciding_inputs(const Node& node) {
  std::vector<size_t> positions;
  if (const ops::Operator* op = ops::find_operator(node.op)) {
    const std::vector<ops::Parameter> parameters = ops::parse_signature(op->inputs);
    for (size_t i = 0; i < parameters.size(); ++i)
      if (parameters[i].decides_shape && node.has_input(i)) positions.push_back(i);
  }
  return positions;
}

bool has_data_dependent_shape(const Node& node) {
  const ops::Operator* op = ops::find_operator(node.op);
  return op && op->is_data_dependent();
}

bool is_foldable(const Node& node) {
  // A loop may never end, and a build must.
  return ops::find_operator(node.op) && node.op != "Loop" &&
         std::ranges::all_of(node.bodies, [](const auto& body) {
           return std::ranges::all_of(body.second->nodes, is_foldable);
         });
}

std::vector<Operand> infer_outputs(const Node& node, std::span<const Operand> inputs) {
  return with_error_context(node.title(), [&] {
    check_input_count(node, inputs.size());
    std::vector<Operand> outputs;
    if (is_custom_layer(node)) {
      for (const TensorType& type :
           checked_types(node, create_custom_layer(node)->infer({inputs.begin(), inputs.end()})))
        outputs.push_back({type});
      return outputs;
    }
    const ops::Call call{node, inputs};
    const ops::Operator& op = checked_operator(call);
    if (op.is_data_dependent()) fail("only running it tells the shapes of its outputs");
    for (const TensorType& type : concrete_types(op, call)) outputs.push_back({type});
    const bool casts_known_value = node.op == "CastLike" && inputs[0].value;
    if (op.dependence == ops::Dependence::values_from_shapes || casts_known_value)
      outputs.front().value = run_built_in(node, inputs, {}).front();
    return outputs;
  });
}

std::vector<SymbolicType> infer_symbolic_outputs(const Node& node,
                                                 std::span<const SymbolicOperand> inputs,
                                                 SymbolTable& symbols) {
  try {
    check_input_count(node, inputs.size());
    const ops::ShapeCall call{node, inputs, &symbols};
    ops::Types types = checked_operator(call).infer(call);
    for (SymbolicType& type : types) {
      check_sizes(type.sizes);
      // No run goes on with a negative size, which later rules may rely on.
      for (Size& size : type.sizes) size = max(size, 0);
    }
    return one_for_each_output(node, std::move(types));
  } catch (const NotANumber&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}", node.title(), error.what());
  }
}

std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs,
                             const Tensors& outer) {
  return with_error_context(node.title(), [&] {
    check_input_count(node, inputs.size());
    std::vector<Operand> operands;
    for (const Tensor& input : inputs) operands.push_back({{input.type(), input.shape()}, input});
    return reporting_exhaustion([&] {
      return is_custom_layer(node) ? run_custom(node, operands)
                                   : run_built_in(node, operands, outer);
    });
  });
}

std::vector<Tensor> evaluate(const Graph& graph, const Tensors& inputs) {
  Tensors made;
  const auto tensor = [&](const std::string& name) -> const Tensor& {
    for (const Tensors* scope : {&std::as_const(made), &graph.constants, &inputs})
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    fail("tensor '{}' has no value", name);
  };
  std::unordered_map<std::string, int> readers = count_readers(graph);
  for (const Node& node : graph.nodes) {
    const std::vector<std::string> read = tensors_read(node);
    std::vector<Tensor> arguments;
    for (const std::string& name : node.inputs)
      arguments.push_back(name.empty() ? Tensor() : tensor(name));
    Tensors captured;
    if (!node.bodies.empty())
      for (const std::string& name : read) captured.emplace(name, tensor(name));
    const std::vector<Tensor> results = evaluate(node, arguments, captured);
    for (const std::string& name : read)
      if (--readers[name] == 0) made.erase(name);
    for (size_t i = 0; i < results.size(); ++i)
      if (node.has_output(i)) made[node.outputs[i]] = results[i];
  }
  std::vector<Tensor> outputs;
  for (const std::string& name : graph.outputs) outputs.push_back(tensor(name));
  return outputs;
}

}  // namespace ingot
