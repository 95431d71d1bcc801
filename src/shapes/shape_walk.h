#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/evaluate.h"

namespace ingot {

/// Follows a graph for concrete input shapes, and evaluates on the way all that those shapes
/// decide.
class ShapeWalk {
 public:
  using Visitor = std::function<void(const Node&, const std::vector<Operand>& inputs,
                                     const std::vector<Operand>& outputs)>;
  /// Stands in for `fold_or_infer`.
  using Folder =
      std::function<std::vector<Operand>(const Node&, const std::vector<Operand>& inputs,
                                         const std::unordered_map<std::string, Operand>& tensors)>;

  /// `visit` gets each node that is left for the run. `inputs` go with `graph.inputs`, and have
  /// values where those decide a shape. An If whose condition is known gives way to its branch.
  ShapeWalk(const Graph& graph, const std::vector<Operand>& inputs, Folder fold, Visitor visit);

  const Operand& operator[](const std::string& name) const { return tensors_.at(name); }

 private:
  void walk(const Graph& graph);
  void walk(const Node& node);
  void take_branch(const Node& node, bool condition);

  Folder fold_;
  Visitor visit_;
  std::unordered_map<std::string, Operand> tensors_;
};

Operand known_operand(const Tensor& value);

/// Evaluates the node if all that it reads has a value, and else infers its outputs.
std::vector<Operand> fold_or_infer(const Node& node, const std::vector<Operand>& inputs,
                                   const std::unordered_map<std::string, Operand>& tensors);

}  // namespace ingot
