#pragma once

#include <span>
#include <vector>

#include "device/backend.h"

namespace ingot {

/// Which tactics must wait for which. Those that need not may run side by side.
struct Ordering {
  /// As in `Schedule`.
  Predecessors waits;
  /// For each tactic, the last one that may start before it has finished; itself if none does.
  std::vector<size_t> overlapped_until;
};

/// Takes time in proportion to the number of tactics.
Ordering order_tactics(const StepList& step_list, std::span<const Tactic> tactics,
                       bool side_by_side);

}  // namespace ingot
