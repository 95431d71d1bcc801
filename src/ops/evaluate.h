#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

// What the rest of the library asks of operators. Errors come behind the node's title.
namespace ingot {

/// What is known of a tensor before the run. No size is free.
struct Operand : TensorType {
  /// Its elements, if they are known.
  Tensor value;
};

/// Whether `op` is built in or a registered custom layer.
bool is_known_operator(const std::string& op);

/// Throws one error that lists every unknown operator in the graph and its bodies, with node names.
void check_operators(const Graph& graph);

/// The positions of the inputs whose values, not just shapes, `infer_outputs` needs (Reshape's
/// second, say). Positions that the node leaves out are not listed.
std::vector<size_t> shape_deciding_inputs(const Node& node);

/// Whether only running the node tells its outputs' shapes: NonZero, NonMaxSuppression, If, Loop
/// and the like.
bool has_data_dependent_shape(const Node& node);

/// Whether the node may be evaluated ahead of the run once its inputs are known: not random, not a
/// custom layer.
bool is_foldable(const Node& node);

/// Checks the node against its inputs, and gives an entry for each of `node.outputs`. `inputs` has
/// an entry for each of `node.inputs`. An output has a value only where that follows from shapes
/// alone, as Shape's and Size's do, or from types, as that of a constant's CastLike does.
std::vector<Operand> infer_outputs(const Node& node, std::span<const Operand> inputs);

/// Runs the reference kernel. `inputs` has an entry for each of `node.inputs` (no tensor for one
/// left out), and `outer` the tensors that the node's bodies capture. Outputs may share their
/// elements with inputs.
std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor> inputs,
                             const Tensors& outer = {});

/// Runs a whole graph on reference kernels, and gives its outputs in order.
std::vector<Tensor> evaluate(const Graph& graph, const Tensors& inputs);

}  // namespace ingot
