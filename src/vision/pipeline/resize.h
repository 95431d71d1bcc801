#pragma once

#include <cstdint>

#include "ingot/vision.h"

namespace ingot::vision {

/// One axis of a resize: it is scaled to `scaled` pixels, of which `kept` are kept, from `first`
/// on. In a letterbox that reaches beyond the image, and `first` may be negative.
struct Extent {
  int64_t scaled = 0;
  int64_t first = 0;
  int64_t kept = scaled;
};

/// Throws unless the image has pixels, and as many as its sides say.
void check_size(const Image& image);

/// Computes only the part that is kept, of a frame in host memory. Beyond it there is `fill`.
Image resize_and_crop(const Frame& frame, Extent columns, Extent rows, Filter filter,
                      uint8_t fill = 0);

}  // namespace ingot::vision
