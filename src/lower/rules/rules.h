#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "lower/step_builder.h"

namespace ingot {

/// Turns the builder's node into views and steps. If it gives false, the node runs by its reference
/// kernel. The node has passed its shape rule, and its tensors are not empty, bar a Concat's.
using Rule = std::function<bool(StepBuilder&)>;
using Rules = std::map<std::string, Rule, std::less<>>;

void add_attention_rules(Rules& rules);
void add_convolution_rules(Rules& rules);
void add_detection_rules(Rules& rules);
void add_einsum_rules(Rules& rules);
void add_elementwise_rules(Rules& rules);
void add_image_rules(Rules& rules);
void add_indexing_rules(Rules& rules);
void add_integer_product_rules(Rules& rules);
void add_mask_rules(Rules& rules);
void add_matrix_rules(Rules& rules);
void add_movement_rules(Rules& rules);
void add_quantization_rules(Rules& rules);
void add_recurrence_rules(Rules& rules);
void add_reduction_rules(Rules& rules);
void add_rotary_rules(Rules& rules);
void add_rounding_rules(Rules& rules);
void add_sampling_rules(Rules& rules);
void add_scatter_rules(Rules& rules);
// These three also extend rules of the families above.
void add_integer_division_rules(Rules& rules);
void add_selection_rules(Rules& rules);
void add_unpooling_rules(Rules& rules);
void add_signal_rules(Rules& rules);
void add_statistics_rules(Rules& rules);
void add_trigonometric_rules(Rules& rules);

/// Versions of some of `rules` that work on a quantised first input as it is. They are tried first.
Rules integer_rules(const Rules& rules);

/// Emits a convolution of `input` to `output_shape`, choosing its arithmetic and copying the input
/// if need be.
View emit_convolution(StepBuilder& builder, Convolution convolution, const View& input,
                      const Shape& output_shape);

/// The same on integers, with a real result of `type`. The filter's strides are those of `weights`.
View emit_integer_convolution(StepBuilder& builder, Convolution convolution, const Quantized& input,
                              const QuantizedWeights& weights, const Shape& output_shape,
                              DataType type);
/// The same for the float8 behind the node's input and weights.
View emit_float8_convolution(StepBuilder& builder, Convolution convolution,
                             const Shape& output_shape, const View& input);
/// The Cast to float32 of what MatMulInteger or ConvInteger gave, which needs no step.
bool lower_cast_of_sums(StepBuilder& builder);

/// x [..., K] times known weights, [K, N] or else transposed, as a 1x1 convolution. The bias may be
/// absent. Gives [batch, rows, N].
View emit_dense_layer(StepBuilder& builder, const View& x, const Tensor& weights, bool transposed,
                      const Tensor& bias);
/// Whether `x` is the softmax along `axis` that was just emitted, and has a weight for each class.
bool weighs_a_softmax(StepBuilder& builder, const View& x, size_t axis, const Tensor& weights);
/// If so, this gives the weighted sums, with size 1 along the axis. The bias may be absent.
View emit_expectation(StepBuilder& builder, const View& x, size_t axis, const Tensor& weights,
                      const Tensor& bias);
/// Whether float16 holds these weights: the largest neither overflows nor loses bits.
bool suits_float16(const Tensor& weights, DerivedConstants& derived);
/// An input in a type that activations have.
View product_factor(StepBuilder& builder, size_t index);
/// a [..., M, K] times b [..., K, N], with the leading sizes broadcast.
View emit_product(StepBuilder& builder, const View& a, const View& b);

/// Whether no input is empty, not even a known one.
inline bool has_only_filled_inputs(const StepBuilder& builder) {
  return std::ranges::all_of(builder.inputs(),
                             [](const Operand& input) { return element_count(input.shape) > 0; });
}

/// Whether the node's first input is float32 or float16, as anchors need.
inline bool is_real(const StepBuilder& builder) {
  return computed_as(builder.inputs()[0].type) == DataType::float32;
}

}  // namespace ingot
