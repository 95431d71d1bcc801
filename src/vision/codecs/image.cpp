#include <algorithm>

#include "vision/codecs/decoders.h"

namespace ingot::vision {

using namespace std::string_view_literals;

void check_sides(int64_t width, int64_t height) {
  if (width < 1 || height < 1) fail("an image cannot be {}x{}", width, height);
  if (width > kMostPixels / height)
    fail("the image is {}x{}, but the limit is {} pixels", width, height, kMostPixels);
}

Image blank_image(int64_t width, int64_t height) {
  check_sides(width, height);
  return {static_cast<int>(width), static_cast<int>(height),
          std::vector<uint8_t>(width * height * 3)};
}

uint32_t number_at(std::string_view bytes, size_t offset, size_t size, bool big_endian) {
  if (offset + size > bytes.size()) fail("the image ends early");
  uint32_t number = 0;
  for (size_t i = 0; i < size; ++i)
    number = number << 8 | static_cast<uint8_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
  return number;
}

int exif_orientation(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntryBytes = 12;
  if (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  const auto number = [&](size_t offset, size_t size) {
    return offset + size <= exif.size() ? number_at(exif, offset, size, exif.starts_with("MM")) : 0;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    const uint32_t value = number(entry + 8, 2);
    if (number(entry, 2) == kOrientationTag && value >= 1 && value <= 8)
      return static_cast<int>(value);
  }
  return 1;
}

Image turned_upright(Image image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool swaps_axes = orientation >= 5;
  const bool reverses_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool reverses_rows =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright =
      swaps_axes ? blank_image(image.height, image.width) : blank_image(image.width, image.height);
  const uint8_t* pixel = image.pixels.data();
  for (int row = 0; row < image.height; ++row) {
    for (int column = 0; column < image.width; ++column, pixel += 3) {
      size_t x = reverses_columns ? image.width - 1 - column : column;
      size_t y = reverses_rows ? image.height - 1 - row : row;
      if (swaps_axes) std::swap(x, y);
      std::copy_n(pixel, 3, &upright.pixels[(y * upright.width + x) * 3]);
    }
  }
  return upright;
}

Image decode_image(std::string_view bytes) try {
  const auto has = [&](std::string_view signature, size_t offset = 0) {
    return bytes.size() > offset && bytes.substr(offset).starts_with(signature);
  };
  if (bytes.empty()) fail("the file is empty");
  if (has("\xFF\xD8")) return decode_jpeg(bytes);
  if (has("\x89PNG")) return decode_png(bytes);
  if (has("RIFF") && has("WEBP", 8)) return decode_webp(bytes);
  if (has("II*\0"sv) || has("MM\0*"sv) || has("II+\0"sv) || has("MM\0+"sv))
    return decode_tiff(bytes);
  if (has("BM")) return decode_bmp(bytes);
  if (has("P5") || has("P6")) return decode_ppm(bytes);

  constexpr std::string_view kReadable = "JPEG, PNG, WebP, TIFF, BMP or binary PPM";
  const char* other = has("GIF8")                               ? "a GIF"
                      : has("ftypavi", 4)                       ? "an AVIF"
                      : has("ftyphei", 4) || has("ftypmif1", 4) ? "a HEIC"
                      : has("\xFF\x0A") || has("JXL ", 4)       ? "a JPEG XL"
                                                                : nullptr;
  if (other) fail("this is {} image; convert it to {}", other, kReadable);
  fail("this is not a {} image", kReadable);
} catch (const std::bad_alloc&) {
  fail("out of host memory while decoding the image");
}

Image read_image(const std::filesystem::path& path) { return parse_file(path, decode_image); }

}  // namespace ingot::vision
