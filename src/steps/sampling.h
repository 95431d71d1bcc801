#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

// Anchors that read a real image at places that a run decides.
namespace ingot {

/// Two real inputs: images [N, C, ...] with up to three spatial axes, and places [N, points..., a
/// coordinate for each of those axes]. The output is [N, C, points...].
struct Sampling {
  enum class Mode { nearest, linear, cubic };
  enum class Padding { zeros, border, reflection };
  enum class Units {
    pixels,
    to_edges,    ///< -1 and 1 are the image's edges
    to_centres,  ///< -1 and 1 are the centres of its first and last pixels
  };
  Mode mode = Mode::linear;
  Padding padding = Padding::zeros;
  Units units = Units::pixels;
};

/// ONNX's RoiAlign. The inputs are real images [N, C, H, W], real corners [R, 4] and each region's
/// int64 image [R, 1]. The output is [R, C, height, width].
struct RegionPooling {
  /// Further out than this, a corner is a fault.
  static constexpr float kFarthestCorner = 1 << 20;

  float scale = 1;
  /// Along each axis of a bin. With 0 they are about a pixel apart.
  int64_t samples = 0;
  bool is_centred = true;
  bool averages = true;
  /// The entry of `Addresses::bad_indices` for an image that is not there. The next is for a
  /// corner.
  size_t check = 0;
};

/// The order of axes that takes an N x C x ... tensor to N x ... x C.
inline std::vector<size_t> channels_last_order(size_t rank) {
  std::vector<size_t> order(rank);
  std::iota(order.begin() + 1, order.end(), 2);
  order.back() = 1;
  return order;
}

}  // namespace ingot
