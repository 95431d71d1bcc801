#pragma once

#include <span>
#include <vector>

#include "device/backend.h"

namespace ingot {

/// When a program's tactics may run, and where their results lie in a context's arena.
struct Schedule {
  static constexpr size_t kNowhere = SIZE_MAX;

  /// For each tactic, the earlier ones that it waits for, without those that they imply.
  Predecessors waits;
  /// By StorageId. `kNowhere` for what is not an activation, or lives inside one kernel.
  std::vector<size_t> offsets;
  /// The offset of the workspace, which tactics use in turn.
  size_t workspace = 0;
  size_t arena_bytes = 0;

  /// Sets the addresses of what lies in the arena, and leaves the others.
  void locate(Addresses& addresses, void* arena) const;
};

/// `tactics` cover the steps once each, in order. With `side_by_side` false, each waits for the one
/// before.
Schedule make_schedule(const StepList& step_list, std::span<const Tactic> tactics,
                       bool side_by_side);

}  // namespace ingot
