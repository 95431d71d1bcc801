#pragma once

#include "backend/cuda/driver.h"
#include "steps/step.h"

namespace ingot::cuda {

/// Whether the output pixels are just the input pixels, so that the input is a plain matrix.
bool is_pointwise(const Window2d& window, const View& input, const Shape& output_shape);

/// Whether the copy engine's im2col mode can walk this window.
bool fits_tensor_map(const Window2d& window, const View& input, const Shape& output_shape);

/// Describes a float16 or 8-bit channels-last image at `data`, to be copied in tiles of `pixels` by
/// `channels`, swizzled. A tile is at most 256 pixels.
TensorMap map_matrix(const View& input, const void* data, int pixels, int channels);
/// The same for one tap of the windows of neighbouring output pixels, of which a tile may have
/// 1,024.
TensorMap map_patches(const Window2d& window, const View& input, const Shape& output_shape,
                      const void* data, int pixels, int channels);

}  // namespace ingot::cuda
