#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ingot/int8.h"

// Which tensors of a floating-point graph go to 8 bits, and on which grids.
namespace ingot::quantize {

using Names = std::set<std::string>;

/// The nodes that can run in int8: convolutions and matrix products with constant float32 weights.
std::vector<const Node*> weighted_layers(const Graph& graph);

/// The axis of such a layer's weights that its output channels lie along.
size_t output_channel_axis(const Node& layer);

/// The tensors that cannot be negative, whatever the inputs are.
Names non_negative_tensors(const Graph& graph);

/// The tensors that are quantised for `layers` to run in int8, in groups that share a grid.
std::vector<Names> grid_groups(const Graph& graph, const std::vector<const Node*>& layers);

/// How a tensor that may be negative is stored. The two give the same numbers.
enum class SignedForm { int8, uint8_around_128 };

/// The graph with QuantizeLinear and DequantizeLinear around all its weighted layers but
/// `float_layers`. The inputs of those layers must have ranges. Tensors keep their names, and their
/// values from before they are quantised.
Graph with_quantization(Graph graph, const Ranges& ranges, const Names& float_layers,
                        SignedForm form);

}  // namespace ingot::quantize
