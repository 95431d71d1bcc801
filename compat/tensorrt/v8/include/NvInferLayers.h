// Tensors and layers. They belong to their network. Each kind of layer is a view of one set of
// settings.
#pragma once

#include "NvInferRuntimePlugin.h"

namespace ingot {
namespace trt {
struct Node;
}
}  // namespace ingot

namespace nvinfer1 {

/// A parsed layer that has no kind of its own is `kPLUGIN`, and offers what every ILayer does.
enum class LayerType : int32_t {
  kCONVOLUTION,
  kFULLY_CONNECTED,
  kACTIVATION,
  kPOOLING,
  kLRN,
  kSCALE,
  kSOFTMAX,
  kDECONVOLUTION,
  kCONCATENATION,
  kELEMENTWISE,
  kPLUGIN,
  kUNARY,
  kPADDING,
  kSHUFFLE,
  kREDUCE,
  kTOPK,
  kGATHER,
  kMATRIX_MULTIPLY,
  kRAGGED_SOFTMAX,
  kCONSTANT,
  kRNN_V2,
  kIDENTITY,
  kPLUGIN_V2,
  kSLICE,
  kSHAPE,
  kPARAMETRIC_RELU,
  kRESIZE,
  kTRIP_LIMIT,
  kRECURRENCE,
  kITERATOR,
  kLOOP_OUTPUT,
  kSELECT,
  kFILL,
  kQUANTIZE,
  kDEQUANTIZE,
  kCONDITION,
  kCONDITIONAL_INPUT,
  kCONDITIONAL_OUTPUT,
  kSCATTER,
  kEINSUM,
  kASSERTION,
  kONE_HOT,
  kNON_ZERO,
  kGRID_SAMPLE,
  kNMS,
  kREVERSE_SEQUENCE,
  kNORMALIZATION,
  kCAST
};
enum class ActivationType : int32_t {
  kRELU,
  kSIGMOID,
  kTANH,
  kLEAKY_RELU,
  kELU,
  kSELU,
  kSOFTSIGN,
  kSOFTPLUS,
  kCLIP,
  kHARD_SIGMOID,
  kSCALED_TANH,
  kTHRESHOLDED_RELU,
  kGELU_ERF,
  kGELU_TANH
};
enum class ElementWiseOperation : int32_t {
  kSUM,
  kPROD,
  kMAX,
  kMIN,
  kSUB,
  kDIV,
  kPOW,
  kFLOOR_DIV,
  kAND,
  kOR,
  kXOR,
  kEQUAL,
  kGREATER,
  kLESS
};
enum class UnaryOperation : int32_t {
  kEXP,
  kLOG,
  kSQRT,
  kRECIP,
  kABS,
  kNEG,
  kSIN,
  kCOS,
  kTAN,
  kSINH,
  kCOSH,
  kASIN,
  kACOS,
  kATAN,
  kASINH,
  kACOSH,
  kATANH,
  kCEIL,
  kFLOOR,
  kERF,
  kNOT,
  kSIGN,
  kROUND,
  kISINF,
  kISNAN
};
enum class PaddingMode : int32_t {
  kEXPLICIT_ROUND_DOWN,
  kEXPLICIT_ROUND_UP,
  kSAME_UPPER,
  kSAME_LOWER,
  kCAFFE_ROUND_DOWN,
  kCAFFE_ROUND_UP
};
enum class PoolingType : int32_t { kMAX, kAVERAGE, kMAX_AVERAGE_BLEND };
enum class ScaleMode : int32_t { kUNIFORM, kCHANNEL, kELEMENTWISE };
enum class ReduceOperation : int32_t { kSUM, kPROD, kMAX, kMIN, kAVG };
enum class TopKOperation : int32_t { kMAX, kMIN };
enum class MatrixOperation : int32_t { kNONE, kTRANSPOSE, kVECTOR };
enum class GatherMode : int32_t { kDEFAULT, kELEMENT, kND };
enum class InterpolationMode : int32_t { kNEAREST, kLINEAR, kCUBIC };
enum class ResizeCoordinateTransformation : int32_t { kALIGN_CORNERS, kASYMMETRIC, kHALF_PIXEL };
enum class ResizeSelector : int32_t { kFORMULA, kUPPER };
enum class ResizeRoundMode : int32_t { kHALF_UP, kHALF_DOWN, kFLOOR, kCEIL };
enum class SampleMode : int32_t {
  kSTRICT_BOUNDS,
  kWRAP,
  kCLAMP,
  kFILL,
  kREFLECT,
  kDEFAULT = kSTRICT_BOUNDS
};
using ResizeMode = InterpolationMode;
using SliceMode = SampleMode;

struct Permutation {
  int32_t order[Dims::MAX_DIMS];
};

class ITensor {
 public:
  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;
  /// For an input of the network.
  virtual void setDimensions(Dims dims) noexcept = 0;
  virtual Dims getDimensions() const noexcept = 0;
  /// For an input or output of the network: the type of its binding.
  virtual void setType(DataType type) noexcept = 0;
  virtual DataType getType() const noexcept = 0;
  virtual bool isNetworkInput() const noexcept = 0;
  virtual bool isNetworkOutput() const noexcept = 0;
  /// A build fails unless `kLINEAR` is among them.
  virtual void setAllowedFormats(TensorFormats formats) noexcept = 0;
  virtual TensorFormats getAllowedFormats() const noexcept = 0;
  virtual bool setDynamicRange(float min, float max) noexcept = 0;
  virtual bool dynamicRangeIsSet() const noexcept = 0;
  virtual void resetDynamicRange() noexcept = 0;
  virtual float getDynamicRangeMin() const noexcept = 0;
  virtual float getDynamicRangeMax() const noexcept = 0;
  bool isShapeTensor() const noexcept { return false; }
  bool isExecutionTensor() const noexcept { return true; }
  TensorLocation getLocation() const noexcept { return TensorLocation::kDEVICE; }

