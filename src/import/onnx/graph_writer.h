#pragma once

#include <optional>

#include "import/onnx/container.h"
#include "import/onnx/type_tracker.h"

namespace ingot::onnx {

/// What all the graphs of one model share.
struct ModelState {
  NameSource names;
  /// The program that wrote the file, whose reading of ONNX counts where runtimes differ.
  bool is_from_pytorch = false;
  size_t node_count = 0;
};

/// The graph or the body that is being made from one in the file, and what is known of its values.
class GraphWriter {
 public:
  /// Starts with the constants of `original`. `outer` is the writer of the graph around a body.
  GraphWriter(const Graph& original, ModelState& model, GraphWriter* outer = nullptr);
  GraphWriter(const GraphWriter&) = delete;

  const Graph& original() const { return original_; }
  ModelState& model() const { return model_; }
  /// Leaves the writer empty.
  Graph finish(std::vector<std::string> outputs);

  /// `type` is what the input is sure to be. A body's declarations are not to be relied on.
  void add_input(const GraphInput& input, const std::optional<TensorType>& type);
  std::string add_constant(const std::string& stem, const Tensor& value);
  void add_container(const std::string& name, Container container);
  void emit(Node node);
  /// Emits a node that stands for one that cannot be read. It is an error only if it is used.
  void emit_refusal(const Node& node, const std::string& reason);

  // These look in the graphs around a body too, and give null or nothing for any other name.
  const Tensor* constant(const std::string& name) const;
  const Container* container(const std::string& name) const;
  const TracedTensor* traced(const std::string& name) { return types_.find(name); }
  /// Nothing if it is unknown.
  std::optional<TensorType> type(const std::string& name);

  /// The axis along which a sequence is concatenated, if nothing else reads it.
  std::optional<int64_t> joining_axis(const std::string& sequence) const;

  /// The counters of the loops around this graph. A Scan has none, and so an empty name.
  std::vector<std::string> iterations;

 private:
  /// The graph that a name belongs to, or else the outermost one.
  const GraphWriter& owner_of(const std::string& name) const;

  const Graph& original_;
  ModelState& model_;
  GraphWriter* outer_;
  Graph graph_;
  TypeTracker types_;
  std::unordered_map<std::string, Container> containers_;
  std::unordered_map<std::string, int64_t> joining_axes_;
  /// A body's inputs and its nodes' outputs, which hide the outer graph's.
  std::unordered_set<std::string> own_tensors_;
};

}  // namespace ingot::onnx
