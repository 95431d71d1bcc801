// Bringing weights into the order that layers take.
#pragma once

#include "NvInfer.h"

namespace nvinfer1 {
namespace utils {

/// Transposes, in place, each of `count` matrices that follow one another.
TENSORRTAPI bool transposeSubBuffers(void* matrices, DataType type, int32_t count, int32_t height,
                                     int32_t width) noexcept;

}  // namespace utils
}  // namespace nvinfer1
