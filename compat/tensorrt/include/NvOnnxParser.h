// Reading ONNX models.
#pragma once

#include <utility>
#include <vector>

#include "NvInfer.h"

#define NV_ONNX_PARSER_MAJOR 0
#define NV_ONNX_PARSER_MINOR 1
#define NV_ONNX_PARSER_PATCH 0
#define NV_ONNX_PARSER_VERSION 100

/// Runs of nodes, each with whether it is supported.
using SubGraph_t = std::pair<std::vector<size_t>, bool>;
using SubGraphCollection_t = std::vector<SubGraph_t>;

namespace nvonnxparser {

enum class ErrorCode : int {
  kSUCCESS,
  kINTERNAL_ERROR,
  kMEM_ALLOC_FAILED,
  kMODEL_DESERIALIZE_FAILED,
  kINVALID_VALUE,
  kINVALID_GRAPH,
  kINVALID_NODE,
  kUNSUPPORTED_GRAPH,
  kUNSUPPORTED_NODE,
  kUNSUPPORTED_NODE_ATTR,
  kUNSUPPORTED_NODE_INPUT,
  kUNSUPPORTED_NODE_DATATYPE,
  kUNSUPPORTED_NODE_DYNAMIC,
  kUNSUPPORTED_NODE_SHAPE,
  kREFIT_FAILED
};
enum class OnnxParserFlag : int32_t {
  kNATIVE_INSTANCENORM,
  kENABLE_UINT8_AND_ASYMMETRIC_QUANTIZATION_DLA,
  kREPORT_CAPABILITY_DLA,
  kENABLE_PLUGIN_OVERRIDE,
  kADJUST_FOR_DLA
};
using OnnxParserFlags = uint32_t;

class IParserError {
 public:
  virtual ErrorCode code() const noexcept = 0;
  virtual const char* desc() const noexcept = 0;
  /// The index of the layer, or -1.
  virtual int node() const noexcept = 0;
  virtual const char* nodeName() const noexcept = 0;
  virtual const char* nodeOperator() const noexcept = 0;
  const char* const* localFunctionStack() const noexcept { return nullptr; }
  int32_t localFunctionStackSize() const noexcept { return 0; }
  const char* file() const noexcept { return ""; }
  const char* func() const noexcept { return "parse"; }
  int line() const noexcept { return 0; }

 protected:
  virtual ~IParserError() = default;
};

/// Parsing makes the network's batch explicit. A node that no operator serves goes to the plugin of
/// its name.
class IParser : public nvinfer1::detail::Reporting {
 public:
  /// External data is looked for beside `path`, else in the working folder.
  virtual bool parse(const void* model, size_t size, const char* path = nullptr) noexcept = 0;
  virtual bool parseFromFile(const char* path, int verbosity) noexcept = 0;
  virtual bool supportsOperator(const char* op) const noexcept = 0;
  virtual int getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
  /// Output `index` of the layer with that name, or null.
  virtual const nvinfer1::ITensor* getLayerOutputTensor(const char* layer,
                                                        int64_t index) noexcept = 0;

  bool parseWithWeightDescriptors(const void* model, size_t size) noexcept {
    return parse(model, size);
  }
  /// It parses the model, and lists no subgraphs.
  bool supportsModel(const void* model, size_t size, SubGraphCollection_t&,
                     const char* path = nullptr) noexcept {
    return parse(model, size, path);
  }
  bool supportsModelV2(const void* model, size_t size, const char* path = nullptr) noexcept {
    return parse(model, size, path);
  }
  const char* const* getUsedVCPluginLibraries(int64_t& count) const noexcept {
    count = 0;
    return nullptr;
  }
  bool setBuilderConfig(const nvinfer1::IBuilderConfig*) noexcept { return true; }

  /// Only `kENABLE_PLUGIN_OVERRIDE` has a meaning: a plugin then comes before an operator of its
  /// name.
  INGOT_OPTION(OnnxParserFlags, Flags, 0)
  INGOT_FLAG_CALLS(OnnxParserFlag, Flag)
};

/// Refits an engine with the weights of a model that is like the one it was built from.
class IParserRefitter : public nvinfer1::detail::Reporting {
 public:
  virtual bool refitFromBytes(const void* model, size_t size,
                              const char* path = nullptr) noexcept = 0;
  virtual bool refitFromFile(const char* path) noexcept = 0;
  virtual int32_t getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int32_t index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
};

TENSORRTAPI IParser* createParser(nvinfer1::INetworkDefinition& network,
                                  nvinfer1::ILogger& logger) noexcept;
TENSORRTAPI IParserRefitter* createParserRefitter(nvinfer1::IRefitter& refitter,
                                                  nvinfer1::ILogger& logger) noexcept;

}  // namespace nvonnxparser

extern "C" TENSORRTAPI void* createNvOnnxParser_INTERNAL(void* network, void* logger,
                                                         int version) noexcept;
extern "C" TENSORRTAPI void* createNvOnnxParserRefitter_INTERNAL(void* refitter, void* logger,
                                                                 int32_t version) noexcept;
inline int getNvOnnxParserVersion() noexcept { return NV_ONNX_PARSER_VERSION; }
