#include <png.h>

#include "vision/codecs/decoders.h"
#include "vision/codecs/deep_samples.h"
#include "vision/codecs/encoders.h"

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

struct PngWriter {
  png_structp png = png_create_write_struct(
      PNG_LIBPNG_VER_STRING, nullptr,
      [](png_structp, const char* message) { fail("cannot encode the PNG: {}", message); },
      [](png_structp, const char* /*warning*/) {});
  png_infop info = png_create_info_struct(png);

  ~PngWriter() { png_destroy_write_struct(&png, &info); }
};

void append_bytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(from), count);
}

void take_bytes(png_structp png, png_bytep to, size_t count) {
  auto& unread = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > unread.size()) fail("the PNG ends early");
  unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
}

template <class Sample>
void read_rows(png_structp png, png_infop info, std::vector<Sample>& samples) {
  const size_t row_size = samples.size() / png_get_image_height(png, info);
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

ClassMap decode_class_map(std::string_view bytes) {
  if (!bytes.starts_with("\x89PNG")) fail("a mask must be a PNG of class numbers");
  const PngReader reader;
  const auto [png, info] = std::pair(reader.png, reader.info);
  if (!info) throw std::bad_alloc();
  png_set_read_fn(png, &bytes, take_bytes);
  png_read_info(png, info);
  check_sides(png_get_image_width(png, info), png_get_image_height(png, info));
  ClassMap map{static_cast<int>(png_get_image_width(png, info)),
               static_cast<int>(png_get_image_height(png, info))};

  png_set_packing(png);
  png_set_strip_alpha(png);
  const size_t channels = png_get_channels(png, info) < 3 ? 1 : 3;
  std::vector<uint16_t> samples(channels * map.width * map.height);
  if (png_get_bit_depth(png, info) == 16) {
    png_set_swap(png);
    read_rows(png, info, samples);
  } else {
    std::vector<uint8_t> narrow(samples.size());
    read_rows(png, info, narrow);
    samples.assign(narrow.begin(), narrow.end());
  }
  for (size_t i = 0; i < samples.size(); i += channels) {
    if (channels == 3 && (samples[i] != samples[i + 1] || samples[i] != samples[i + 2]))
      fail("it holds colours, but a mask must hold class numbers, as greys or with a palette");
    map.classes.push_back(samples[i]);
  }
  return map;
}

std::string encode_png(const void* samples, int width, int height, int channels, int bits) {
  const PngWriter writer;
  const auto [png, info] = std::pair(writer.png, writer.info);
  if (!info) throw std::bad_alloc();
  std::string bytes;
  png_set_write_fn(png, &bytes, append_bytes, [](png_structp) {});
  png_set_IHDR(png, info, width, height, bits,
               channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_set_compression_level(png, 2);  // zlib's default is several times slower, and gains little
  png_write_info(png, info);
  png_set_swap(png);
  const size_t row_bytes = png_get_rowbytes(png, info);
  for (size_t y = 0; y < height; ++y)
    png_write_row(png, static_cast<png_const_bytep>(samples) + y * row_bytes);
  png_write_end(png, info);
  return bytes;
}

}  // namespace ingot::vision
