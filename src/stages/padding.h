#pragma once

#include <functional>
#include <optional>

#include "shapes/symbolic_walk.h"
#include "stages/graph_writer.h"

namespace ingot {

/// What stands for a tensor whose size along one axis only a run tells. It is as large as that size
/// can get, and its first `count` slices are the tensor's.
struct Padded {
  std::string tensor;
  size_t axis = 0;
  /// A list of one int64. Tensors with the same count have the same bound.
  std::string count;
  /// What the other slices hold, if that is known.
  std::optional<double> filling;
};

/// A graph that is being rewritten to run at its bounds. Tensors go by their original names.
class Padding {
 public:
  /// No padded tensor will have more than `most_bytes` at the `sample` shapes of the inputs.
  Padding(const Graph& graph, const Shapes& sample, size_t most_bytes);

  GraphWriter& writer() { return writer_; }
  /// What is known of the original graph, for any input shapes.
  const SymbolicWalk& walk() const { return walk_; }
  const Sizes& sizes(const std::string& name) const { return walk_[name].sizes; }

  /// Null unless the tensor is padded.
  const Padded* find(const std::string& name) const;
  /// A padded tensor whose count is this size, or null.
  const Padded* counted_by(Size size) const;
  /// Has `padded` stand for the tensor from now on. Gives false if it is too large for that.
  bool define(const std::string& name, const Padded& padded);

  /// For a tensor that has been written.
  bool is_small_enough(const std::string& written);

  /// Writes the original tensor, for a reader that needs it. The count then ends a stage.
  void make_exact(const std::string& name);
  /// The padded tensor with `value` in its padding.
  std::string filled(const std::string& name, double value);
  /// Bools that broadcast to the padded tensor, and are set outside its padding.
  std::string valid_places(const std::string& name);
  /// The padded tensor with its valid elements moved together at its start.
  std::string made_dense(const std::string& name);
  /// A list of one.
  std::string bound_of(const Padded& padded);
  /// 0, 1, 2 and so on. `limit` is a list of one.
  std::string numbers_below(const std::string& limit);
  /// Writes what `key` describes just once, so that readers share it.
  std::string once(const std::string& key, const std::function<std::string()>& write);

 private:
  const size_t most_bytes_;
  GraphWriter writer_;
  FreeSizes free_sizes_;
  SymbolicWalk walk_;
  /// Follows the first `sampled_nodes_` written nodes at the sample shapes.
  SymbolicWalk sample_walk_;
  size_t sampled_nodes_ = 0;

  std::unordered_map<std::string, Padded> padded_;
  std::map<std::pair<const SymbolProduct*, int64_t>, Padded> by_size_;
  std::unordered_map<std::string, std::string> written_once_;
};

}  // namespace ingot
