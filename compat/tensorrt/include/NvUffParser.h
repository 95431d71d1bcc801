// Ingot does not read UFF. Programs that mention it compile, and `parse` logs what to do instead.
#pragma once

#include "NvInfer.h"

namespace nvuffparser {

enum class UffInputOrder : int32_t { kNCHW, kNHWC, kNC };

class TENSORRTAPI IUffParser : public nvinfer1::detail::Reporting {
 public:
  bool registerInput(const char*, nvinfer1::Dims, UffInputOrder = UffInputOrder::kNCHW) noexcept {
    return true;
  }
  bool registerOutput(const char*) noexcept { return true; }
  bool parse(const char* file, nvinfer1::INetworkDefinition& network,
             nvinfer1::DataType = nvinfer1::DataType::kFLOAT) noexcept;
  bool parseBuffer(const char*, std::size_t, nvinfer1::INetworkDefinition& network,
                   nvinfer1::DataType = nvinfer1::DataType::kFLOAT) noexcept {
    return parse("", network);
  }
};

TENSORRTAPI IUffParser* createUffParser() noexcept;
inline void shutdownProtobufLibrary() noexcept {}

}  // namespace nvuffparser
