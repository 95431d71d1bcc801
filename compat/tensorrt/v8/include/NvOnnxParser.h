// Reading ONNX models.
#pragma once

#include "NvInfer.h"

#define NV_ONNX_PARSER_MAJOR 0
#define NV_ONNX_PARSER_MINOR 1
#define NV_ONNX_PARSER_PATCH 0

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
  kUNSUPPORTED_NODE
};
enum class OnnxParserFlag : int32_t { kNATIVE_INSTANCENORM };

class IParserError {
 public:
  virtual ErrorCode code() const noexcept = 0;
  virtual const char* desc() const noexcept = 0;
  /// The index of the layer, or -1.
  virtual int node() const noexcept = 0;
  const char* file() const noexcept { return ""; }
  const char* func() const noexcept { return "parse"; }
  int line() const noexcept { return 0; }

 protected:
  virtual ~IParserError() = default;
};

/// Parsing makes the network's batch explicit. A node that no operator serves goes to the plugin of
/// its name.
class IParser : public nvinfer1::detail::Owned {
 public:
  /// External data is looked for beside `path`, else in the working folder.
  virtual bool parse(const void* model, size_t size, const char* path = nullptr) noexcept = 0;
  virtual bool parseFromFile(const char* path, int verbosity) noexcept = 0;
  virtual bool supportsOperator(const char* op) const noexcept = 0;
  virtual int getNbErrors() const noexcept = 0;
  virtual const IParserError* getError(int index) const noexcept = 0;
  virtual void clearErrors() noexcept = 0;
  void setFlag(OnnxParserFlag) noexcept {}
  void clearFlag(OnnxParserFlag) noexcept {}
};

TENSORRTAPI IParser* createParser(nvinfer1::INetworkDefinition& network,
                                  nvinfer1::ILogger& logger) noexcept;

}  // namespace nvonnxparser
