#include <png.h>

#include "vision/codecs/decoders.h"
#include "vision/codecs/deep_samples.h"

namespace ingot::vision {
namespace {

struct PngReader {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* message) { fail("cannot decode the PNG: {}", message); },
      [](png_structp, const char* /*warning*/) {});
  png_infop info = png_create_info_struct(png);

  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

void take_bytes(png_structp png, png_bytep to, size_t count) {
  auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > unread.size()) fail("the PNG ends early");
  unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
}

/// Into three samples for each pixel.
template <class Sample>
void read_rows(png_structp png, png_infop info, std::vector<Sample>& samples) {
  const size_t row_size = size_t{3} * png_get_image_width(png, info);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; ++pass)
    for (size_t start = 0; start < samples.size(); start += row_size)
      png_read_row(png, reinterpret_cast<png_bytep>(&samples[start]), nullptr);
}

}  // namespace

Image decode_png(std::string_view bytes) {
  const PngReader reader;
  const auto [png, info] = std::pair(reader.png, reader.info);
  if (!info) throw std::bad_alloc();
  png_set_read_fn(png, &bytes, take_bytes);
  png_read_info(png, info);
  Image image = blank_image(png_get_image_width(png, info), png_get_image_height(png, info));

  png_set_expand(png);
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  if (png_get_bit_depth(png, info) == 16) {
    png_set_swap(png);  // to little-endian, as Ingot's hosts are
    std::vector<uint16_t> samples(image.pixels.size());
    read_rows(png, info, samples);
    set_pixels(image, samples);
  } else {
    read_rows(png, info, image.pixels);
  }
  png_read_end(png, info);

  png_bytep exif = nullptr;
  png_uint_32 exif_size = 0;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  return turned_upright(std::move(image),
                        exif_orientation({reinterpret_cast<const char*>(exif), exif_size}));
}

}  // namespace ingot::vision
