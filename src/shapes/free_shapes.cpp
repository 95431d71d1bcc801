#include "shapes/free_shapes.h"

#include <algorithm>

#include "core/shape.h"
#include "shapes/symbolic_walk.h"

namespace ingot {

TensorTypes infer_free_shapes(const Graph& graph, const std::vector<GraphInput>& inputs) {
  FreeSizes free_sizes;
  SymbolicWalk walk(free_sizes);
  for (const GraphInput& input : inputs) walk.define_input(input);
  walk.walk(graph);

  TensorTypes types(walk.tensors().size());
  for (const auto& [name, tensor] : walk.tensors()) types.emplace(name, tensor.declared_type());
  return types;
}

TensorTypes infer_shapes_at(const Graph& graph, const Shapes& shapes) {
  std::vector<GraphInput> inputs = graph.inputs;
  for (GraphInput& input : inputs) {
    input.shape = shapes.at(input.name);
    input.default_shape = input.shape;
  }
  try {
    return infer_free_shapes(graph, inputs);
  } catch (const Error&) {
    const bool are_complete = std::ranges::none_of(inputs, has_free_size, &GraphInput::shape);
    if (are_complete) throw;
    return infer_free_shapes(graph, graph.inputs);
  }
}

}  // namespace ingot
