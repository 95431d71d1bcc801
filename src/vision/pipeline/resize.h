#pragma once

#include <cstdint>

#include "ingot/vision.h"

namespace ingot::vision {

/// One axis of a resize: it is scaled to `scaled` pixels, of which `kept` are kept, from `first`
/// on.
struct Extent {
  int64_t scaled = 0;
  int64_t first = 0;
  int64_t kept = scaled;
};

/// Throws unless the image has pixels, and as many as its sides say.
void check_size(const Image& image);

/// Computes only the part that is kept.
Image resize_and_crop(const Image& image, Extent columns, Extent rows, Filter filter);

}  // namespace ingot::vision
