#pragma once

#include "stages/padding.h"

namespace ingot {

/// For the nodes that read a count, or change one: Shape, a Slice or a Gather along a padded axis,
/// a Reshape to a size that is a count, and the like. Writes nodes that stand for this one at the
/// bound, or gives false.
bool write_by_count(Padding& padding, const Node& node);

}  // namespace ingot
