#pragma once

#include <map>
#include <vector>

#include "device/backend.h"

namespace ingot {

/// Tactics that cover a list's steps once each, in order.
using Cover = std::vector<const Tactic*>;

/// Times whole programs against each other on made-up data. Among its neighbours a kernel shares
/// the device and its caches, so the tactic that wins alone is not always the best.
class ProgramTimer {
 public:
  /// Every tactic that it is given must be compiled, and outlive it.
  ProgramTimer(const StepList& step_list, Backend& backend, const Cover& first);

  /// Whether `cover` is clearly faster than the best so far, whose place it then takes.
  bool improves_with(const Cover& cover);

 private:
  struct Contender {
    Cover cover;
    Memory arena;
    Stopwatch stopwatch;
  };

  Contender prepare(const Cover& cover);

  const StepList& step_list_;
  Backend& backend_;
  std::shared_ptr<void> stream_;
  std::map<const Tactic*, std::unique_ptr<Kernel>> kernels_;
  /// Of the inputs, outputs and constants.
  Addresses fixed_;
  std::vector<Memory> fixed_memory_;
  Memory arena_;
  size_t arena_bytes_ = 0;
  Contender best_;
};

}  // namespace ingot
