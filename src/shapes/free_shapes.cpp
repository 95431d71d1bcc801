#include "shapes/free_shapes.h"

#include "shapes/symbolic_walk.h"

namespace ingot {

std::unordered_map<std::string, TensorType> infer_free_shapes(const Graph& graph,
                                                              const std::vector<GraphInput>& inputs) {
  FreeSizes free_sizes;
  SymbolicWalk walk(free_sizes);
  for (const GraphInput& input : inputs) walk.define_input(input);
  walk.walk(graph);

  std::unordered_map<std::string, TensorType> types(walk.tensors().size());
  for (const auto& [name, tensor] : walk.tensors()) types.emplace(name, tensor.declared_type());
  return types;
}

}  // namespace ingot
