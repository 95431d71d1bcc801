#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace ingot::onnx {

/// Follows the ranks of tensors through a graph, as far as simple rules tell them without any
/// sizes.
class RankTracker {
 public:
  /// The graph's constants may still grow.
  explicit RankTracker(const Graph& graph) : graph_(graph) {}

  void declare(const std::string& name, int64_t rank) { ranks_[name] = rank; }
  /// Call it for each node in turn, once it has the newest opset's form.
  void follow(const Node& node);
  std::optional<int64_t> rank(const std::string& name) const;

 private:
  /// The element count of a scalar or a vector that may be part of a shape.
  std::optional<int64_t> length(const std::string& name) const;
  std::optional<int64_t> output_rank(const Node& node) const;
  std::optional<int64_t> output_length(const Node& node) const;

  const Graph& graph_;
  std::unordered_map<std::string, int64_t> ranks_;
  std::unordered_map<std::string, int64_t> lengths_;
};

}  // namespace ingot::onnx
