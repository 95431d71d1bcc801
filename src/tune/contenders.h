#pragma once

#include <vector>

#include "device/backend.h"

namespace ingot {

/// The tactics that are to be timed for some steps that are alike, the best guess first.
struct Contest {
  std::vector<const Tactic*> tactics;
  size_t steps = 1;
};

/// Drops the tactics that promise least for their time in the compiler, until the rest take no more
/// than `seconds` there. The best guess for each number of covered steps always stays.
void fit_to_compile_budget(std::vector<Contest>& contests, double seconds);

}  // namespace ingot
