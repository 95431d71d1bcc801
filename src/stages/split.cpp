// Cuts a graph into stages.
#include <algorithm>
#include <ranges>
#include <utility>

#include "ops/evaluate.h"
#include "stages/bodies.h"
#include "stages/folding.h"
#include "stages/stages.h"

namespace ingot {
namespace {

using Names = std::unordered_set<std::string>;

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

Body body_without_stages(const Graph& graph) {
  Body body{.outputs = graph.outputs, .constants = graph.constants};
  for (const GraphInput& input : graph.inputs) body.inputs.push_back(input.name);
  return body;
}

class Splitter {
 public:
  /// `stage_count` numbers the stages of all bodies.
  Splitter(const Graph& graph, size_t& stage_count)
      : graph_(graph), stage_count_(stage_count), body_(body_without_stages(graph)) {
    for (const auto& [name, value] : graph.constants) known_.insert(name);
  }

  /// One stage with the graph's own inputs and outputs, if nothing cuts it.
  StagedGraph split_model() {
    for (const Node& node : graph_.nodes) add(node);
    const bool is_whole = body_.stages.empty();
    if (is_whole)
      append({with_known_inputs(graph_)});
    else
      finish();
    return {std::move(body_), stage_count_, is_whole};
  }

  Body split_body() {
    for (const Node& node : graph_.nodes) add(node);
    finish();
    return std::move(body_);
  }

 private:
  void add(const Node& node) {
    if (folds(node, known_)) {
      known_.insert(node.outputs.begin(), node.outputs.end());
    } else if (has_data_dependent_shape(node) && !is_settled_branch(node, known_)) {
      close_straight();
      append(stage_of(node));
      return;
    } else {
      require_shape_inputs(node);
    }
    open_.nodes.push_back(node);
    made_here_.insert(node.outputs.begin(), node.outputs.end());
  }

  /// A value that decides a shape must reach the host, so the stage that computes it ends.
  void require_shape_inputs(const Node& node) {
    for (const size_t input : shape_deciding_inputs(node)) {
      const std::string& name = node.inputs[input];
      if (!known_.contains(name) && made_here_.contains(name)) close_straight();
      known_.insert(name);
    }
  }

  Stage stage_of(const Node& node) {
    if (!has_bodies_to_lower(node)) return {HostNode{node}};
    if (node.op == "Loop") return {Loop{node, split_inner(node, "body")}};
    return {Branch{node, split_inner(node, "then_branch"), split_inner(node, "else_branch")}};
  }

  Body split_inner(const Node& node, const std::string& role) {
    // Lowering must see the weights that a body captures as constants.
    Graph inner = *node.bodies.at(role);
    for (const std::string& name : captured_tensors(node.bodies.at(role)))
      if (graph_.constant(name)) inner.constants[name] = *graph_.constant(name);
    return Splitter(inner, stage_count_).split_body();
  }

  void close_straight() {
    if (open_.nodes.empty()) return;
    Names present = std::exchange(made_here_, {});
    for (const Node& node : open_.nodes)
      for (const std::string& name : tensors_read(node)) {
        if (present.contains(name)) continue;
        present.insert(name);
        if (graph_.constant(name))
          open_.constants[name] = *graph_.constant(name);
        else
          open_.inputs.push_back({name});
      }
    append({with_known_inputs(std::exchange(open_, {}))});
  }

  Straight with_known_inputs(Graph graph) const {
    Straight straight{std::move(graph)};
    for (const GraphInput& input : straight.graph.inputs)
      straight.by_value.push_back(known_.contains(input.name));
    return straight;
  }

  void append(Stage stage) {
    stage.id = stage_count_++;
    body_.stages.push_back(std::move(stage));
  }

  /// Goes back from the outputs, to find what each stage hands on and what it is the last to use.
  void finish() {
    close_straight();
    Names wanted(graph_.outputs.begin(), graph_.outputs.end());
    for (Stage& stage : body_.stages | std::views::reverse) {
      if (stage.as<Straight>()) name_outputs(std::get<Straight>(stage).graph, wanted);
      for (const std::string& name : stage.reads()) {
        if (!wanted.contains(name)) stage.last_uses.push_back(name);
        wanted.insert(name);
      }
    }
  }

  static void name_outputs(Graph& graph, const Names& wanted) {
    for (const Node& node : graph.nodes)
      for (const std::string& name : node.outputs)
        if (wanted.contains(name)) graph.outputs.push_back(name);
  }

  const Graph& graph_;
  size_t& stage_count_;
  Body body_;
  Names known_;
  Names made_here_;
  Graph open_;
};

}  // namespace

StagedGraph split_into_stages(Graph graph) {
  auto may_end_a_stage = [&](const Node& node) {
    return has_data_dependent_shape(node) ||
           std::ranges::any_of(shape_deciding_inputs(node),
                               [&](size_t input) { return !graph.constant(node.inputs[input]); });
  };
  size_t stage_count = 0;
  if (std::ranges::any_of(graph.nodes, may_end_a_stage))
    return Splitter(graph, stage_count).split_model();

  StagedGraph whole{body_without_stages(graph), 1, true};
  const std::vector<bool> by_value(graph.inputs.size());
  whole.main.stages.push_back({Straight{std::move(graph), by_value}});
  return whole;
}

}  // namespace ingot
