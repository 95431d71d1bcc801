#pragma once

#include <vector>

#include "ops/evaluate.h"
#include "stages/stages.h"

namespace ingot {

/// A Straight stage whose program can be made before the run.
struct KnownStage {
  const Stage* stage = nullptr;
  /// With values where those decide a shape.
  std::vector<Operand> inputs;
  /// A run may never enter a body, so one that these shapes do not suit is no error.
  bool is_in_body = false;
};

/// The stages whose shapes follow from the model's `inputs`, which may still have free sizes. A
/// loop's body is taken as in its first iteration.
std::vector<KnownStage> known_stages(const StagedGraph& graph,
                                     const std::vector<GraphInput>& inputs);

}  // namespace ingot
