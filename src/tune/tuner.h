#pragma once

#include <vector>

#include "device/backend.h"
#include "tune/tuning_records.h"

namespace ingot {

struct TunerSettings {
  /// If false, a step that has no record takes the choice of the nearest batch size, or else the backend's guess.
  bool time_tactics = true;
  size_t workspace_limit = 0;
  std::function<void(const Progress&)> progress;
};

/// Tactics that cover the step list's steps once each, in order. An Opaque step gets one without `make`.
std::vector<Tactic> choose_tactics(const StepList& step_list, Backend& backend, TuningRecords& records,
                                   const TunerSettings& settings);

/// Compiles what the tactics need.
void compile_tactics(const std::vector<const Tactic*>& tactics, Backend& backend,
                     const std::function<void(const Progress&)>& progress);

}  // namespace ingot
