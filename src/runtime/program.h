#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "device/backend.h"
#include "device/weight_cache.h"
#include "ingot/context.h"
#include "schedule/schedule.h"
#include "tune/tuner.h"

namespace ingot {

/// A step list made ready to run. It never changes, and contexts share it.
struct Program {
  /// One tactic: a kernel, or else an Opaque step.
  struct Task {
    StepInfo info;
    std::unique_ptr<Kernel> kernel;
    std::optional<Step> opaque;
    /// For the plan.
    std::string source;
  };

  /// Throws if the verifier finds a hazard in the schedule.
  Program(const StepList& step_list, ChosenTactics chosen, Backend& backend, WeightCache& weights);

  /// Fills in `addresses` for a run. `inputs` and `outputs` are in the graph's order.
  void locate(Addresses& addresses, void* arena, std::span<void* const> inputs,
              std::span<void* const> outputs) const;

  std::vector<Task> tasks;
  std::vector<Storage> storage;
  std::vector<TensorType> output_types;
  std::vector<IndexCheck> index_checks;
  /// The positions of the float32 inputs that every reader first rounds to float16.
  std::set<size_t> rounded_inputs;
  Schedule schedule;
  /// The constants that kernels read as operands, on the device.
  std::map<StorageId, Memory> constants;
};

}  // namespace ingot
