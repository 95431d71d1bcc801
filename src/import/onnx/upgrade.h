#pragma once

#include "graph/graph.h"
#include "import/onnx/ranks.h"

namespace ingot::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

/// Appends nodes to a graph, rewritten from the opset that they were made for to the newest.
class Upgrader {
 public:
  /// `producer` is the program that wrote the file, whose reading of ONNX counts where runtimes
  /// differ.
  Upgrader(Graph& graph, NameSource& names, std::string_view producer);

  RankTracker& ranks() { return ranks_; }
  /// Nodes must come in the order of the graph.
  void append(Node node, int64_t opset);

 private:
  void move_attributes_to_inputs(Node& node);
  /// Gives false if the node is no such operator, or has parameters that are not constants.
  bool append_if_quantized(const Node& node);
  void upgrade_resize(Node& node);
  void append_flattening_softmax(Node node);
  void append_group_norm(Node node);
  void append_training_batch_norm(const Node& node);
  void append_batched_scan(Node node);

  void emit(Node node);
  /// Emits one of the nodes that stand for `whole`, and gives its output, which is a new tensor
  /// unless it is named.
  std::string emit_part(const Node& whole, const std::string& op, std::vector<std::string> inputs,
                        Attributes attributes = {}, const std::string& output = "");
  std::string add_constant(const Node& user, const std::string& role, const Tensor& value);

  Graph& graph_;
  NameSource& names_;
  RankTracker ranks_;
  bool is_from_pytorch_;
};

}  // namespace ingot::onnx
