#include "core/limits.h"

#include "core/error.h"

namespace ingot {

void check_rank(size_t axes) {
  if (axes > kMostAxes) fail("a tensor has {} axes, but the limit is {}", axes, kMostAxes);
}

void check_node_count(size_t nodes) {
  if (nodes > kMostNodes) fail("the model has more than {} nodes, which is the limit", kMostNodes);
}

void check_nesting(size_t depth) {
  if (depth > kDeepestNesting)
    fail("the model is nested more than {} deep, which is the limit", kDeepestNesting);
}

}  // namespace ingot
