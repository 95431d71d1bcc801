#pragma once

#include <vector>

#include "lower/backend.h"

namespace ingot {

/// Where the activations and the tactics' workspace lie in a context's arena.
struct Placement {
  static constexpr size_t kNowhere = SIZE_MAX;

  /// By StorageId. `kNowhere` for what is not an activation, or lives inside one kernel.
  std::vector<size_t> storage;
  size_t workspace = 0;
  size_t bytes = 0;
};

/// Memory is used again once the last kernel that touches it is behind. A backend that overlaps kernels must therefore
/// hold back a kernel's writes until all earlier ones have finished.
Placement place_memory(const Schedule& schedule, const std::vector<Tactic>& tactics);

}  // namespace ingot
