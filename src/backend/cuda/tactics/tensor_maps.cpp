#include "backend/cuda/tactics/tensor_maps.h"

#include <algorithm>
#include <bit>

namespace ingot::cuda {
namespace {

/// How far beyond the image's last row or column the corners of windows may go.
int64_t upper_corner(const Window2d& window, const View& input, const Shape& output_shape,
                     size_t axis) {
  const int64_t last = (output_shape[2 + axis] - 1) * window.stride[axis] -
                       window.pad_before[axis] - (input.shape[2 + axis] - 1);
  const int64_t declared = window.pad_after[axis] - (window.size[axis] - 1) * window.dilation[axis];
  return std::clamp(declared, last, last + window.stride[axis] - 1);
}

/// A channels-last image in the driver's terms: the axes innermost first, and the pitches in bytes.
struct Layout {
  Layout(const View& input, const TileBox& tile)
      : type(tile.type), swizzle(std::countr_zero(tile.channels * size_of(input.type) / 16)) {
    constexpr std::array<size_t, 4> kAxes{1, 3, 2, 0};
    for (size_t i = 0; i < 4; ++i) sizes[i] = input.shape[kAxes[i]];
    for (size_t i = 0; i < 3; ++i) pitches[i] = input.strides[kAxes[i + 1]] * size_of(input.type);
  }

  int type;
  int swizzle;
  std::array<uint64_t, 4> sizes{};
  std::array<uint64_t, 3> pitches{};
};

}  // namespace

bool is_pointwise(const Window2d& window, const View& input, const Shape& output_shape) {
  return window.taps() == 1 && window.stride == Window2d::Pair{1, 1} &&
         window.pad_before == Window2d::Pair{} && output_shape[2] == input.shape[2] &&
         output_shape[3] == input.shape[3];
}

bool fits_tensor_map(const Window2d& window, const View& input, const Shape& output_shape) {
  return std::ranges::all_of(std::array<size_t, 2>{0, 1}, [&](size_t axis) {
    return window.stride[axis] <= 8 && window.pad_before[axis] <= 127 &&
           std::abs(upper_corner(window, input, output_shape, axis)) <= 127 &&
           (window.size[axis] - 1) * window.dilation[axis] <= 254;
  });
}

TensorMap map_matrix(const View& input, const void* data, const TileBox& tile) {
  const Layout layout(input, tile);
  const std::array sizes{layout.sizes[0], layout.sizes[1] * layout.sizes[2] * layout.sizes[3]};
  const std::array<unsigned, 2> box{static_cast<unsigned>(tile.channels),
                                    static_cast<unsigned>(tile.pixels)};
  const std::array<unsigned, 2> steps{1, 1};
  TensorMap map{};
  check(driver().encode_tiled_map(&map, layout.type, 2, data, sizes.data(), layout.pitches.data(),
                                  box.data(), steps.data(), 0, layout.swizzle, kMapPromotes128Bytes,
                                  0),
        "describe a matrix to the copy engine");
  return map;
}

bool fits_head_map(const View& view) {
  constexpr int64_t kPacket = 8;
  auto is_regular = [&](size_t axis) {
    const int64_t stride = view.strides[axis];
    return view.shape[axis] == 1 || (stride > 0 && stride % kPacket == 0);
  };
  return is_half_width(view.type) && view.strides[3] == 1 && view.offset % kPacket == 0 &&
         is_regular(0) && is_regular(1) && is_regular(2);
}

TensorMap map_heads(const View& view, const void* data, const TileBox& tile) {
  constexpr int kSwizzleOf128Bytes = 3;
  std::array<uint64_t, 4> sizes{};
  std::array<uint64_t, 3> pitches{};
  for (size_t i = 0; i < 4; ++i) sizes[i] = view.shape[3 - i];
  // An axis of size 1 may have any stride, but the driver takes only multiples of 16 bytes.
  for (size_t i = 0; i < 3; ++i)
    pitches[i] = sizes[i + 1] == 1 ? 16 : view.strides[2 - i] * size_of(view.type);
  const std::array<unsigned, 4> box{static_cast<unsigned>(tile.channels),
                                    static_cast<unsigned>(tile.pixels), 1, 1};
  const std::array<unsigned, 4> steps{1, 1, 1, 1};
  TensorMap map{};
  check(
      driver().encode_tiled_map(&map, tile.type, 4, data, sizes.data(), pitches.data(), box.data(),
                                steps.data(), 0, kSwizzleOf128Bytes, kMapPromotes128Bytes, 0),
      "describe a head to the copy engine");
  return map;
}

TensorMap map_patches(const Window2d& window, const View& input, const Shape& output_shape,
                      const void* data, const TileBox& tile) {
  const Layout layout(input, tile);
  auto upper = [&](size_t axis) {
    return static_cast<int>(upper_corner(window, input, output_shape, axis));
  };
  const std::array lowers{static_cast<int>(-window.pad_before[1]),
                          static_cast<int>(-window.pad_before[0])};
  const std::array uppers{upper(1), upper(0)};
  const std::array<unsigned, 4> steps{1, static_cast<unsigned>(window.stride[1]),
                                      static_cast<unsigned>(window.stride[0]), 1};
  TensorMap map{};
  check(driver().encode_im2col_map(&map, layout.type, 4, data, layout.sizes.data(),
                                   layout.pitches.data(), lowers.data(), uppers.data(),
                                   tile.channels, tile.pixels, steps.data(), 0, layout.swizzle,
                                   kMapPromotes128Bytes, 0),
        "describe an image to the copy engine");
  // Drivers up to CUDA 13.1 set a bit that is wrong for tensors under 128 KiB.
  int version = 0;
  driver().version(&version);
  if (version <= 13010 && layout.pitches[2] * layout.sizes[3] < 128 * 1024)
    map.opaque[1] &= ~(1ull << 21);
  return map;
}

}  // namespace ingot::cuda
