// Tensors, and what all layers share. Both belong to their network.
#pragma once

#include "NvInferLayerEnums.h"
#include "NvInferPluginV3.h"

namespace ingot {
namespace trt {
struct Node;
}
}  // namespace ingot

namespace nvinfer1 {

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
  /// A binding takes the first of them.
  virtual void setAllowedFormats(TensorFormats formats) noexcept = 0;
  virtual TensorFormats getAllowedFormats() const noexcept = 0;
  virtual bool setDynamicRange(float min, float max) noexcept = 0;
  virtual bool dynamicRangeIsSet() const noexcept = 0;
  virtual void resetDynamicRange() noexcept = 0;
  virtual float getDynamicRangeMin() const noexcept = 0;
  virtual float getDynamicRangeMax() const noexcept = 0;
  /// Whether its values decide a shape.
  virtual bool isShapeTensor() const noexcept = 0;
  bool isExecutionTensor() const noexcept { return !isShapeTensor(); }
  TensorLocation getLocation() const noexcept {
    return isNetworkInput() && isShapeTensor() ? TensorLocation::kHOST : TensorLocation::kDEVICE;
  }
  /// Fails, in the log, unless it is where the tensor is anyway.
  virtual void setLocation(TensorLocation location) noexcept = 0;
  /// Fails, in the log, if it is true.
  virtual void setBroadcastAcrossBatch(bool broadcasts) noexcept = 0;
  bool getBroadcastAcrossBatch() const noexcept { return false; }
  /// A name is only kept for the program.
  virtual void setDimensionName(int32_t axis, const char* name) noexcept = 0;
  virtual const char* getDimensionName(int32_t axis) const noexcept = 0;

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
  Extent count = 0;
  Extent groups = 1;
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
  /// Of the output, or of the indices among the outputs.
  DataType type = DataType::kFLOAT;
  bool has_type = false, is_reversed = false, is_exclusive = false, is_causal = false,
       is_interleaved = false;
  /// A fill's alpha and beta, which hold any int64.
  long double first = 0, step = 1;
  bool is_integral = false;
  Dims listed_axes{-1, {}};
  IPlugin* plugin_v1 = nullptr;
  IPluginV2* plugin = nullptr;
  IPluginV3* plugin_v3 = nullptr;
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
  /// Makes an identity layer convert. On another, `kFLOAT` keeps the layer in float32.
  void setOutputType(int32_t index, DataType type) noexcept;
  DataType getOutputType(int32_t index) const noexcept;
  bool outputTypeIsSet(int32_t index) const noexcept;
  void resetOutputType(int32_t index) noexcept;
  void setMetadata(const char* metadata) noexcept;
  const char* getMetadata() const noexcept;
  virtual ~ILayer() = default;

 protected:
  const detail::LayerSettings& settings() const noexcept;
  /// The settings, for a change that later shapes will follow.
  detail::LayerSettings& edit() noexcept;
  /// An equation or a message.
  void setText(const char* text) noexcept;
  const char* getText() const noexcept;
  ingot::trt::Node& node() const noexcept { return *node_; }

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

}  // namespace nvinfer1
