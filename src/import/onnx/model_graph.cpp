#include "import/onnx/model_graph.h"

#include <algorithm>
#include <cctype>

#include "import/onnx/upgrade.h"
#include "passes/simplify.h"
#include "shapes/free_shapes.h"

namespace ingot::onnx {
namespace {

/// Its exporters write "pytorch", and some tools add to that.
bool is_pytorch(std::string_view producer) {
  std::string lower(producer);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower.starts_with("pytorch") || lower.starts_with("torch");
}

/// Adds the output itself, or the items of a sequence as "name.0", "name.1" and so on.
void add_output(const std::string& name, GraphWriter& writer, std::vector<std::string>& outputs) {
  const Container* container = writer.container(name);
  const bool is_list =
      container && container->form == Container::Form::list && container->is_present.empty();
  if (!is_list) {
    outputs.push_back(name);
    if (!container) return;
    return writer.emit_refusal(
        {{.outputs = {name}}},
        fmt::format("output '{}' is not a tensor, nor a sequence of a fixed length", name));
  }
  for (size_t i = 0; i < container->tensors.size(); ++i) {
    outputs.push_back(writer.model().names.fresh(fmt::format("{}.{}", name, i)));
    writer.emit({{"Identity", "", {container->tensors[i]}, {outputs.back()}}});
  }
}

Graph upgraded(const Graph& original, ModelState model) {
  GraphWriter writer(original, model);
  for (const GraphInput& input : original.inputs)
    writer.add_input(input, TensorType{input.type, input.shape});
  upgrade_nodes(writer);
  std::vector<std::string> outputs;
  for (const std::string& name : original.outputs) add_output(name, writer, outputs);
  return writer.finish(std::move(outputs));
}

bool can_run(Graph graph) {
  try {
    check_structure(graph);
    remove_unused(graph);
    infer_free_shapes(graph, graph.inputs);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Tries each usual rank for all of `inputs`, which are among the original's.
Graph upgraded_at_only_rank(const Graph& original, const std::vector<GraphInput*>& inputs,
                            const ModelState& model) {
  constexpr size_t kHighestRank = 6;
  std::vector<Graph> candidates;
  for (size_t rank = 0; rank <= kHighestRank; ++rank) {
    for (GraphInput* input : inputs) input->shape.assign(rank, kFree);
    Graph graph = upgraded(original, model);
    if (can_run(graph)) candidates.push_back(std::move(graph));
  }
  if (candidates.size() != 1)
    fail(
        "input '{0}' has no shape, and the nodes do not tell its rank; give one, as with --shape "
        "{0}=...",
        inputs.front()->name);
  return std::move(candidates.front());
}

}  // namespace

Graph graph_of_model(OriginalModel model, const Shapes& shapes) {
  std::vector<GraphInput*> unranked;
  for (GraphInput& input : model.graph.inputs) {
    if (!model.inputs_without_rank.contains(input.name)) continue;
    if (shapes.contains(input.name))
      input.shape.assign(shapes.at(input.name).size(), kFree);
    else
      unranked.push_back(&input);
  }
  ModelState state{std::move(model.names), is_pytorch(model.producer)};
  if (unranked.empty()) return upgraded(model.graph, std::move(state));
  return upgraded_at_only_rank(model.graph, unranked, state);
}

}  // namespace ingot::onnx
