#include "import/onnx/graph_writer.h"

#include <algorithm>

#include "core/limits.h"
#include "ops/refusal.h"

namespace ingot::onnx {
namespace {

std::unordered_map<std::string, int64_t> find_joining_axes(const Graph& graph) {
  std::unordered_map<std::string, int64_t> axes;
  for (const Node& node : graph.nodes) {
    const bool joins = node.op == "ConcatFromSequence" && node.has_input(0) && node.has("axis");
    if (joins && node.get<int64_t>("new_axis", 0) == 0)
      axes[node.inputs[0]] = node.get<int64_t>("axis");
  }
  if (axes.empty()) return axes;
  const std::unordered_map<std::string, int> readers = count_readers(graph);
  std::erase_if(axes, [&](const auto& entry) { return readers.at(entry.first) > 1; });
  return axes;
}

}  // namespace

GraphWriter::GraphWriter(const Graph& original, ModelState& model, GraphWriter* outer)
    : original_(original),
      model_(model),
      outer_(outer),
      graph_{.constants = original.constants},
      types_(graph_, outer ? &outer->types_ : nullptr),
      joining_axes_(find_joining_axes(original)) {
  if (outer) iterations = outer->iterations;
}

Graph GraphWriter::finish(std::vector<std::string> outputs) {
  graph_.outputs = std::move(outputs);
  return std::move(graph_);
}

void GraphWriter::add_input(const GraphInput& input, const std::optional<TensorType>& type) {
  graph_.inputs.push_back(input);
  own_tensors_.insert(input.name);
  if (type)
    types_.declare(input.name, *type);
  else
    types_.declare_unknown(input.name);
}

std::string GraphWriter::add_constant(const std::string& stem, const Tensor& value) {
  return graph_.constants.emplace(model_.names.fresh(stem), value).first->first;
}

void GraphWriter::add_container(const std::string& name, Container container) {
  containers_[name] = std::move(container);
}

void GraphWriter::emit(Node node) {
  check_node_count(++model_.node_count);
  if (outer_) own_tensors_.insert(node.outputs.begin(), node.outputs.end());
  graph_.nodes.push_back(std::move(node));
}

void GraphWriter::emit_refusal(const Node& node, const std::string& reason) {
  Node refusal{{std::string(kRefusal), node.name, {}, node.outputs, {{"reason", reason}}}};
  // It keeps what it reads in use, as a fault there may be the cause.
  for (const std::string& name : tensors_read(node)) {
    const Container* read = container(name);
    for (const std::string& tensor : read ? read->tensors : std::vector{name})
      refusal.inputs.push_back(tensor);
  }
  emit(std::move(refusal));
}

const GraphWriter& GraphWriter::owner_of(const std::string& name) const {
  if (!outer_) return *this;
  const bool is_own =
      own_tensors_.contains(name) || containers_.contains(name) || graph_.constant(name);
  return is_own ? *this : outer_->owner_of(name);
}

const Tensor* GraphWriter::constant(const std::string& name) const {
  return owner_of(name).graph_.constant(name);
}

const Container* GraphWriter::container(const std::string& name) const {
  const auto& containers = owner_of(name).containers_;
  const auto found = containers.find(name);
  return found == containers.end() ? nullptr : &found->second;
}

std::optional<TensorType> GraphWriter::type(const std::string& name) {
  const TracedTensor* tensor = traced(name);
  return tensor ? std::optional(tensor->declared_type()) : std::nullopt;
}

std::optional<int64_t> GraphWriter::joining_axis(const std::string& sequence) const {
  const auto found = joining_axes_.find(sequence);
  return found == joining_axes_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace ingot::onnx
