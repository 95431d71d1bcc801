#pragma once

#include <optional>
#include <string>

#include "ingot/engine.h"

namespace ingot::triton {

/// A free first size need not be a batch: it may be a sequence, or the model may scale by a maximum
/// over all rows. Joining requests would then change their answers, so this tries two rows of
/// made-up data. Gives the reason not to join them, if it finds one.
///
/// `shapes` may give sizes that the model leaves free.
std::optional<std::string> obstacle_to_batching(const Engine& engine, const Shapes& shapes);

}  // namespace ingot::triton
