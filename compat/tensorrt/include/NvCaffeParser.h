// Reading Caffe models. Errors go to the logger of the network's builder.
#pragma once

#include "NvInfer.h"

namespace nvcaffeparser1 {

/// It belongs to its parser.
class IBlobNameToTensor {
 public:
  /// Null for an unknown name.
  virtual nvinfer1::ITensor* find(const char* name) const noexcept = 0;

 protected:
  virtual ~IBlobNameToTensor() = default;
};

class IBinaryProtoBlob : public nvinfer1::detail::Owned {
 public:
  virtual const void* getData() noexcept = 0;
  virtual nvinfer1::DimsNCHW getDimensions() noexcept = 0;
  nvinfer1::DataType getDataType() noexcept { return nvinfer1::DataType::kFLOAT; }
};

/// Makes the plugins for the layers that it claims by name, whatever their types. They stay the
/// factory's. The weights are float32, and last as long as the parser.
class IPluginFactory {
 public:
  virtual bool isPlugin(const char* layerName) = 0;
  virtual nvinfer1::IPlugin* createPlugin(const char* layerName, const nvinfer1::Weights* weights,
                                          int32_t count) = 0;
  virtual ~IPluginFactory() = default;
};

class IPluginFactoryExt : public IPluginFactory {
 public:
  virtual int32_t getVersion() const { return NV_TENSORRT_VERSION; }
  virtual bool isPluginExt(const char* layerName) = 0;
};

class IPluginFactoryV2 {
 public:
  virtual bool isPluginV2(const char* layerName) = 0;
  virtual nvinfer1::IPluginV2* createPlugin(const char* layerName, const nvinfer1::Weights* weights,
                                            int32_t count, const char* pluginNamespace = "") = 0;
  virtual ~IPluginFactoryV2() = default;
};

class ICaffeParser : public nvinfer1::detail::Reporting {
 public:
  /// Without a model the weights are random. The type has no effect: the builder's flags choose the
  /// precision.
  virtual const IBlobNameToTensor* parse(const char* deploy, const char* model,
                                         nvinfer1::INetworkDefinition& network,
                                         nvinfer1::DataType weightType) noexcept = 0;
  virtual const IBlobNameToTensor* parseBuffers(const void* deploy, std::size_t deployLength,
                                                const void* model, std::size_t modelLength,
                                                nvinfer1::INetworkDefinition& network,
                                                nvinfer1::DataType weightType) noexcept = 0;
  virtual IBinaryProtoBlob* parseBinaryProto(const char* file) noexcept = 0;
  void setProtobufBufferSize(std::size_t) noexcept {}
  virtual void setPluginFactory(IPluginFactory* factory) noexcept = 0;
  virtual void setPluginFactoryExt(IPluginFactoryExt* factory) noexcept = 0;
  virtual void setPluginFactoryV2(IPluginFactoryV2* factory) noexcept = 0;
  virtual void setPluginNamespace(const char* pluginNamespace) noexcept = 0;
};

TENSORRTAPI ICaffeParser* createCaffeParser() noexcept;

/// Does nothing, so the parsers go on working.
inline void shutdownProtobufLibrary() noexcept {}

}  // namespace nvcaffeparser1
