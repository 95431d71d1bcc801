#pragma once

#include <set>

#include "runtime/runner.h"

namespace ingot {

/// One execution's runners for the programs that it used last, and the arena that they share.
class Runners {
 public:
  explicit Runners(Executable& executable);

  /// Null unless the stage has run on such inputs of late.
  std::shared_ptr<Runner> find(const Stage& stage, const std::vector<Operand>& inputs);
  /// The same, or else a new one, for which the stage's least recently used may be dropped.
  std::shared_ptr<Runner> get(const Stage& stage, const std::vector<Operand>& inputs);

  /// Null goes back to an arena of our own.
  void set_arena(void* address, size_t bytes);
  /// It serves until the next call.
  void* arena_for(const Program& program);

  /// A caller's graph replays the addresses and kernels that it recorded, and owns none of them. So
  /// this keeps the runner, and the arena as it is now, for good.
  void keep_for_capture(std::shared_ptr<Runner> runner);

  /// Throws, once, if a kernel that has run met an index out of range.
  void report_bad_indices();
  /// The same, once the stream's work is done.
  void synchronize(StreamHandle stream);

 private:
  Executable& executable_;

  Memory own_arena_;
  size_t own_arena_bytes_ = 0;
  void* callers_arena_ = nullptr;
  size_t callers_arena_bytes_ = 0;
  std::set<Memory> captured_arenas_;

  // After the arenas, as a runner waits for its queued runs before it goes.
  std::set<std::shared_ptr<Runner>> captured_runners_;
  std::vector<RecentlyUsed<std::shared_ptr<Runner>>> by_stage_;
  /// Those whose kernels check indices, the oldest first.
  std::vector<std::weak_ptr<Runner>> checking_;
};

}  // namespace ingot
