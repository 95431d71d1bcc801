#include "stages/stages.h"

#include <algorithm>
#include <utility>

#include "ops/evaluate.h"

namespace ingot {
namespace {

using Names = std::unordered_set<std::string>;

/// Whether lowering will know the node's outputs, given that it knows `known`.
bool folds(const Node& node, const Names& known) {
  if (node.op == "Shape" || node.op == "Size") return true;
  return is_foldable(node) && std::ranges::all_of(tensors_read(node), [&](const auto& name) {
           return known.contains(name);
         });
}

/// Whether it is an If that lowering can replace by a branch.
bool is_settled_branch(const Node& node, const Names& known) {
  if (node.op != "If" || !node.has_input(0) || !known.contains(node.inputs[0])) return false;
  Names inside;
  for (const std::string& name : tensors_read(node))
    if (known.contains(name)) inside.insert(name);
  for (const auto& [role, body] : node.bodies) {
    for (const auto& [name, value] : body->constants) inside.insert(name);
    for (const Node& inner : body->nodes) {
      auto is_known = [&](size_t input) { return inside.contains(inner.inputs[input]); };
      if (folds(inner, inside))
        inside.insert(inner.outputs.begin(), inner.outputs.end());
      else if (has_data_dependent_shape(inner)
                   ? !is_settled_branch(inner, inside)
                   : !std::ranges::all_of(shape_deciding_inputs(inner), is_known))
        return false;
    }
  }
  return true;
}

class Splitter {
 public:
  explicit Splitter(const Graph& graph) : graph_(graph) {
    for (const auto& [name, value] : graph.constants) known_.insert(name);
  }

  std::vector<Stage> split() {
    for (const Node& node : graph_.nodes) add(node);
    if (stages_.empty()) return {with_known_inputs({graph_})};
    close(false);
    name_outputs();
    return std::move(stages_);
  }

 private:
  void add(const Node& node) {
    const bool is_known = folds(node, known_);
    const bool is_data_dependent =
        !is_known && has_data_dependent_shape(node) && !is_settled_branch(node, known_);
    if (is_data_dependent) close(false);
    if (is_known) known_.insert(node.outputs.begin(), node.outputs.end());
    if (!is_known && !is_data_dependent) require_shape_inputs(node);
    open_.nodes.push_back(node);
    made_here_.insert(node.outputs.begin(), node.outputs.end());
    if (is_data_dependent) close(true);
  }

  /// A value that decides a shape must reach the host, so the stage that computes it ends.
  void require_shape_inputs(const Node& node) {
    for (const size_t input : shape_deciding_inputs(node)) {
      const std::string& name = node.inputs[input];
      if (!known_.contains(name) && made_here_.contains(name)) close(false);
      known_.insert(name);
    }
  }

  void close(bool is_data_dependent) {
    if (open_.nodes.empty()) return;
    for (const Node& node : open_.nodes)
      for (const std::string& name : tensors_read(node)) {
        if (!made_here_.insert(name).second) continue;
        if (const Tensor* value = graph_.constant(name))
          open_.constants[name] = *value;
        else
          open_.inputs.push_back({name});
      }
    stages_.push_back(with_known_inputs({std::exchange(open_, {}), {}, is_data_dependent}));
    made_here_.clear();
  }

  Stage with_known_inputs(Stage stage) const {
    for (const GraphInput& input : stage.graph.inputs)
      stage.by_value.push_back(known_.contains(input.name));
    return stage;
  }

  void name_outputs() {
    Names wanted(graph_.outputs.begin(), graph_.outputs.end());
    for (auto stage = stages_.rbegin(); stage != stages_.rend(); ++stage) {
      for (const Node& node : stage->graph.nodes)
        std::ranges::copy_if(node.outputs, std::back_inserter(stage->graph.outputs),
                             [&](const auto& name) { return wanted.contains(name); });
      for (const GraphInput& input : stage->graph.inputs) wanted.insert(input.name);
    }
  }

  const Graph& graph_;
  Names known_, made_here_;
  Graph open_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> split_into_stages(const Graph& graph) {
  auto may_end_a_stage = [&](const Node& node) {
    return has_data_dependent_shape(node) ||
           std::ranges::any_of(shape_deciding_inputs(node),
                               [&](size_t input) { return !graph.constant(node.inputs[input]); });
  };
  if (std::ranges::any_of(graph.nodes, may_end_a_stage)) return Splitter(graph).split();
  std::vector<Stage> whole;
  whole.push_back({graph, std::vector<bool>(graph.inputs.size())});
  return whole;
}

}  // namespace ingot
