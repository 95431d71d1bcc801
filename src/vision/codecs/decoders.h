#pragma once

#include <cstdint>
#include <string_view>

#include "ingot/segmentation.h"
#include "vision/support.h"

// The codecs' error callbacks throw. The exception passes through their C code, and destructors
// free their state.
namespace ingot::vision {

Image decode_jpeg(std::string_view bytes);
Image decode_png(std::string_view bytes);
Image decode_webp(std::string_view bytes);
Image decode_tiff(std::string_view bytes);
Image decode_bmp(std::string_view bytes);
Image decode_ppm(std::string_view bytes);

/// What a JPEG's header says, for one that any decoder reads alike.
struct PlainJpeg {
  int width;
  int height;
};
/// Nothing unless the bytes are a baseline JPEG in YCbCr that is upright, and ends where it should.
std::optional<PlainJpeg> as_plain_jpeg(std::string_view bytes);
/// Throws where `decode_jpeg` would, in a fraction of its time.
void check_jpeg(std::string_view bytes);

/// The numbers in a PNG as they are stored: its greys, or its places in the palette.
ClassMap decode_class_map(std::string_view bytes);

/// Throws if the size is not positive, or beyond `kMostPixels`.
void check_sides(int64_t width, int64_t height);
/// Black. It checks the sides.
Image blank_image(int64_t width, int64_t height);

/// The unsigned number in `size` bytes at `offset`. Throws if the bytes end before it does.
uint32_t number_at(std::string_view bytes, size_t offset, size_t size, bool big_endian = false);

/// EXIF's orientation, from 1 to 8. It is 1, upright, if the data gives none or is damaged.
int exif_orientation(std::string_view exif);
Image turned_upright(Image image, int orientation);

}  // namespace ingot::vision
