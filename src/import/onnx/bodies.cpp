#include "import/onnx/bodies.h"

#include <algorithm>

#include "import/onnx/expansion.h"
#include "import/onnx/upgrade.h"
#include "ops/control_flow.h"

namespace ingot::onnx {
namespace {

/// One of an If's two bodies, with the outputs that it has been given so far.
struct Branch {
  GraphWriter writer;
  Names outputs;

  Branch(const Node& node, const char* role, GraphWriter& outer)
      : writer(ops::body_of(node, role, 0, node.outputs.size()), outer.model(), &outer) {
    upgrade_nodes(writer);
  }

  const Name& original_output(size_t index) const { return writer.original().outputs[index]; }

  /// A plain tensor counts as an optional that is there.
  Container result(size_t index) const {
    const Container* container = writer.container(original_output(index));
    if (container) return *container;
    return {Container::Form::optional_tensor, {original_output(index)}};
  }

  void add_presence(const Container& value) {
    const bool is_sure = value.is_present.empty();
    outputs.push_back(is_sure ? writer.add_constant("present", make_scalar(true))
                              : value.is_present);
  }

  /// Gives an empty optional tensors like those that the other branch has.
  void fill_if_absent(Container& own, const Container& theirs, Branch& other) {
    if (own.is_present.empty() || !own.tensors.empty()) return;
    own.form = theirs.form;
    own.axis = theirs.axis;
    for (const Name& name : theirs.tensors) {
      TensorType type = other.writer.type(name).value_or(TensorType{});
      std::ranges::replace(type.shape, kFree, 1);
      own.tensors.push_back(writer.add_constant("absent", Tensor(type.type, type.shape)));
    }
  }

  std::shared_ptr<const Graph> finish() { return std::make_shared<Graph>(writer.finish(outputs)); }
};

/// Adds the tensors of a container that both branches give to their outputs and to the node's.
Container merge_results(size_t index, const Name& name, Branch& first, Branch& second, Node& node) {
  Container a = first.result(index);
  Container b = second.result(index);
  first.fill_if_absent(a, b, second);
  second.fill_if_absent(b, a, first);
  if (a.form != b.form || a.axis != b.axis || a.tensors.size() != b.tensors.size())
    fail("its branches must give '{}' as sequences of one length", name);

  Container merged{a.form, {}, a.axis};
  const auto add_output = [&] {
    return node.outputs.emplace_back(first.writer.model().names.fresh(name + "/part"));
  };
  for (size_t i = 0; i < a.tensors.size(); ++i) {
    first.outputs.push_back(a.tensors[i]);
    second.outputs.push_back(b.tensors[i]);
    merged.tensors.push_back(add_output());
  }
  if (a.is_present.empty() && b.is_present.empty()) return merged;
  first.add_presence(a);
  second.add_presence(b);
  merged.is_present = add_output();
  return merged;
}

/// In opset 8 every input and output had a batch axis, which is a scan around today's.
void add_batch_scan(Node& node, NameSource& names) {
  if (node.has_input(0)) fail("sequence lengths are not supported");
  if (node.inputs.size() < 2) fail("it has no inputs");
  node.inputs.erase(node.inputs.begin());
  Node inner = node;
  if (auto directions = inner.attributes.extract("directions"))
    inner.attributes["scan_input_directions"] = directions.mapped();
  Graph body;
  for (std::string& name : inner.inputs) body.inputs.push_back({name = names.fresh(name)});
  for (std::string& name : inner.outputs)
    body.outputs.push_back(name = names.fresh(name + "/item"));
  body.nodes = {inner};
  node.attributes = {{"num_scan_inputs", std::ssize(node.inputs)}};
  node.bodies = {{"body", std::make_shared<Graph>(std::move(body))}};
}

}  // namespace

void write_if(const Node& node, GraphWriter& writer) {
  Branch first(node, "then_branch", writer);
  Branch second(node, "else_branch", writer);
  Node result{{node.op, node.name, node.inputs, {}, node.attributes}};
  std::map<Name, Container> containers;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Name& if_set = first.original_output(i);
    const Name& if_zero = second.original_output(i);
    if (first.writer.container(if_set) || second.writer.container(if_zero)) {
      containers[node.outputs[i]] = merge_results(i, node.outputs[i], first, second, result);
      continue;
    }
    first.outputs.push_back(if_set);
    second.outputs.push_back(if_zero);
    result.outputs.push_back(node.outputs[i]);
  }
  result.bodies = {{"then_branch", first.finish()}, {"else_branch", second.finish()}};
  for (const auto& [name, container] : containers) writer.add_container(name, container);
  if (!result.outputs.empty()) writer.emit(std::move(result));
}

void write_with_bodies(Node node, int64_t opset, GraphWriter& writer) {
  for (auto& [role, body] : node.bodies) {
    GraphWriter inner(*body, writer.model(), &writer);
    inner.iterations.emplace_back();
    for (const GraphInput& input : body->inputs) inner.add_input(input, std::nullopt);
    upgrade_nodes(inner);
    body = std::make_shared<Graph>(inner.finish(body->outputs));
  }
  if (node.op == "Scan" && opset < 9) add_batch_scan(node, writer.model().names);
  writer.emit(std::move(node));
}

}  // namespace ingot::onnx
