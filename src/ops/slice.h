#pragma once

#include "ops/operator.h"

namespace ingot::ops {

Types slice_types(const ShapeCall& call);
Results slice(const Call& call);

}  // namespace ingot::ops
