// The kinds of layers. Each is a view of one set of settings.
#pragma once

#include "NvInferTensor.h"

namespace nvinfer1 {

namespace detail {

class WindowLayer : public ILayer {
 public:
  INGOT_DIMS_SETTING(Stride, stride)
  INGOT_SETTING(Dims, PrePadding, pre_padding)
  INGOT_SETTING(Dims, PostPadding, post_padding)
  INGOT_SETTING(PaddingMode, PaddingMode, padding_mode)
  void setPaddingNd(Dims padding) noexcept {
    edit().pre_padding = padding, edit().post_padding = padding;
  }
  Dims getPaddingNd() const noexcept { return settings().pre_padding; }
  void setPadding(DimsHW padding) noexcept { setPaddingNd(padding); }
  DimsHW getPadding() const noexcept { return DimsHW(getPaddingNd().d[0], getPaddingNd().d[1]); }
};

class FilterLayer : public WindowLayer {
 public:
  INGOT_DIMS_SETTING(KernelSize, size)
  INGOT_DIMS_SETTING(Dilation, dilation)
  INGOT_SETTING(detail::Extent, NbOutputMaps, count)
  INGOT_SETTING(detail::Extent, NbGroups, groups)
  INGOT_SETTING(Weights, KernelWeights, weights)
  INGOT_SETTING(Weights, BiasWeights, shift)
};

class IndexingLayer : public ILayer {
 public:
  bool setIndicesType(DataType type) noexcept {
    const bool is_index = type == DataType::kINT32 || type == DataType::kINT64;
    if (is_index) edit().type = type;
    return is_index;
  }
  DataType getIndicesType() const noexcept { return settings().type; }
};

}  // namespace detail

class IConvolutionLayer : public detail::FilterLayer {};
class IDeconvolutionLayer : public detail::FilterLayer {};
class IIdentityLayer : public ILayer {};
class IShapeLayer : public ILayer {};
class ISelectLayer : public ILayer {};
class IParametricReLULayer : public ILayer {};

class IPoolingLayer : public detail::WindowLayer {
 public:
  INGOT_DIMS_SETTING(WindowSize, size)
  INGOT_SETTING(PoolingType, PoolingType, operation)
  INGOT_SETTING(float, BlendFactor, alpha)
  INGOT_SETTING(bool, AverageCountExcludesPadding, excludes_padding)
};

class IFullyConnectedLayer : public ILayer {
 public:
  INGOT_SETTING(int32_t, NbOutputChannels, count)
  INGOT_SETTING(Weights, KernelWeights, weights)
  INGOT_SETTING(Weights, BiasWeights, shift)
};

class IActivationLayer : public ILayer {
 public:
  INGOT_SETTING(ActivationType, ActivationType, operation)
  INGOT_SETTING(float, Alpha, alpha)
  INGOT_SETTING(float, Beta, beta)
};

class ILRNLayer : public ILayer {
 public:
  INGOT_SETTING(detail::Extent, WindowSize, count)
  INGOT_SETTING(float, Alpha, alpha)
  INGOT_SETTING(float, Beta, beta)
  INGOT_SETTING(float, K, bias)
};

class IScaleLayer : public ILayer {
 public:
  INGOT_SETTING(ScaleMode, Mode, operation)
  INGOT_SETTING(Weights, Shift, shift)
  INGOT_SETTING(Weights, Scale, weights)
  INGOT_SETTING(Weights, Power, power)
  INGOT_SETTING(int32_t, ChannelAxis, axis)
};

class ISoftMaxLayer : public ILayer {
 public:
  INGOT_SETTING(uint32_t, Axes, axes)
};

class IConcatenationLayer : public ILayer {
 public:
  INGOT_SETTING(int32_t, Axis, axis)
};

class IElementWiseLayer : public ILayer {
 public:
  INGOT_SETTING(ElementWiseOperation, Operation, operation)
};

class IUnaryLayer : public ILayer {
 public:
  INGOT_SETTING(UnaryOperation, Operation, operation)
};

class IPaddingLayer : public ILayer {
 public:
  INGOT_DIMS_SETTING(PrePadding, pre_padding)
  INGOT_DIMS_SETTING(PostPadding, post_padding)
};

/// A second input gives the dimensions to reshape to.
class IShuffleLayer : public ILayer {
 public:
  INGOT_SETTING(Permutation, FirstTranspose, first_transpose)
  INGOT_SETTING(Permutation, SecondTranspose, second_transpose)
  INGOT_SETTING(bool, ZeroIsPlaceholder, zero_is_placeholder)
  void setReshapeDimensions(Dims dims) noexcept { edit().size = dims, edit().reshapes = true; }
  Dims getReshapeDimensions() const noexcept {
    return settings().reshapes ? settings().size : Dims{-1, {}};
  }
};

/// Inputs 1 to 3 give the start, size and stride instead, 4 what `kFILL` fills with, and 5 the
/// axes.
class ISliceLayer : public ILayer {
 public:
  INGOT_SETTING(Dims, Start, start)
  INGOT_SETTING(Dims, Size, size)
  INGOT_SETTING(Dims, Stride, stride)
  INGOT_SETTING(SampleMode, Mode, operation)
  INGOT_SETTING(Dims, Axes, listed_axes)
};

class IReduceLayer : public ILayer {
 public:
  INGOT_SETTING(ReduceOperation, Operation, operation)
  INGOT_SETTING(uint32_t, ReduceAxes, axes)
  INGOT_SETTING(bool, KeepDimensions, keeps_dimensions)
};

/// A second input gives K.
class ITopKLayer : public detail::IndexingLayer {
 public:
  INGOT_SETTING(TopKOperation, Operation, operation)
  INGOT_SETTING(int32_t, K, count)
  INGOT_SETTING(uint32_t, ReduceAxes, axes)
};

class IGatherLayer : public ILayer {
 public:
  INGOT_SETTING(int32_t, GatherAxis, axis)
  INGOT_SETTING(int32_t, NbElementWiseDims, count)
  INGOT_SETTING(GatherMode, Mode, operation)
};

class IMatrixMultiplyLayer : public ILayer {
 public:
  void setOperation(int32_t index, MatrixOperation op) noexcept {
    (index == 0 ? edit().operation : edit().second_operation) = static_cast<int32_t>(op);
  }
  MatrixOperation getOperation(int32_t index) const noexcept {
    return static_cast<MatrixOperation>(index == 0 ? settings().operation
                                                   : settings().second_operation);
  }
};

class IConstantLayer : public ILayer {
 public:
  INGOT_SETTING(Weights, Weights, weights)
  INGOT_SETTING(Dims, Dimensions, size)
};

/// A second input gives the output's dimensions.
class IResizeLayer : public ILayer {
 public:
  INGOT_SETTING(InterpolationMode, ResizeMode, operation)
  INGOT_SETTING(ResizeCoordinateTransformation, CoordinateTransformation, coordinates)
  INGOT_SETTING(ResizeRoundMode, NearestRounding, rounding)
  INGOT_SETTING(ResizeSelector, SelectorForSinglePixel, selector)
  INGOT_SETTING(float, CubicCoeff, alpha)
  INGOT_SETTING(bool, ExcludeOutside, is_exclusive)
  void setOutputDimensions(Dims dims) noexcept { edit().size = dims, edit().scale_count = 0; }
  Dims getOutputDimensions() const noexcept { return settings().size; }
  void setScales(const float* scales, int32_t count) noexcept {
    edit().scale_count = scales ? count : 0;
    for (int32_t i = 0; scales && i < count && i < Dims::MAX_DIMS; ++i)
      edit().scales[i] = scales[i];
  }
  int32_t getScales(int32_t capacity, float* scales) const noexcept {
    for (int32_t i = 0; scales && i < capacity && i < Dims::MAX_DIMS; ++i)
      scales[i] = settings().scales[i];
    return settings().scale_count;
  }
  void setAlignCorners(bool aligns) noexcept {
    setCoordinateTransformation(aligns ? ResizeCoordinateTransformation::kALIGN_CORNERS
                                       : ResizeCoordinateTransformation::kASYMMETRIC);
  }
  bool getAlignCorners() const noexcept {
    return getCoordinateTransformation() == ResizeCoordinateTransformation::kALIGN_CORNERS;
  }
};

class ICastLayer : public ILayer {
 public:
  INGOT_SETTING(DataType, ToType, operation)
};

class IOneHotLayer : public ILayer {
 public:
  INGOT_SETTING(int32_t, Axis, axis)
};

class IGridSampleLayer : public ILayer {
 public:
  INGOT_SETTING(InterpolationMode, InterpolationMode, operation)
  INGOT_SETTING(bool, AlignCorners, aligns_corners)
  bool setSampleMode(SampleMode mode) noexcept {
    return edit().second_operation = static_cast<int32_t>(mode), true;
  }
  SampleMode getSampleMode() const noexcept {
    return static_cast<SampleMode>(settings().second_operation);
  }
};

class IPluginLayer : public ILayer {
 public:
  /// Only for a layer that has one: a parsed layer of no other type is a `kPLUGIN` too.
  IPlugin& getPlugin() noexcept { return *settings().plugin_v1; }
};

class IPluginV2Layer : public ILayer {
 public:
  /// The network's own clone.
  IPluginV2& getPlugin() noexcept { return *settings().plugin; }
};

class IPluginV3Layer : public ILayer {
 public:
  /// The network's own clone.
  IPluginV3& getPlugin() noexcept { return *settings().plugin_v3; }
};

class INonZeroLayer : public detail::IndexingLayer {};
class IRaggedSoftMaxLayer : public ILayer {};
class ISqueezeLayer : public ILayer {};
class IUnsqueezeLayer : public ILayer {};

/// Inputs 0 to 2 give the dimensions, alpha and beta instead.
class IFillLayer : public ILayer {
 public:
  INGOT_SETTING(Dims, Dimensions, size)
  INGOT_SETTING(FillOperation, Operation, operation)
  INGOT_SETTING(double, Alpha, first)
  INGOT_SETTING(double, Beta, step)
  void setAlphaInt64(int64_t alpha) noexcept {
    edit().first = alpha;
    edit().is_integral = true;
  }
  void setBetaInt64(int64_t beta) noexcept {
    edit().step = beta;
    edit().is_integral = true;
  }
  int64_t getAlphaInt64() const noexcept { return static_cast<int64_t>(settings().first); }
  int64_t getBetaInt64() const noexcept { return static_cast<int64_t>(settings().step); }
  bool isAlphaBetaInt64() const noexcept { return settings().is_integral; }
  void setToType(DataType type) noexcept {
    edit().type = type;
    edit().has_type = true;
  }
  DataType getToType() const noexcept { return settings().type; }
};

namespace detail {

/// A third input gives the zero point.
class ScalingLayer : public ILayer {
 public:
  INGOT_SETTING(int32_t, Axis, axis)
  INGOT_SETTING(DataType, ToType, type)
};

}  // namespace detail

class IQuantizeLayer : public detail::ScalingLayer {};
class IDequantizeLayer : public detail::ScalingLayer {};

class IScatterLayer : public ILayer {
 public:
  INGOT_SETTING(ScatterMode, Mode, operation)
  INGOT_SETTING(int32_t, Axis, axis)
};

class IEinsumLayer : public ILayer {
 public:
  bool setEquation(const char* equation) noexcept {
    setText(equation);
    return equation != nullptr;
  }
  const char* getEquation() const noexcept { return getText(); }
};

/// It is never checked, and a build says so.
class IAssertionLayer : public ILayer {
 public:
  void setMessage(const char* message) noexcept { setText(message); }
  const char* getMessage() const noexcept { return getText(); }
};

/// Inputs 3 and 4 give the thresholds of overlap and of score.
class INMSLayer : public detail::IndexingLayer {
 public:
  INGOT_SETTING(BoundingBoxFormat, BoundingBoxFormat, operation)
  /// It has no effect: every box takes part.
  INGOT_SETTING(int32_t, TopKBoxLimit, count)
};

class IReverseSequenceLayer : public ILayer {
 public:
  INGOT_SETTING(int32_t, BatchAxis, operation)
  INGOT_SETTING(int32_t, SequenceAxis, axis)
};

class INormalizationLayer : public ILayer {
 public:
  INGOT_SETTING(float, Epsilon, alpha)
  INGOT_SETTING(uint32_t, Axes, axes)
  INGOT_SETTING(detail::Extent, NbGroups, groups)
  /// It has no effect: the sums are always in float32.
  INGOT_SETTING(DataType, ComputePrecision, type)
  bool isV2() const noexcept { return settings().operation != 0; }
};

class ICumulativeLayer : public ILayer {
 public:
  INGOT_SETTING(bool, Exclusive, is_exclusive)
  INGOT_SETTING(bool, Reverse, is_reversed)
  bool setOperation(CumulativeOperation op) noexcept { return op == CumulativeOperation::kSUM; }
  CumulativeOperation getOperation() const noexcept { return CumulativeOperation::kSUM; }
};

/// A fourth input gives the positions.
class IRotaryEmbeddingLayer : public ILayer {
 public:
  INGOT_SETTING(bool, Interleaved, is_interleaved)
  bool setRotaryEmbeddingDim(int32_t size) noexcept {
    edit().count = size;
    return true;
  }
  int32_t getRotaryEmbeddingDim() const noexcept { return static_cast<int32_t>(settings().count); }
};

/// It is one layer, of the type `kATTENTION_INPUT`. The query is not scaled.
class IAttention : public ILayer {
 public:
  IAttention* getAttention() const noexcept { return const_cast<IAttention*>(this); }
  bool setName(const char* name) noexcept {
    ILayer::setName(name);
    return true;
  }
  bool setNormalizationOperation(AttentionNormalizationOp op) noexcept {
    edit().operation = static_cast<int32_t>(op);
    return true;
  }
  AttentionNormalizationOp getNormalizationOperation() const noexcept {
    return static_cast<AttentionNormalizationOp>(settings().operation);
  }
  bool setMask(ITensor& mask) noexcept {
    setInput(3, mask);
    return getMask() == &mask;
  }
  ITensor* getMask() noexcept { return getInput(3); }
  bool setCausal(bool causal) noexcept {
    edit().is_causal = causal;
    return true;
  }
  bool getCausal() const noexcept { return settings().is_causal; }
  bool setDecomposable(bool) noexcept { return true; }
  bool getDecomposable() const noexcept { return true; }
};
using IAttentionInputLayer = IAttention;

class TENSORRTAPI IRNNv2Layer : public ILayer {
 public:
  INGOT_SETTING(RNNOperation, Operation, operation)
  INGOT_SETTING(RNNInputMode, InputMode, second_operation)
  INGOT_SETTING(RNNDirection, Direction, is_reversed)
  int32_t getLayerCount() const noexcept { return static_cast<int32_t>(settings().groups); }
  int32_t getHiddenSize() const noexcept { return static_cast<int32_t>(settings().count); }
  int32_t getMaxSeqLength() const noexcept { return settings().axis; }
  int32_t getDataLength() const noexcept;
  /// With two directions, each layer has an index for either.
  void setWeightsForGate(int32_t layer, RNNGateType gate, bool ofInput, Weights weights) noexcept;
  void setBiasForGate(int32_t layer, RNNGateType gate, bool ofInput, Weights bias) noexcept;
  Weights getWeightsForGate(int32_t layer, RNNGateType gate, bool ofInput) const noexcept;
  Weights getBiasForGate(int32_t layer, RNNGateType gate, bool ofInput) const noexcept;
  void setHiddenState(ITensor& hidden) noexcept { setInput(1, hidden); }
  void setCellState(ITensor& cell) noexcept { setInput(2, cell); }
  void setSequenceLengths(ITensor& lengths) noexcept { setInput(3, lengths); }
  ITensor* getHiddenState() const noexcept { return getInput(1); }
  ITensor* getCellState() const noexcept { return getInput(2); }
  ITensor* getSequenceLengths() const noexcept { return getInput(3); }
};

}  // namespace nvinfer1
