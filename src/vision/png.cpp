#include <png.h>

#include "vision/decoders.h"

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

}  // namespace

Image decode_png(std::string_view bytes) {
  const PngReader reader;
  const auto [png, info] = std::pair(reader.png, reader.info);
  if (!info) throw std::bad_alloc();
  png_set_read_fn(png, &bytes, take_bytes);
  png_read_info(png, info);
  Image image = blank_image(png_get_image_width(png, info), png_get_image_height(png, info));

  png_set_expand(png);
  png_set_scale_16(png);
  png_set_strip_alpha(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int pass = 0; pass < passes; ++pass)
    for (size_t y = 0; y < image.height; ++y) png_read_row(png, &image.pixels[y * image.width * 3], nullptr);
  png_read_end(png, info);

  png_bytep exif = nullptr;
  png_uint_32 exif_size = 0;
  png_get_eXIf_1(png, info, &exif_size, &exif);
  return turned_upright(std::move(image), exif_orientation({reinterpret_cast<const char*>(exif), exif_size}));
}

}  // namespace ingot::vision
