#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "lower/derived_constants.h"
#include "ops/evaluate.h"

namespace ingot {

/// Evaluates nodes with known inputs for one lowering, and shares the results with other lowerings.
///
/// Dequantising weights is deferred where only layers that may take the integers read them, as the
/// real numbers are four times as large and mostly not needed.
class ConstantFolder {
 public:
  /// `inputs` go with `graph.inputs`. The graph must outlive the folder.
  ConstantFolder(const Graph& graph, const std::vector<Operand>& inputs, DerivedConstants& derived);

  /// As `fold_or_infer`, but a deferred node's output has no value.
  std::vector<Operand> outputs_of(const Node& node, const std::vector<Operand>& inputs,
                                  const std::unordered_map<std::string, Operand>& tensors);

  bool is_deferred(const Node& node) const;
  /// Whether the node's second input is the output of a deferred node.
  bool has_deferred_weights(const Node& layer) const;
  /// The two forms of such weights.
  const Tensor& integer_weights(const Node& layer) const;
  Tensor real_weights(const Node& layer);

 private:
  struct Folded {
    /// They are held, as their addresses are in the key.
    std::vector<Tensor> sources;
    std::vector<Tensor> results;
  };

  /// Every layer of a transformer may compute the same mask for a new length. It is done once.
  std::vector<Tensor> shared_result(const std::vector<Tensor>& sources, std::string recipe,
                                    const std::function<std::vector<Tensor>()>& compute);
  void defer_weights(const std::vector<Operand>& inputs);

  const Graph& graph_;
  DerivedConstants& derived_;
  std::unordered_map<std::string, Folded> shared_;
  /// DequantizeLinear nodes, by their outputs.
  std::unordered_map<std::string, const Node*> deferred_;
};

}  // namespace ingot
