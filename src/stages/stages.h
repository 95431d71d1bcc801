#pragma once

#include <vector>

#include "graph/graph.h"

namespace ingot {

/// A part of a graph in which every shape follows from the part's inputs, or else one node where
/// none does.
struct Stage {
  Graph graph;
  /// For each input, whether its value decides a shape, and so belongs to the key of a program.
  std::vector<bool> by_value;
  /// Whether it is such a node (NonZero, Loop and the like), which runs by its reference kernel.
  bool is_data_dependent = false;
};

/// Most graphs are a single stage, which then has the graph's own inputs and outputs.
std::vector<Stage> split_into_stages(const Graph& graph);

}  // namespace ingot
