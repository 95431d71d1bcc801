#pragma once

#include "core/narrow_types.h"
#include "ops/operator.h"

namespace ingot::ops {

/// How a node that casts or quantises rounds to a narrow type.
Rounding rounding_of(const Node& node);

/// The elements of a Shape node's output.
Sizes selected_sizes(const ShapeCall& call);

}  // namespace ingot::ops
