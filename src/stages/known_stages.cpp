#include "stages/known_stages.h"

#include <algorithm>

#include "core/shape.h"
#include "shapes/symbolic_walk.h"
#include "stages/bodies.h"

namespace ingot {
namespace {

GraphInput input_like(const std::string& name, const TracedTensor& tensor) {
  const TensorType type = tensor.declared_type();
  return {name, type.type, type.shape};
}

class Finder {
 public:
  std::vector<KnownStage> find(const StagedGraph& graph, const std::vector<GraphInput>& inputs) {
    SymbolicWalk walk(free_sizes_);
    for (const GraphInput& input : inputs) walk.define_input(input);
    if (graph.is_whole)
      note_if_known(graph.main.stages.front(), walk, false);
    else
      follow(graph.main, walk, false);
    return std::move(found_);
  }

 private:
  void follow(const Body& body, SymbolicWalk& walk, bool is_in_body) {
    for (const auto& [name, value] : body.constants) walk.define_constant(name, value);
    try {
      for (const Stage& stage : body.stages) follow(stage, walk, is_in_body);
    } catch (const Error&) {
      // The rest is left to the run, which tells of the fault if it gets there.
    }
  }

  void follow(const Stage& stage, SymbolicWalk& walk, bool is_in_body) {
    if (stage.as<Straight>()) {
      note_if_known(stage, walk, is_in_body);
      for (const Node& node : stage.as<Straight>()->graph.nodes) walk.walk(node);
      return;
    }
    const Node& node = *stage.node();
    if (stage.as<Branch>()) {
      enter(stage.as<Branch>()->then_body, node.bodies.at("then_branch"), {}, walk);
      enter(stage.as<Branch>()->else_body, node.bodies.at("else_branch"), {}, walk);
    }
    if (stage.as<Loop>())
      enter(stage.as<Loop>()->body, node.bodies.at("body"), first_iteration(node, walk), walk);
    walk.walk(node);
  }

  static std::vector<GraphInput> first_iteration(const Node& loop, const SymbolicWalk& walk) {
    const std::vector<GraphInput>& declared = loop.bodies.at("body")->inputs;
    std::vector<GraphInput> inputs{
        {declared[0].name, DataType::int64, Shape(declared[0].shape.size(), 1)},
        {declared[1].name, DataType::boolean}};
    for (size_t i = 1; i < loop.inputs.size(); ++i) {
      if (!loop.has_input(i)) continue;
      inputs.resize(i + 1);
      inputs[i] = input_like(declared[i].name, walk[loop.inputs[i]]);
    }
    return inputs;
  }

  void enter(const Body& body, const std::shared_ptr<const Graph>& graph,
             const std::vector<GraphInput>& inputs, const SymbolicWalk& outer) {
    SymbolicWalk walk(free_sizes_);
    for (const GraphInput& input : inputs) walk.define_input(input);
    for (const std::string& name : captured_tensors(graph)) {
      if (outer[name].value)
        walk.define_constant(name, outer[name].value);
      else
        walk.define_input(input_like(name, outer[name]));
    }
    follow(body, walk, true);
  }

  void note_if_known(const Stage& stage, const SymbolicWalk& walk, bool is_in_body) {
    const Straight& straight = *stage.as<Straight>();
    KnownStage known{.stage = &stage, .is_in_body = is_in_body};
    for (size_t i = 0; i < straight.graph.inputs.size(); ++i) {
      const TracedTensor& input = walk[straight.graph.inputs[i].name];
      const bool lacks_value = straight.by_value[i] && !input.value;
      const TensorType type = input.declared_type();
      if (lacks_value || has_free_size(type.shape)) return;
      known.inputs.push_back({type, straight.by_value[i] ? input.value : Tensor()});
    }
    found_.push_back(std::move(known));
  }

  FreeSizes free_sizes_;
  std::vector<KnownStage> found_;
};

}  // namespace

std::vector<KnownStage> known_stages(const StagedGraph& graph,
                                     const std::vector<GraphInput>& inputs) {
  return Finder().find(graph, inputs);
}

}  // namespace ingot