 protected:
  virtual ~ITensor() = default;
};

namespace detail {

/// What a layer of any kind may be told. Dims with no entries stand for the default.
struct LayerSettings {
  /// The kind's own enumeration: its operation, mode or type.
  int32_t operation = 0;
  int32_t second_operation = 0;
  /// Output channels, a window's length, or K.
  int32_t count = 0;
  int32_t groups = 1;
  int32_t axis = 0;
  uint32_t axes = 0;
  float alpha = 0, beta = 0, bias = 0;
  Dims start{}, size{}, stride{}, dilation{}, pre_padding{}, post_padding{};
  PaddingMode padding_mode = PaddingMode::kEXPLICIT_ROUND_DOWN;
  Weights weights{}, shift{}, power{};
  bool keeps_dimensions = false, excludes_padding = true, zero_is_placeholder = true,
       aligns_corners = false;
  Permutation first_transpose{{0, 1, 2, 3, 4, 5, 6, 7}}, second_transpose{{0, 1, 2, 3, 4, 5, 6, 7}};
  bool reshapes = false;
  float scales[Dims::MAX_DIMS] = {};
  int32_t scale_count = 0;
  ResizeCoordinateTransformation coordinates = ResizeCoordinateTransformation::kASYMMETRIC;
  ResizeRoundMode rounding = ResizeRoundMode::kFLOOR;
  ResizeSelector selector = ResizeSelector::kFORMULA;
  IPluginV2* plugin = nullptr;
};

}  // namespace detail

class TENSORRTAPI ILayer {
 public:
  LayerType getType() const noexcept;
  void setName(const char* name) noexcept;
  const char* getName() const noexcept;
  int32_t getNbInputs() const noexcept;
  ITensor* getInput(int32_t index) const noexcept;
  void setInput(int32_t index, ITensor& tensor) noexcept;
  int32_t getNbOutputs() const noexcept;
  ITensor* getOutput(int32_t index) const noexcept;
  void setPrecision(DataType type) noexcept;
  DataType getPrecision() const noexcept;
  bool precisionIsSet() const noexcept;
  void resetPrecision() noexcept;
  /// Makes an identity layer convert; on another layer it is a wish about precision.
  void setOutputType(int32_t index, DataType type) noexcept;
  DataType getOutputType(int32_t index) const noexcept;
  bool outputTypeIsSet(int32_t index) const noexcept;
  void resetOutputType(int32_t index) noexcept;
  virtual ~ILayer() = default;

 protected:
  const detail::LayerSettings& settings() const noexcept;
  /// The settings, for a change that later shapes will follow.
  detail::LayerSettings& edit() noexcept;

 private:
  friend struct ingot::trt::Node;
  ingot::trt::Node* node_ = nullptr;
};

/// Defines `set<Name>` and `get<Name>` over one of the settings.
#define INGOT_SETTING(Type, Name, field)                                       \
  void set##Name(Type value) noexcept {                                        \
    edit().field = static_cast<decltype(detail::LayerSettings::field)>(value); \
  }                                                                            \
  Type get##Name() const noexcept { return static_cast<Type>(settings().field); }
/// Those for any number of dimensions, and the older ones for two.
#define INGOT_DIMS_SETTING(Name, field)                           \
  INGOT_SETTING(Dims, Name##Nd, field)                            \
  void set##Name(DimsHW value) noexcept { edit().field = value; } \
  DimsHW get##Name() const noexcept { return DimsHW(settings().field.d[0], settings().field.d[1]); }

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
  INGOT_SETTING(int32_t, NbOutputMaps, count)
  INGOT_SETTING(int32_t, NbGroups, groups)
  INGOT_SETTING(Weights, KernelWeights, weights)
  INGOT_SETTING(Weights, BiasWeights, shift)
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
  INGOT_SETTING(int32_t, WindowSize, count)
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

/// Inputs 1 to 3 give the start, size and stride instead.
class ISliceLayer : public ILayer {
 public:
  INGOT_SETTING(Dims, Start, start)
  INGOT_SETTING(Dims, Size, size)
  INGOT_SETTING(Dims, Stride, stride)
  INGOT_SETTING(SampleMode, Mode, operation)
};

class IReduceLayer : public ILayer {
 public:
  INGOT_SETTING(ReduceOperation, Operation, operation)
  INGOT_SETTING(uint32_t, ReduceAxes, axes)
  INGOT_SETTING(bool, KeepDimensions, keeps_dimensions)
};

class ITopKLayer : public ILayer {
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

class IPluginV2Layer : public ILayer {
 public:
  /// The network's own clone.
  IPluginV2& getPlugin() noexcept { return *settings().plugin; }
};

#undef INGOT_SETTING
#undef INGOT_DIMS_SETTING

}  // namespace nvinfer1
