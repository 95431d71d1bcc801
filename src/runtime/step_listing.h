#pragma once

#include <unordered_map>

#include "runtime/staged_run.h"

namespace ingot {

/// The steps and blocks of all of a model's stages, as a Context shows them.
class StepListing {
 public:
  /// `programs` go by stage. A Straight stage that has none is shown as a step for each layer.
  StepListing(const Executable& executable, std::vector<SharedProgram> programs);

  const std::vector<StepInfo>& steps() const { return steps_; }
  const std::vector<BlockInfo>& blocks() const { return blocks_; }
  /// The stages take turns in one arena.
  size_t arena_bytes() const { return arena_bytes_; }

  /// A time for each of `steps()`, whatever programs the data led to: 0 for a step that did not
  /// run.
  std::vector<double> times_in(const StageLog& log) const;

 private:
  /// A stage's positions in `steps_`.
  struct Range {
    size_t begin = 0;
    size_t end = 0;
  };

  void add_program(const Graph& graph, const Program& program);
  void add_node(const Node& node, const std::string& tactic, bool falls_back);
  /// The block of a tensor that stages hand on, which is made if it is new.
  size_t shared_block(const std::string& tensor, size_t bytes);
  size_t step_most_like(const StepInfo& step, Range range) const;

  std::vector<SharedProgram> programs_;
  std::vector<Range> ranges_;
  std::vector<StepInfo> steps_;
  std::vector<BlockInfo> blocks_;
  std::unordered_map<std::string, size_t> shared_blocks_;
  /// The name of each input and output, by that of its tensor in the stages.
  std::unordered_map<std::string, std::string> bindings_;
  size_t arena_bytes_ = 0;
};

}  // namespace ingot
