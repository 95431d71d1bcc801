#include "vision/pipeline/sampling.h"

#include <algorithm>
#include <cmath>

#include "vision/codecs/decoders.h"
#include "vision/pipeline/resize.h"

namespace ingot::vision {
namespace {

constexpr int64_t kOne = 1 << 16;
constexpr Sampling::Matrix kIdentity = {{{kOne, 0, 0, 0}, {0, kOne, 0, 0}, {0, 0, kOne, 0}}};
constexpr size_t kLongestStride = size_t{1} << 30;

bool is_nv12(PixelFormat format) { return format >= PixelFormat::nv12; }

int64_t bytes_per_pixel(PixelFormat format) {
  using enum PixelFormat;
  if (format == rgb || format == bgr) return 3;
  return format == rgba || format == bgra ? 4 : 1;
}

/// From Y, Cb and Cr. A standard is defined by the shares of red and blue in its luma.
Sampling::Matrix colour_matrix(PixelFormat format) {
  const double red = format == PixelFormat::nv12_bt709 ? 0.2126 : 0.299;
  const double blue = format == PixelFormat::nv12_bt709 ? 0.0722 : 0.114;
  const double green = 1 - red - blue;
  const bool is_full_range = format == PixelFormat::nv12_jpeg;
  const int64_t black = is_full_range ? 0 : 16;
  const int64_t luma = std::lround(kOne * (is_full_range ? 1 : 255.0 / 219));
  const double chroma_gain = kOne * (is_full_range ? 2 : 2 * 255.0 / 224);

  const auto row = [&](double of_cb, double of_cr) {
    const int64_t cb = std::lround(chroma_gain * of_cb);
    const int64_t cr = std::lround(chroma_gain * of_cr);
    return std::array{luma, cb, cr, kOne / 2 - black * luma - 128 * (cb + cr)};
  };
  return {row(0, 1 - red), row(-blue * (1 - blue) / green, -red * (1 - red) / green),
          row(1 - blue, 0)};
}

int64_t checked_stride(const Frame& frame) {
  if (!frame.pixels) fail("the frame has no pixels");
  check_sides(frame.width, frame.height);
  // The last pair of chroma is whole even if the width is odd.
  const size_t row_bytes = is_nv12(frame.format) ? frame.width + frame.width % 2
                                                 : frame.width * bytes_per_pixel(frame.format);
  const size_t stride = frame.stride > 0 ? frame.stride : row_bytes;
  if (stride < row_bytes || stride > kLongestStride)
    fail("a row of the frame takes {} bytes, so its stride cannot be {}", row_bytes, stride);
  return static_cast<int64_t>(stride);
}

}  // namespace

Sampling::Sampling(const Frame& frame) : matrix(kIdentity) {
  const int64_t pitch = checked_stride(frame);
  const int64_t step = bytes_per_pixel(frame.format);
  const bool is_blue_first = frame.format == PixelFormat::bgr || frame.format == PixelFormat::bgra;
  for (int64_t i = 0; i < 3; ++i) planes[i] = {step == 1 ? 0 : i, pitch, step, 0};
  if (is_blue_first) std::swap(planes[0], planes[2]);

  if (is_nv12(frame.format)) {
    const int64_t luma_bytes = pitch * frame.height;
    const auto chroma =
        frame.chroma_offset ? static_cast<int64_t>(frame.chroma_offset) : luma_bytes;
    if (chroma < luma_bytes)
      fail("the frame's luma takes {} bytes, so its chroma cannot begin at {}", luma_bytes, chroma);
    planes[1] = {chroma, pitch, 2, 1};
    planes[2] = {chroma + 1, pitch, 2, 1};
    matrix = colour_matrix(frame.format);
  }
  for (const Plane& plane : planes)
    bytes = std::max(bytes, plane.position(frame.height - 1, frame.width - 1) + 1);
}

Frame frame_of(const Image& image) {
  check_size(image);
  return {image.pixels.data(), image.width, image.height};
}

Image to_image(const Frame& frame) {
  if (frame.on_device) fail("the frame is in a device's memory; copy it to the host first");
  const Sampling sampling(frame);
  Image image = blank_image(frame.width, frame.height);
  uint8_t* to = image.pixels.data();
  for (int y = 0; y < frame.height; ++y)
    for (int x = 0; x < frame.width; ++x)
      for (const int colour : sampling.colours(frame, y, x)) *to++ = static_cast<uint8_t>(colour);
  return image;
}

}  // namespace ingot::vision
