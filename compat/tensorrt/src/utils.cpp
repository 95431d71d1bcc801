#include <cstring>

#include "NvUtils.h"
#include "support.h"

bool nvinfer1::utils::transposeSubBuffers(void* matrices, DataType type, int32_t count,
                                          int32_t height, int32_t width) noexcept {
  using namespace ingot::trt;
  return succeeds(::getLogger(), "transposeSubBuffers", [&] {
    if (!matrices || type == DataType::kINT4 || type == DataType::kFP4)
      fail("it needs elements of whole bytes");
    const ingot::Tensor before =
        ingot::Tensor(type_of(type), {count, height, width}, matrices).clone();
    const size_t bytes = size_of(before.type());
    auto* next = static_cast<char*>(matrices);
    for (int64_t matrix = 0; matrix < count; ++matrix)
      for (int64_t column = 0; column < width; ++column)
        for (int64_t row = 0; row < height; ++row, next += bytes)
          std::memcpy(next,
                      before.data<char>() + ((matrix * height + row) * width + column) * bytes,
                      bytes);
  });
}
