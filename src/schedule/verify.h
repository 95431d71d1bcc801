#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/backend.h"
#include "schedule/schedule.h"

namespace ingot {

/// A way in which a program could give a wrong answer.
struct Hazard {
  enum class Kind {
    bad_wait,       ///< a tactic waits for itself, or for a later one
    race,           ///< two tactics touch one byte, one of them writing, and neither waits
    overwritten,    ///< two blocks share bytes while both are needed
    unwritten,      ///< a block is read before anything writes it
    read_only,      ///< an input or a constant is written
    out_of_bounds,  ///< a view leaves its block, or a block the arena
  };

  Kind kind = Kind::race;
  /// Positions among the tactics. They are equal if one tactic alone is at fault.
  size_t earlier = 0;
  size_t later = 0;
};

std::string to_string(const Hazard& hazard);

/// Finds all that is wrong with running `tactics` under the schedule. It works
/// from the steps' views alone, and shares no code or assumption with what made the schedule.
///
/// A wait means that the earlier tactic has finished, with all its launches, before the later one
/// touches a block or the workspace. A kernel whose launch overlaps its predecessors must give that
/// meaning itself, by waiting inside; tests/backend/cuda/overlap_test.cpp checks it in their code.
///
/// The time grows with the number of pairs of tactics that may run at once.
std::vector<Hazard> verify(const StepList& step_list, std::span<const Tactic> tactics,
                           const Schedule& schedule);

}  // namespace ingot
