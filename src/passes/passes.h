#pragma once

#include "graph/graph.h"

// The passes that `simplify` runs. Each takes time linear in the graph's size, and needs no shapes.
// Most just steer readers past the nodes that they make needless, and leave those to
// `remove_unused`; so a tensor that is an output, or that something else reads, stays as it was. A
// malformed node is left for shape inference to report.
namespace ingot {

/// Identity, and Dropout outside training.
void bypass_identities(Graph& graph);

/// Takes away optional outputs that nothing reads, such as MaxPool's indices, as only reference
/// kernels make them.
void drop_unread_outputs(Graph& graph);

/// Evaluates the nodes whose inputs are all constant, unless that would make the graph much larger.
void fold_constants(Graph& graph);

/// Has the nodes that work on bfloat16, float8 and the like work on float32 or bytes. Only a Cast
/// or a QuantizeLinear still rounds, and only inputs, outputs and bodies still have those types.
void widen_narrow_types(Graph& graph);

/// Folds BatchNormalization, and arithmetic with a value for each channel, into the Conv,
/// ConvTranspose or Gemm before.
void fold_scales(Graph& graph);

/// Folds a Pad with zeros into the Conv after it, in a quantised model too.
void fold_padding(Graph& graph);

/// Moves a QuantizeLinear above the Concat that only it reads, so that the parts are made in 8
/// bits, in their places.
void hoist_quantization(Graph& graph);

/// A layer norm or an RMS norm that is spelt out, along any axes, becomes Standardize.
void recognise_norms(Graph& graph);

/// Attention that fills its masked scores with a large negative number adds a mask to them instead,
/// which is the form that fuses.
void add_attention_masks(Graph& graph);

/// GELU spelt out with Erf or Tanh, its factors in any order, becomes Gelu.
void recognise_gelu(Graph& graph);

}  // namespace ingot
