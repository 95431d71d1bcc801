#pragma once

#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace ingot {

/// Free sizes are tried at their defaults, then with a larger batch, then with the others larger.
inline constexpr size_t kShapeTrials = 3;
Shape trial_shape(const GraphInput& input, size_t trial);
/// Makes free those sizes of `shape` that are different in another trial.
void free_what_differs(Shape& shape, const Shape& other);

/// The type and shape of every tensor, for inputs that may have free sizes. A size is `kFree` if it changes with those
/// or with the data. Shape rules know only concrete sizes, so this tries a few and compares.
/// If the sizes that are fixed already break a shape rule, that error is thrown.
std::unordered_map<std::string, TensorType> infer_free_shapes(const Graph& graph,
                                                              const std::vector<GraphInput>& inputs);

}  // namespace ingot
