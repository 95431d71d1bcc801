#include <webp/decode.h>

#include "vision/codecs/decoders.h"

namespace ingot::vision {
namespace {

std::string_view exif_chunk(std::string_view riff) {
  constexpr size_t kFirstChunk = 12;
  constexpr size_t kHeaderBytes = 8;
  for (size_t at = kFirstChunk; at + kHeaderBytes <= riff.size();) {
    const size_t size = number_at(riff, at + 4, 4);
    if (riff.substr(at, 4) == "EXIF") return riff.substr(at + kHeaderBytes, size);
    at += kHeaderBytes + size + size % 2;
  }
  return {};
}

}  // namespace

Image decode_webp(std::string_view bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(data, bytes.size(), &features) != VP8_STATUS_OK)
    fail("the WebP's header is damaged");
  if (features.has_animation) fail("this is an animated WebP, not one image");
  Image image = blank_image(features.width, features.height);
  if (!WebPDecodeRGBInto(data, bytes.size(), image.pixels.data(), image.pixels.size(),
                         image.width * 3))
    fail("the WebP is damaged or ends early");
  return turned_upright(std::move(image), exif_orientation(exif_chunk(bytes)));
}

}  // namespace ingot::vision
