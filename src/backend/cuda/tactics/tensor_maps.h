#pragma once

#include "backend/cuda/driver.h"
#include "steps/step.h"

namespace ingot::cuda {

/// Whether the output pixels are just the input pixels, so that the input is a plain matrix.
bool is_pointwise(const Window2d& window, const View& input, const Shape& output_shape);

/// Whether the copy engine's im2col mode can walk this window.
bool fits_tensor_map(const Window2d& window, const View& input, const Shape& output_shape);

/// What one copy brings to shared memory, swizzled.
struct TileBox {
  /// As `TensorCore::map_type`.
  int type;
  int pixels;
  int channels;
};

/// Describes a channels-last image at `data`. A tile is at most 256 pixels.
TensorMap map_matrix(const View& input, const void* data, const TileBox& tile);
/// The same for one tap of the windows of neighbouring output pixels, of which a tile may have
/// 1,024.
TensorMap map_patches(const Window2d& window, const View& input, const Shape& output_shape,
                      const void* data, const TileBox& tile);

/// Whether the copy engine can walk a float16 [batch, heads, rows, channels].
bool fits_head_map(const View& view);
/// Describes one at `data`. A tile has rows of one head, at most 256.
TensorMap map_heads(const View& view, const void* data, const TileBox& tile);

}  // namespace ingot::cuda
