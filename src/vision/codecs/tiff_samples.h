#pragma once

#include <tiffio.h>

#include "ingot/vision.h"

// libtiff's own conversion to RGB takes every sample as unsigned and as using all its bits.
namespace ingot::vision {

/// Whether the picture is grey or RGB, with samples that are signed, real or deeper than 8 bits.
bool has_deep_samples(TIFF* tiff);

/// Fills `image`, which has the picture's size. False if libtiff reported an error.
bool read_deep_samples(TIFF* tiff, Image& image);

}  // namespace ingot::vision
