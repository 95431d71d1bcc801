// The plugins of TensorRT 1 to 7 that have no clone and no creator. One belongs to the program, and
// must outlive its engine, whose contexts all share it.
#pragma once

#include "NvInferRuntimePlugin.h"

namespace nvinfer1 {

class TENSORRTAPI IPlugin {
 public:
  virtual int32_t getNbOutputs() const = 0;
  /// The dimensions leave out the batch, here and in the calls that configure.
  virtual Dims getOutputDimensions(int32_t index, const Dims* inputs, int32_t nbInputs) = 0;
  virtual void configure(const Dims* inputs, int32_t nbInputs, const Dims* outputs,
                         int32_t nbOutputs, int32_t maxBatchSize) = 0;
  virtual int32_t initialize() = 0;
  virtual void terminate() = 0;
  virtual size_t getWorkspaceSize(int32_t maxBatchSize) const = 0;
  virtual int32_t enqueue(int32_t batchSize, const void* const* inputs, void** outputs,
                          void* workspace, cudaStream_t stream) = 0;
  virtual size_t getSerializationSize() = 0;
  virtual void serialize(void* buffer) = 0;
  virtual ~IPlugin() = default;
};

class TENSORRTAPI IPluginExt : public IPlugin {
 public:
  virtual int32_t getTensorRTVersion() const { return NV_TENSORRT_VERSION; }
  virtual bool supportsFormat(DataType type, PluginFormat format) const = 0;
  virtual void configureWithFormat(const Dims* inputs, int32_t nbInputs, const Dims* outputs,
                                   int32_t nbOutputs, DataType type, PluginFormat format,
                                   int32_t maxBatchSize) = 0;

 protected:
  void configure(const Dims*, int32_t, const Dims*, int32_t, int32_t) override {}
};

/// What `deserializeCudaEngine` asks for each IPlugin of a plan.
class IPluginFactory {
 public:
  virtual IPlugin* createPlugin(const char* layerName, const void* data, size_t length) = 0;
  virtual ~IPluginFactory() = default;
};

}  // namespace nvinfer1
