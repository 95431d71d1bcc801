#pragma once

#include <string>

#include "graph/graph.h"

namespace ingot::test {

/// A small graph that depends on the seed alone, made of what passes and fusion rewrite. Its real
/// tensors are finite, not large, and continuous in its inputs, so rounding stays small. Inputs
/// have a `default_shape` that it runs at.
Graph random_graph(unsigned seed);

/// Values for the graph's inputs, with each free size `growth` larger than its default.
Tensors random_inputs(const Graph& graph, int64_t growth);

/// Relative by norm. The graphs' values are about 1, so an output that cancels to less is measured
/// against that.
double error_of(const Tensor& got, const Tensor& expected);

/// A line for each input and node.
std::string listing(const Graph& graph);

}  // namespace ingot::test
