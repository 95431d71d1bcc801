#pragma once

#include <optional>

#include "lower/rules/rules.h"

// What the rules for convolutions and pooling share. Their tensors are N x C and one to three
// spatial axes, and all become steps on images.
namespace ingot {

/// A convolution with known weights, which are dense and in ONNX's order.
struct ConvolutionLayer {
  Window window;
  int64_t groups = 1;
  Tensor weights;
  /// Float32.
  Tensor bias;
};

/// The builder's Conv or ConvTranspose, if its weights are known. A bias that is not is left out.
std::optional<ConvolutionLayer> convolution_layer_of(const StepBuilder& builder);
/// Adds the node's bias, if it has one that is no part of such a layer.
View emit_computed_bias(StepBuilder& builder, const View& y);
/// `x` with the zeros that the window meets: around it, and between pixels that are `spacing`
/// apart.
View emit_padding(StepBuilder& builder, const View& x, const Window& window, const Shape& spacing);

/// A 1-D signal is an image of one row, and a volume's planes lie one below the other.
Shape as_image(const Shape& shape);
/// The last two axes of the window, or its only one along a row.
Window2d window_2d(const Window& window);
/// Of dense weights with at most two spatial axes.
Filter filter_of(const Tensor& weights);
View allocate_channels_last(StepBuilder& builder, DataType type, const Shape& shape);
/// The node's, unless the weights are beyond its range.
Arithmetic arithmetic_for(const StepBuilder& builder, const Convolution& convolution);

/// The output's spatial sizes are the window's.
View emit_layer(StepBuilder& builder, const ConvolutionLayer& layer, const View& x);
bool has_few_outputs(const Convolution& convolution, const View& x);
/// For such a convolution, on images.
View emit_by_columns(StepBuilder& builder, Convolution convolution, const View& x,
                     const Shape& shape);
bool suits_doubled_input(const ConvolutionLayer& layer);
/// For such a layer, whose input is `small` with each pixel repeated along both axes.
View emit_on_doubled_input(StepBuilder& builder, const ConvolutionLayer& layer, const View& small);
View emit_volume_convolution(StepBuilder& builder, const ConvolutionLayer& layer, const View& x);

View emit_image_pooling(StepBuilder& builder, const Pooling& pooling, const View& x,
                        const Shape& output_shape);
View emit_volume_pooling(StepBuilder& builder, Pooling::Kind kind, const Window& window,
                         const View& x);

bool lower_conv_transpose(StepBuilder& builder);
/// A Conv or a ConvTranspose that is no `ConvolutionLayer`.
bool lower_with_computed_weights(StepBuilder& builder);

}  // namespace ingot
