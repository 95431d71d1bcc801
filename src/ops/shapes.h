#pragma once

#include "ops/operator.h"

namespace ingot::ops {

/// The elements of a Shape node's output.
Sizes selected_sizes(const ShapeCall& call);

}  // namespace ingot::ops
