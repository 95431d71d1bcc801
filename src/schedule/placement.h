#pragma once

#include <vector>

#include "schedule/ordering.h"

namespace ingot {

/// Where the activations and the tactics' workspace lie in a context's arena.
struct Placement {
  static constexpr size_t kNowhere = SIZE_MAX;

  /// By StorageId. `kNowhere` for what is not an activation, or lives inside one kernel.
  std::vector<size_t> storage;
  size_t workspace = 0;
  size_t bytes = 0;

  /// Sets the addresses of what lies in the arena, and leaves the others.
  void locate(Addresses& addresses, void* arena) const;
};

/// Memory is used again only by tactics that wait for all who touched it. A backend that starts a kernel early must
/// therefore hold back its writes, too, until its predecessors have finished.
Placement place_memory(const StepList& step_list, const std::vector<Tactic>& tactics, const Ordering& ordering);

}  // namespace ingot
