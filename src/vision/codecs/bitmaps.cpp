// BMP and PPM, which hold their pixels uncompressed.
#include <bit>
#include <charconv>

#include "vision/codecs/decoders.h"
#include "vision/codecs/deep_samples.h"

namespace ingot::vision {
namespace {

uint8_t to_byte(uint64_t value, uint64_t most) {
  return (std::min(value, most) * 255 + most / 2) / most;
}

/// The next number of a PPM's header, after any blank space and comments.
int take_number(std::string_view& bytes) {
  while (!bytes.empty() && (bytes[0] == '#' || std::isspace(static_cast<unsigned char>(bytes[0]))))
    bytes.remove_prefix(bytes[0] == '#' ? std::min(bytes.find_first_of("\r\n"), bytes.size()) : 1);
  int number = 0;
  const char* end = std::from_chars(bytes.data(), bytes.data() + bytes.size(), number).ptr;
  bytes.remove_prefix(end - bytes.data());
  if (number < 1 || bytes.empty()) fail("the PPM's header is damaged");
  return number;
}

}  // namespace

Image decode_bmp(std::string_view bytes) {
  constexpr uint32_t kUncompressed = 0;
  constexpr uint32_t kBitFields = 3;
  constexpr size_t kFileHeaderBytes = 14;
  constexpr size_t kMasks = 54;
  const size_t start = number_at(bytes, 10, 4);
  const size_t header_bytes = number_at(bytes, 14, 4);
  const int64_t width = static_cast<int32_t>(number_at(bytes, 18, 4));
  const int64_t signed_height = static_cast<int32_t>(number_at(bytes, 22, 4));
  const size_t bits = number_at(bytes, 28, 2);
  const uint32_t compression = number_at(bytes, 30, 4);
  if (header_bytes < 40 || (compression != kUncompressed && compression != kBitFields))
    fail("this kind of BMP (compressed, or OS/2's) is not supported; convert it to PNG");
  if (bits != 24 && (bits > 32 || !std::has_single_bit(bits)))
    fail("a BMP cannot have {} bits a pixel", bits);

  std::array<uint32_t, 3> masks = {0xFF0000, 0xFF00, 0xFF};
  if (bits == 16) masks = {0x7C00, 0x3E0, 0x1F};
  for (size_t i = 0; compression == kBitFields && i < 3; ++i) {
    masks[i] = number_at(bytes, kMasks + 4 * i, 4);
    if (masks[i] == 0) fail("the BMP's colour masks are damaged");
  }

  Image image = blank_image(width, std::abs(signed_height));
  const size_t row_bytes = (width * bits + 31) / 32 * 4;
  uint8_t* to = image.pixels.data();
  for (size_t y = 0; y < image.height; ++y) {
    const size_t row = start + row_bytes * (signed_height < 0 ? y : image.height - 1 - y);
    for (size_t bit = 0; bit < width * bits; bit += bits) {
      uint32_t colour = number_at(bytes, row + bit / 8, (bits + 7) / 8);
      if (bits <= 8) {
        const size_t index = colour >> (8 - bits - bit % 8) & ((1u << bits) - 1);
        colour = number_at(bytes, kFileHeaderBytes + header_bytes + 4 * index, 3);
      }
      for (const uint32_t mask : masks) *to++ = to_byte(colour & mask, mask);
    }
  }
  return image;
}

Image decode_ppm(std::string_view bytes) {
  const bool is_grey = bytes[1] == '5';
  bytes.remove_prefix(2);
  const int width = take_number(bytes);
  const int height = take_number(bytes);
  const int most = take_number(bytes);
  bytes.remove_prefix(1);
  const size_t sample_bytes = most > 255 ? 2 : 1;
  Image image = blank_image(width, height);
  // Writers give this maximum to any 16-bit array, whatever it holds.
  if (most == UINT16_MAX) {
    std::vector<uint16_t> samples(image.pixels.size() / (is_grey ? 3 : 1));
    for (size_t i = 0; i < samples.size(); ++i) samples[i] = number_at(bytes, 2 * i, 2, true);
    set_pixels(image, samples);
    return image;
  }
  for (size_t i = 0; i < image.pixels.size(); ++i)
    image.pixels[i] =
        to_byte(number_at(bytes, (is_grey ? i / 3 : i) * sample_bytes, sample_bytes, true), most);
  return image;
}

}  // namespace ingot::vision
