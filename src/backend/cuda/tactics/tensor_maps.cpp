#include "backend/cuda/tactics/tensor_maps.h"

#include <algorithm>

namespace ingot::cuda {
namespace {

/// How far beyond the image's last row or column the corners of windows may go.
int64_t upper_corner(const Window2d& window, const View& input, const Shape& output_shape, size_t axis) {
  const int64_t last =
      (output_shape[2 + axis] - 1) * window.stride[axis] - window.pad_before[axis] - (input.shape[2 + axis] - 1);
  const int64_t declared = window.pad_after[axis] - (window.size[axis] - 1) * window.dilation[axis];
  return std::clamp(declared, last, last + window.stride[axis] - 1);
}

}  // namespace

bool is_pointwise(const Window2d& window, const View& input, const Shape& output_shape) {
  return window.taps() == 1 && window.stride == Window2d::Pair{1, 1} && window.pad_before == Window2d::Pair{} &&
         output_shape[2] == input.shape[2] && output_shape[3] == input.shape[3];
}

bool fits_tensor_map(const Window2d& window, const View& input, const Shape& output_shape) {
  return std::ranges::all_of(std::array<size_t, 2>{0, 1}, [&](size_t axis) {
    return window.stride[axis] <= 8 && window.pad_before[axis] <= 127 &&
           std::abs(upper_corner(window, input, output_shape, axis)) <= 127 &&
           (window.size[axis] - 1) * window.dilation[axis] <= 254;
  });
}

TensorMap map_pixels(const Window2d& window, const View& input, const Shape& output_shape, const void* data, int pixels,
                     int channels) {
  auto size = [&](size_t axis) { return static_cast<uint64_t>(input.shape[axis]); };
  auto pitch = [&](size_t axis) { return static_cast<uint64_t>(input.strides[axis]) * size_of(input.type); };
  const std::array pitches{pitch(3), pitch(2), pitch(0)};
  const size_t row_bytes = channels * size_of(input.type);
  const int swizzle = row_bytes == 128  ? 3
                      : row_bytes == 64 ? 2
                                        : 1,
            type = input.type == DataType::float16 ? kMapOfFloat16 : kMapOfBytes;
  TensorMap map{};
  if (is_pointwise(window, input, output_shape)) {
    const std::array sizes{size(1), size(0) * size(2) * size(3)};
    const std::array<unsigned, 2> box{static_cast<unsigned>(channels), static_cast<unsigned>(pixels)}, steps{1, 1};
    check(driver().encode_tiled_map(&map, type, 2, data, sizes.data(), pitches.data(), box.data(), steps.data(), 0,
                                    swizzle, kMapPromotes128Bytes, 0),
          "describe a matrix to the copy engine");
  } else {
    const std::array sizes{size(1), size(3), size(2), size(0)};
    auto upper = [&](size_t axis) { return static_cast<int>(upper_corner(window, input, output_shape, axis)); };
    const std::array lowers{static_cast<int>(-window.pad_before[1]), static_cast<int>(-window.pad_before[0])},
        uppers{upper(1), upper(0)};
    const std::array<unsigned, 4> steps{1, static_cast<unsigned>(window.stride[1]),
                                        static_cast<unsigned>(window.stride[0]), 1};
    check(driver().encode_im2col_map(&map, type, 4, data, sizes.data(), pitches.data(), lowers.data(), uppers.data(),
                                     channels, pixels, steps.data(), 0, swizzle, kMapPromotes128Bytes, 0),
          "describe an image to the copy engine");
    // Drivers up to CUDA 13.1 set a bit that is wrong for tensors under 128 KiB.
    int version = 0;
    driver().version(&version);
    if (version <= 13010 && pitch(0) * size(0) < 128 * 1024) map.opaque[1] &= ~(1ull << 21);
  }
  return map;
}

}  // namespace ingot::cuda
