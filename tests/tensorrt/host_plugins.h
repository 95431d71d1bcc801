#pragma once

#include <NvInfer.h>

#include <cstring>
#include <functional>
#include <numeric>

// A plugin of each generation that multiplies by a factor on the host.
namespace trt_test {

using namespace nvinfer1;

inline int live_plugins = 0, running_plugins = 0;

template <class Self, class Interface>
class Times : public Interface {
 public:
  explicit Times(int32_t factor) : factor_(factor) { ++live_plugins; }
  ~Times() override { --live_plugins; }

  const char* getPluginType() const override { return Self::kName; }
  const char* getPluginVersion() const override { return "1"; }
  int32_t getNbOutputs() const override { return 1; }
  int32_t initialize() override { return ++running_plugins, 0; }
  void terminate() override { --running_plugins; }
  size_t getSerializationSize() const override { return sizeof factor_; }
  void serialize(void* buffer) const override { std::memcpy(buffer, &factor_, sizeof factor_); }
  void destroy() override { delete this; }
  Interface* clone() const override { return new Self(factor_); }
  void setPluginNamespace(const char*) override {}
  const char* getPluginNamespace() const override { return ""; }

 protected:
  void expect(const Dims& dims) {
    count_ = std::accumulate(dims.d, dims.d + dims.nbDims, 1, std::multiplies<>());
  }
  int32_t multiply(int32_t batch, const void* from, void* to) const {
    for (int32_t i = 0; i < batch * count_; ++i)
      static_cast<float*>(to)[i] = factor_ * static_cast<const float*>(from)[i];
    return 0;
  }

 private:
  int32_t factor_, count_ = 0;
};

template <class Self, class Interface>
struct ImplicitTimes : Times<Self, Interface> {
  using Times<Self, Interface>::Times;
  Dims getOutputDimensions(int32_t, const Dims* inputs, int32_t) override { return inputs[0]; }
  bool supportsFormat(DataType type, PluginFormat) const override {
    return type == DataType::kFLOAT;
  }
  size_t getWorkspaceSize(int32_t) const override { return 0; }
  int32_t enqueue(int32_t batch, const void* const* inputs, void** outputs, void*,
                  cudaStream_t) override {
    return this->multiply(batch, inputs[0], outputs[0]);
  }
};

template <class Self, class Interface>
struct ExtendedTimes : ImplicitTimes<Self, Interface> {
  using ImplicitTimes<Self, Interface>::ImplicitTimes;
  DataType getOutputDataType(int32_t, const DataType* types, int32_t) const override {
    return types[0];
  }
  bool isOutputBroadcastAcrossBatch(int32_t, const bool*, int32_t) const override { return false; }
  bool canBroadcastInputAcrossBatch(int32_t) const override { return false; }
};

struct TimesV2 : ImplicitTimes<TimesV2, IPluginV2> {
  static constexpr const char* kName = "TimesV2";
  using ImplicitTimes::ImplicitTimes;
  void configureWithFormat(const Dims* inputs, int32_t, const Dims*, int32_t, DataType,
                           PluginFormat, int32_t) override {
    expect(inputs[0]);
  }
};

struct TimesExt : ExtendedTimes<TimesExt, IPluginV2Ext> {
  static constexpr const char* kName = "TimesExt";
  using ExtendedTimes::ExtendedTimes;
  void configurePlugin(const Dims* inputs, int32_t, const Dims*, int32_t, const DataType*,
                       const DataType*, const bool*, const bool*, PluginFormat, int32_t) override {
    expect(inputs[0]);
  }
};

struct TimesIOExt : ExtendedTimes<TimesIOExt, IPluginV2IOExt> {
  static constexpr const char* kName = "TimesIOExt";
  using ExtendedTimes::ExtendedTimes;
  void configurePlugin(const PluginTensorDesc* inputs, int32_t, const PluginTensorDesc*,
                       int32_t) override {
    expect(inputs[0].dims);
  }
  bool supportsFormatCombination(int32_t, const PluginTensorDesc*, int32_t,
                                 int32_t) const override {
    return true;
  }
};

struct TimesDynamic : Times<TimesDynamic, IPluginV2DynamicExt> {
  static constexpr const char* kName = "TimesDynamic";
  using Times::Times;
  DataType getOutputDataType(int32_t, const DataType* types, int32_t) const noexcept override {
    return types[0];
  }
  DimsExprs getOutputDimensions(int32_t, const DimsExprs* inputs, int32_t,
                                IExprBuilder& builder) noexcept override {
    DimsExprs output = inputs[0];
    output.d[0] = builder.operation(DimensionOperation::kPROD, *output.d[0], *builder.constant(1));
    return output;
  }
  bool supportsFormatCombination(int32_t, const PluginTensorDesc*, int32_t,
                                 int32_t) noexcept override {
    return true;
  }
  void configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                       int32_t) noexcept override {}
  size_t getWorkspaceSize(const PluginTensorDesc*, int32_t, const PluginTensorDesc*,
                          int32_t) const noexcept override {
    return 0;
  }
  int32_t enqueue(const PluginTensorDesc* described, const PluginTensorDesc*,
                  const void* const* inputs, void* const* outputs, void*,
                  cudaStream_t) noexcept override {
    expect(described[0].dims);
    return multiply(1, inputs[0], outputs[0]);
  }
};

template <class Plugin>
class Creator : public IPluginCreator {
 public:
  const char* getPluginName() const override { return Plugin::kName; }
  const char* getPluginVersion() const override { return "1"; }
  const PluginFieldCollection* getFieldNames() override { return &fields_; }
  IPluginV2* createPlugin(const char* name, const PluginFieldCollection* given) override {
    return given->nbFields == 1 ? deserializePlugin(name, given->fields[0].data, 4) : nullptr;
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t) override {
    return new Plugin(*static_cast<const int32_t*>(data));
  }
  void setPluginNamespace(const char*) override {}
  const char* getPluginNamespace() const override { return ""; }

 private:
  PluginField factor_{"factor", nullptr, PluginFieldType::kINT32, 1};
  PluginFieldCollection fields_{1, &factor_};
};

}  // namespace trt_test
