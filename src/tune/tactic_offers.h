#pragma once

#include <map>
#include <span>

#include "ingot/tactic_chooser.h"
#include "tune/kernel_timer.h"
#include "tune/step_tactics.h"

namespace ingot {

/// That of the calling thread, or null.
const TacticChooser* current_tactic_chooser();

/// Puts the tactics of a list's steps before a chooser.
class TacticOffers {
 public:
  TacticOffers(const StepList& step_list, std::span<const StepTactics> steps, Backend& backend,
               const TacticChooser& chooser);

  /// The chooser's pick for a step that the tuner would run with `favourite`.
  const Tactic& ask(size_t index, const Tactic& favourite);

 private:
  TacticChoice describe_step(size_t index) const;

  const StepList& step_list_;
  std::span<const StepTactics> steps_;
  Backend& backend_;
  const TacticChooser& chooser_;
  KernelTimer timer_;
  /// The milliseconds of the picks so far.
  std::map<StepTactics::Identity, double> settled_;
};

}  // namespace ingot
