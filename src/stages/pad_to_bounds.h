#pragma once

#include <vector>

#include "graph/graph.h"

namespace ingot {

/// An output that has the shape of its bound. Its elements lie densely at its start, as those of a
/// tensor whose size along `axis` is the count.
struct BoundedOutput {
  size_t output = 0;
  size_t axis = 0;
  /// The position of the count, one int64, among the outputs.
  size_t count = 0;
};

struct PaddedGraph {
  /// Its outputs stand for the original's, in order, and are followed by the counts.
  Graph graph;
  std::vector<BoundedOutput> bounded_outputs;
};

// Above these, running at the bound is likely to cost more than waiting for the count, and making a
// program for each. A CPU has no wait, and compiles nothing.
constexpr size_t kMostPaddedBytesOnGpu = size_t{64} << 20;
constexpr size_t kMostPaddedBytesOnCpu = size_t{2} << 20;

/// Has selections (see `selections.h`) give all that they could select, and the nodes after them
/// run on that, so that a count decides no shape. A node that has no rule for that, or whose result
/// would exceed `most_bytes` at the `usual` input shapes, gets exact inputs.
PaddedGraph pad_to_bounds(const Graph& graph, const Shapes& usual, size_t most_bytes);

}  // namespace ingot
