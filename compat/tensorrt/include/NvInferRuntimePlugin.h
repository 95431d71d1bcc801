// Plugins and their registry. A plugin gets linear tensors on the engine's device.
#pragma once

#include "NvInferRuntimeBase.h"

// A plugin overrides the overloads of its own generation and no others, which nvcc would warn of.
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diag_suppress 611, 997
#endif

namespace nvinfer1 {

struct PluginTensorDesc {
  Dims dims;
  DataType type;
  TensorFormat format;
  float scale;
};

struct DynamicPluginTensorDesc {
  PluginTensorDesc desc;
  Dims min;
  Dims max;
  Dims opt;
};

enum class PluginVersion : uint8_t { kV2, kV2_EXT, kV2_IOEXT, kV2_DYNAMICEXT };

class TENSORRTAPI IPluginV2 {
 public:
  virtual int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual const char* getPluginType() const = 0;
  virtual const char* getPluginVersion() const = 0;
  virtual int32_t getNbOutputs() const = 0;
  /// The dimensions leave out the batch, here and in the calls that configure.
  virtual Dims getOutputDimensions(int32_t index, const Dims* inputs, int32_t nbInputs) = 0;
  virtual bool supportsFormat(DataType type, PluginFormat format) const = 0;
  virtual void configureWithFormat(const Dims* inputs, int32_t nbInputs, const Dims* outputs,
                                   int32_t nbOutputs, DataType type, PluginFormat format,
                                   int32_t maxBatchSize) = 0;
  virtual int32_t initialize() = 0;
  virtual void terminate() = 0;
  virtual size_t getWorkspaceSize(int32_t maxBatchSize) const = 0;
  /// Override this one, as from version 8, or the next, as before it.
  virtual int32_t enqueue(int32_t batchSize, const void* const* inputs, void* const* outputs,
                          void* workspace, cudaStream_t stream) {
    return enqueue(batchSize, inputs, const_cast<void**>(outputs), workspace, stream);
  }
  virtual int32_t enqueue(int32_t, const void* const*, void**, void*, cudaStream_t) { return -1; }
  virtual size_t getSerializationSize() const = 0;
  virtual void serialize(void* buffer) const = 0;
  virtual void destroy() = 0;
  virtual IPluginV2* clone() const = 0;
  virtual void setPluginNamespace(const char* pluginNamespace) = 0;
  virtual const char* getPluginNamespace() const = 0;
  virtual ~IPluginV2() = default;
};

class TENSORRTAPI IPluginV2Ext : public IPluginV2 {
 public:
  virtual DataType getOutputDataType(int32_t index, const DataType* inputTypes,
                                     int32_t nbInputs) const = 0;
  virtual bool isOutputBroadcastAcrossBatch(int32_t index, const bool* inputIsBroadcast,
                                            int32_t nbInputs) const = 0;
  virtual bool canBroadcastInputAcrossBatch(int32_t index) const = 0;
  virtual void configurePlugin(const Dims* inputs, int32_t nbInputs, const Dims* outputs,
                               int32_t nbOutputs, const DataType* inputTypes,
                               const DataType* outputTypes, const bool* inputIsBroadcast,
                               const bool* outputIsBroadcast, PluginFormat format,
                               int32_t maxBatchSize) = 0;
  /// There is a handle for each of the two libraries that the plugin's own code links.
  virtual void attachToContext(cudnnContext*, cublasContext*, IGpuAllocator*) {}
  virtual void detachFromContext() {}
  IPluginV2Ext* clone() const override = 0;

 protected:
  void configureWithFormat(const Dims*, int32_t, const Dims*, int32_t, DataType, PluginFormat,
                           int32_t) override {}
};

class TENSORRTAPI IPluginV2IOExt : public IPluginV2Ext {
 public:
  virtual void configurePlugin(const PluginTensorDesc* inputs, int32_t nbInputs,
                               const PluginTensorDesc* outputs, int32_t nbOutputs) = 0;
  virtual bool supportsFormatCombination(int32_t position, const PluginTensorDesc* tensors,
                                         int32_t nbInputs, int32_t nbOutputs) const = 0;

 protected:
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configurePlugin(const Dims*, int32_t, const Dims*, int32_t, const DataType*, const DataType*,
                       const bool*, const bool*, PluginFormat, int32_t) override {}
};

enum class DimensionOperation : int32_t {
  kSUM,
  kPROD,
  kMAX,
  kMIN,
  kSUB,
  kEQUAL,
  kLESS,
  kFLOOR_DIV,
  kCEIL_DIV
};

class IDimensionExpr {
 public:
  /// Always true for an IPluginV2DynamicExt, which is asked again for each set of shapes.
  virtual bool isConstant() const noexcept = 0;
  virtual detail::Extent getConstantValue() const noexcept = 0;
  virtual bool isSizeTensor() const noexcept = 0;

 protected:
  virtual ~IDimensionExpr() = default;
};

class IExprBuilder {
 public:
  virtual const IDimensionExpr* constant(detail::Extent value) noexcept = 0;
  virtual const IDimensionExpr* operation(DimensionOperation op, const IDimensionExpr& first,
                                          const IDimensionExpr& second) noexcept = 0;
  /// A size that an IPluginV3 writes to that output as it runs.
  virtual const IDimensionExpr* declareSizeTensor(int32_t output, const IDimensionExpr& usual,
                                                  const IDimensionExpr& most) noexcept = 0;

