#pragma once

#include <optional>

#include "graph/graph.h"

namespace ingot {

/// Finds the node that makes a tensor, for passes that match patterns. Nodes may be edited
/// meanwhile, but not moved.
class Producers {
 public:
  explicit Producers(const Graph& graph);

  /// Null unless `tensor` is the only output of an `op` with at least `inputs` inputs.
  const Node* find(const std::string& tensor, std::string_view op, size_t inputs) const;
  /// The value of a floating-point constant with no axes.
  std::optional<double> scalar(const std::string& tensor) const;

  struct Sum {
    std::string tensor;
    std::string constant;
    double value;
  };
  /// If `tensor` is another tensor plus a scalar.
  std::optional<Sum> sum_with_scalar(const std::string& tensor) const;

 private:
  const Graph& graph_;
  std::unordered_map<std::string, const Node*> nodes_;
};

}  // namespace ingot
