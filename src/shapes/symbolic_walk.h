#pragma once

#include <string>
#include <unordered_map>

#include "shapes/free_sizes.h"

namespace ingot {

/// Follows a graph, or a body, for all input shapes at once.
class SymbolicWalk {
 public:
  explicit SymbolicWalk(FreeSizes& free_sizes) : free_sizes_(free_sizes) {}

  void define_input(const GraphInput& input);
  void define_constant(const std::string& name, const Tensor& value);
  void forget(const std::string& name) { tensors_.erase(name); }

  /// Its constants and its nodes. Its inputs must be defined.
  void walk(const Graph& graph);
  /// Defines the node's outputs. Throws if no input shapes let it run.
  void walk(const Node& node);
  /// The outputs of a body, which may read this walk's tensors.
  TracedTensors walk_body(const Graph& body, const TracedTensors& inputs) const;

  /// Looks in the graphs around a body too.
  const TracedTensor& operator[](const std::string& name) const;
  const std::unordered_map<std::string, TracedTensor>& tensors() const { return tensors_; }
  FreeSizes& free_sizes() const { return free_sizes_; }
  /// How many bodies of Loop and Scan lie around this graph.
  size_t loop_depth() const { return loop_depth_; }

 private:
  TracedTensors outputs_of(const Node& node, std::span<const SymbolicOperand> inputs) const;

  FreeSizes& free_sizes_;
  const SymbolicWalk* outer_ = nullptr;
  size_t loop_depth_ = 0;
  std::unordered_map<std::string, TracedTensor> tensors_;
};

}  // namespace ingot