 protected:
  virtual ~IExprBuilder() = default;
};

class DimsExprs {
 public:
  int32_t nbDims;
  const IDimensionExpr* d[Dims::MAX_DIMS];
};

/// Its dimensions include the batch.
class TENSORRTAPI IPluginV2DynamicExt : public IPluginV2Ext {
 public:
  IPluginV2DynamicExt* clone() const override = 0;
  virtual DimsExprs getOutputDimensions(int32_t index, const DimsExprs* inputs, int32_t nbInputs,
                                        IExprBuilder& builder) = 0;
  virtual bool supportsFormatCombination(int32_t position, const PluginTensorDesc* tensors,
                                         int32_t nbInputs, int32_t nbOutputs) = 0;
  virtual void configurePlugin(const DynamicPluginTensorDesc* inputs, int32_t nbInputs,
                               const DynamicPluginTensorDesc* outputs, int32_t nbOutputs) = 0;
  virtual size_t getWorkspaceSize(const PluginTensorDesc* inputs, int32_t nbInputs,
                                  const PluginTensorDesc* outputs, int32_t nbOutputs) const = 0;
  virtual int32_t enqueue(const PluginTensorDesc* inputDesc, const PluginTensorDesc* outputDesc,
                          const void* const* inputs, void* const* outputs, void* workspace,
                          cudaStream_t stream) = 0;

 protected:
  using IPluginV2::enqueue;
  Dims getOutputDimensions(int32_t, const Dims*, int32_t) override { return Dims{-1, {}}; }
  bool isOutputBroadcastAcrossBatch(int32_t, const bool*, int32_t) const override { return false; }
  bool canBroadcastInputAcrossBatch(int32_t) const override { return true; }
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configurePlugin(const Dims*, int32_t, const Dims*, int32_t, const DataType*, const DataType*,
                       const bool*, const bool*, PluginFormat, int32_t) override {}
  size_t getWorkspaceSize(int32_t) const override { return 0; }
};

enum class PluginFieldType : int32_t {
  kFLOAT16,
  kFLOAT32,
  kFLOAT64,
  kINT8,
  kINT16,
  kINT32,
  kCHAR,
  kDIMS,
  kUNKNOWN,
  kBF16,
  kINT64,
  kFP8,
  kINT4,
  kFP4
};

class PluginField {
 public:
  PluginField(const char* fieldName = nullptr, const void* fieldData = nullptr,
              PluginFieldType fieldType = PluginFieldType::kUNKNOWN, int32_t fieldLength = 0)
      : name(fieldName), data(fieldData), type(fieldType), length(fieldLength) {}
  const char* name;
  const void* data;
  PluginFieldType type;
  int32_t length;
};

struct PluginFieldCollection {
  int32_t nbFields;
  const PluginField* fields;
};

class TENSORRTAPI IPluginCreatorInterface : public IVersionedInterface {};

class TENSORRTAPI IPluginCreator : public IPluginCreatorInterface {
 public:
  InterfaceInfo getInterfaceInfo() const override { return {"PLUGIN CREATOR_V1", 1, 0}; }
  virtual int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual const char* getPluginName() const = 0;
  virtual const char* getPluginVersion() const = 0;
  virtual const PluginFieldCollection* getFieldNames() = 0;
  virtual IPluginV2* createPlugin(const char* name, const PluginFieldCollection* fields) = 0;
  virtual IPluginV2* deserializePlugin(const char* name, const void* data, size_t length) = 0;
  virtual void setPluginNamespace(const char* pluginNamespace) = 0;
  virtual const char* getPluginNamespace() const = 0;
};

class IPluginResource : public IVersionedInterface {
 public:
  virtual int32_t release() = 0;
  virtual IPluginResource* clone() = 0;
};

/// There is one for the process, which builders and runtimes share.
class IPluginRegistry : public detail::Reporting {
  INGOT_OPTION(bool, ParentSearchEnabled, true)
  bool isParentSearchEnabled() const noexcept { return getParentSearchEnabled(); }

  using PluginLibraryHandle = void*;

  /// False if the name, version and namespace are taken.
  virtual bool registerCreator(IPluginCreatorInterface& creator,
                               const char* pluginNamespace) noexcept = 0;
  virtual bool deregisterCreator(const IPluginCreatorInterface& creator) noexcept = 0;
  virtual IPluginCreatorInterface* const* getAllCreators(int32_t* count) const noexcept = 0;
  IPluginCreatorInterface* const* getAllCreatorsRecursive(int32_t* count) noexcept {
    return getAllCreators(count);
  }
  virtual IPluginCreatorInterface* getCreator(const char* name, const char* version,
                                              const char* pluginNamespace = "") noexcept = 0;
  // These two leave out the creators of IPluginV3.
  virtual IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept = 0;
  virtual IPluginCreator* getPluginCreator(const char* name, const char* version,
                                           const char* pluginNamespace = "") noexcept = 0;

  /// Registers what the library's `getCreators` or `getPluginCreators` gives.
  virtual PluginLibraryHandle loadLibrary(const char* path) noexcept = 0;
  virtual void deregisterLibrary(PluginLibraryHandle library) noexcept = 0;

  /// The first call for a key keeps a clone, and the last release ends it.
  virtual IPluginResource* acquirePluginResource(const char* key,
                                                 IPluginResource* resource) noexcept = 0;
  virtual int32_t releasePluginResource(const char* key) noexcept = 0;
};

extern "C" TENSORRTAPI IPluginRegistry* getPluginRegistry() noexcept;

template <class Creator>
class PluginRegistrar {
 public:
  PluginRegistrar() { getPluginRegistry()->registerCreator(creator_, ""); }
  ~PluginRegistrar() { getPluginRegistry()->deregisterCreator(creator_); }

 private:
  Creator creator_;
};

}  // namespace nvinfer1

using nvinfer1::getPluginRegistry;

#define REGISTER_TENSORRT_PLUGIN(name) \
  static nvinfer1::PluginRegistrar<name> pluginRegistrar##name {}
