#pragma once

#include <vector>

#include "device/backend.h"
#include "tune/general_kernels.h"
#include "tune/tuning_records.h"

namespace ingot {

struct TunerSettings {
  /// If false, a step that has no record takes the choice of the nearest batch size, or else the
  /// backend's guess.
  bool time_tactics = true;
  size_t workspace_limit = 0;
  ProgressCallback progress;
  /// If given, tactics that would have to be compiled give way to these.
  const GeneralKernels* general_kernels = nullptr;
};

/// Tactics that cover a list's steps once each, in order, and a kernel for each. That of an Opaque
/// step is null.
struct ChosenTactics {
  std::vector<Tactic> tactics;
  std::vector<std::unique_ptr<Kernel>> kernels;
};

/// A tactic that the device refuses gives way to the next best.
ChosenTactics choose_tactics(const StepList& step_list, Backend& backend, TuningRecords& records,
                             const TunerSettings& settings);

/// Compiles what the tactics need.
void compile_tactics(const std::vector<const Tactic*>& tactics, Backend& backend,
                     const ProgressCallback& progress);

}  // namespace ingot
