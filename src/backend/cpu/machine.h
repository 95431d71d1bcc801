#pragma once

#include <memory>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/partition.h"
#include "core/thread_pool.h"
#include "device/weight_cache.h"

namespace ingot::cpu {

/// What the kernels of one engine share.
struct Machine {
  Machine(const Routines& routines, int threads) : routines(routines), pool(threads) {}

  /// The filter as `pack` writes it into `floats` of new memory, or as it was packed before under
  /// `layout`.
  std::shared_ptr<const float> packed(const Filter& filter, const std::string& layout,
                                      int64_t floats, const std::function<void(float*)>& pack);

  const Routines& routines;
  ThreadPool pool;
  WeightCache weights;
};

using SharedMachine = std::shared_ptr<Machine>;

/// Uninitialised and aligned to 64. Large blocks get huge pages where the system has them, and go
/// back to it when freed.
Memory allocate_pages(size_t bytes);

/// A tactic whose kernel is a `K` made from the machine, the step and `settings`.
template <class K, class... Settings>
Tactic tactic_of(std::string name, const SharedMachine& machine, const Step& step,
                 Settings... settings) {
  return {.name = std::move(name),
          .make = [=, &step] { return std::make_unique<K>(machine, step, settings...); }};
}

}  // namespace ingot::cpu
