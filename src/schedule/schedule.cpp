#include "schedule/schedule.h"

#include "schedule/ordering.h"
#include "schedule/placement.h"

namespace ingot {

void Schedule::locate(Addresses& addresses, void* arena) const {
  char* const base = static_cast<char*>(arena);
  addresses.workspace = base + workspace;
  for (size_t id = 0; id < offsets.size(); ++id)
    if (offsets[id] != kNowhere) addresses.storage[id] = base + offsets[id];
}

Schedule make_schedule(const StepList& step_list, std::span<const Tactic> tactics,
                       bool side_by_side) {
  return place_memory(step_list, tactics, order_tactics(step_list, tactics, side_by_side));
}

}  // namespace ingot
