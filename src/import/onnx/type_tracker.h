#pragma once

#include <string>
#include <unordered_set>

#include "shapes/symbolic_walk.h"

namespace ingot::onnx {

/// Tells the types and sizes of a graph's tensors while the graph is being written. It looks at
/// nodes only when it is asked, which it is not for most models.
class TypeTracker {
 public:
  /// The graph may grow. `outer` is the tracker of the graph around a body.
  TypeTracker(const Graph& graph, TypeTracker* outer) : graph_(graph), outer_(outer) {}

  /// `type` may have free sizes.
  void declare(const std::string& name, const TensorType& type);
  /// Keeps a tensor of unknown type from being taken for an outer one of the same name.
  void declare_unknown(const std::string& name) { unknown_.insert(name); }

  /// Null if the tensor comes from an unknown operator, or from a node that cannot run.
  const TracedTensor* find(const std::string& name);

 private:
  void follow(const Node& node);
  /// Whether the walk has the tensor, once it was looked for among the constants and outside.
  bool make_known(const std::string& name);

  const Graph& graph_;
  TypeTracker* outer_;
  FreeSizes free_sizes_;
  SymbolicWalk walk_{free_sizes_};
  size_t followed_nodes_ = 0;
  std::unordered_set<std::string> unknown_;
};

}  // namespace ingot::onnx
