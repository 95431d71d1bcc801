#pragma once

#include <vector>

#include "device/backend.h"

namespace ingot {

/// Which tactics must wait for which. Those that need not may run side by side.
struct Ordering {
  /// For each tactic, the earlier ones that it waits for, without those that they imply.
  Predecessors predecessors;
  /// For each tactic, the last one that may start before it has finished; itself if none does.
  std::vector<size_t> overlapped_until;
};

/// With `side_by_side` false, each tactic waits for the one before.
Ordering order_tactics(const StepList& step_list, const std::vector<Tactic>& tactics, bool side_by_side);

}  // namespace ingot
