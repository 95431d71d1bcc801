#include "ops/loop_limits.h"

#include <algorithm>
#include <unordered_set>

#include "core/limits.h"
#include "ops/evaluate.h"

namespace ingot::ops {
namespace {

bool has_steady_condition(const Graph& body) {
  // The condition that a body is given is always true.
  std::unordered_set<std::string> changing;
  for (size_t i = 0; i < body.inputs.size(); ++i)
    if (i != 1) changing.insert(body.inputs[i].name);
  auto changes = [&](const std::string& name) { return changing.contains(name); };
  for (const Node& node : body.nodes) {
    const bool is_steady = is_foldable(node) && std::ranges::none_of(tensors_read(node), changes);
    if (!is_steady) changing.insert(node.outputs.begin(), node.outputs.end());
  }
  return !changes(body.outputs.front());
}

}  // namespace

LoopLimits::LoopLimits(const Graph& body, int64_t trip_count)
    : trip_count_(trip_count), has_steady_condition_(has_steady_condition(body)) {}

void LoopLimits::admit(int64_t iteration) const {
  if (trip_count_ <= kMostTripCount) return;
  if (settles_at(iteration))
    fail("it is unbounded: its condition never changes, and it has no trip count of at most {}",
         kMostTripCount);
  if (iteration == kMostUncountedIterations)
    fail(
        "it is unbounded: its condition still holds after {} iterations. To allow more, give it a "
        "trip count of at most {}",
        kMostUncountedIterations, kMostTripCount);
}

size_t LoopLimits::bytes_of_stack(const TensorType& item) const {
  const int64_t elements = element_count(item.shape);
  if (elements > kMostElements / trip_count_)
    fail("it stacks {} tensors of {}, which is beyond any memory", trip_count_,
         to_string(item.shape));
  return trip_count_ * elements * size_of(item.type);
}

}  // namespace ingot::ops
