#pragma once

#include <span>

#include "schedule/ordering.h"
#include "schedule/schedule.h"

namespace ingot {

/// Adds memory places to an ordering. Memory is used again only by tactics that wait for all who
/// touched it. A backend that starts a kernel early must therefore hold back its writes, too, until
/// its predecessors have finished.
Schedule place_memory(const StepList& step_list, std::span<const Tactic> tactics,
                      Ordering ordering);

}  // namespace ingot
