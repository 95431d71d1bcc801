#pragma once

#include <span>
#include <string>

#include "ingot/context.h"
#include "steps/step.h"

namespace ingot {

/// The steps of one tactic, for people.
StepInfo describe(std::span<const Step> steps);

/// All that decides which tactic is fastest, bar the first size of the tensors, which is usually
/// the batch.
std::string signature(const Step& step);

}  // namespace ingot
