#include "vision/codecs/tiff_samples.h"

#include <algorithm>

#include "vision/codecs/deep_samples.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

template <class Value = uint16_t>
Value field(TIFF* tiff, uint32_t tag, Value fallback = 0) {
  TIFFGetFieldDefaulted(tiff, tag, &fallback);
  return fallback;
}

uint16_t photometric_of(TIFF* tiff) {
  const bool has_colours = field(tiff, TIFFTAG_SAMPLESPERPIXEL) >= 3;
  return field<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC,
                         has_colours ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
}

SampleType sample_type(TIFF* tiff) {
  const int bits = field(tiff, TIFFTAG_BITSPERSAMPLE);
  const int format = field(tiff, TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID)
    return {SampleKind::unsigned_integer, bits};
  if (format == SAMPLEFORMAT_INT) return {SampleKind::signed_integer, bits};
  if (format == SAMPLEFORMAT_IEEEFP) return {SampleKind::real, bits};
  fail("the TIFF's sample format is {}, which is neither integers nor real numbers", format);
}

DataType element_type(SampleType type) {
  using enum SampleKind;
  constexpr struct {
    SampleKind kind;
    int bits;
    DataType element;
  } kTypes[] = {{unsigned_integer, 16, DataType::uint16},
                {unsigned_integer, 32, DataType::uint32},
                {unsigned_integer, 64, DataType::uint64},
                {signed_integer, 8, DataType::int8},
                {signed_integer, 16, DataType::int16},
                {signed_integer, 32, DataType::int32},
                {signed_integer, 64, DataType::int64},
                {real, 16, DataType::float16},
                {real, 32, DataType::float32},
                {real, 64, DataType::float64}};
  for (const auto& [kind, bits, element] : kTypes)
    if (kind == type.kind && bits == type.bits) return element;
  fail("the TIFF's sample format is not supported with {} bits; convert it to 8 or 16", type.bits);
}

/// Samples of 9 to 15 bits follow each other with no padding, the highest bit first.
Tensor unpacked(const uint8_t* row, int64_t count, int bits) {
  const Tensor values(DataType::float32, {count});
  uint32_t window = 0;
  int held = 0;
  for (float& value : std::span(values.data<float>(), count)) {
    for (; held < bits; held += 8) window = window << 8 | *row++;
    held -= bits;
    value = static_cast<float>(window >> held);
    window &= (1u << held) - 1;
  }
  return values;
}

Tensor row_as_floats(uint8_t* row, int64_t count, SampleType type) {
  if (type.kind == SampleKind::unsigned_integer && type.bits < 16)
    return unpacked(row, count, type.bits);
  return Tensor(element_type(type), {count}, row).cast(DataType::float32);
}

/// Reads strips or tiles, which both are blocks of rows, into one array with colours side by side.
class SampleReader {
 public:
  SampleReader(TIFF* tiff, const Image& image, size_t colours)
      : tiff_(tiff),
        type_(sample_type(tiff)),
        width_(image.width),
        height_(image.height),
        colours_(colours) {
    const size_t per_pixel = field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    if (per_pixel < colours) fail("the TIFF is RGB, but has {} samples a pixel", per_pixel);
    is_planar_ = field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    stride_ = is_planar_ ? 1 : per_pixel;
    if (TIFFIsTiled(tiff)) {
      block_width_ = field<uint32_t>(tiff, TIFFTAG_TILEWIDTH);
      block_height_ = field<uint32_t>(tiff, TIFFTAG_TILELENGTH);
    } else {
      block_width_ = width_;
      block_height_ = std::min<size_t>(field<uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP), height_);
    }
    row_bytes_ = (block_width_ * stride_ * type_.bits + 7) / 8;
    constexpr size_t kMostBlockBytes = 8 * kMostPixels;
    if (row_bytes_ == 0 || block_height_ == 0 || row_bytes_ > kMostBlockBytes / block_height_)
      fail("the TIFF's strips or tiles are {}x{}, which is empty or too large", block_width_,
           block_height_);
    block_.resize(row_bytes_ * block_height_);
    samples.resize(width_ * height_ * colours);
  }

  bool read_all() {
    const size_t planes = is_planar_ ? colours_ : 1;
    for (size_t plane = 0; plane < planes; ++plane)
      for (size_t top = 0; top < height_; top += block_height_)
        for (size_t left = 0; left < width_; left += block_width_)
          if (!read_block(left, top, plane)) return false;
    return true;
  }

  std::vector<float> samples;

 private:
  tmsize_t decode_block(size_t left, size_t top, size_t plane) {
    if (TIFFIsTiled(tiff_)) {
      const uint32_t tile = TIFFComputeTile(tiff_, left, top, 0, plane);
      return TIFFReadEncodedTile(tiff_, tile, block_.data(), std::ssize(block_));
    }
    const uint32_t strip = TIFFComputeStrip(tiff_, top, plane);
    return TIFFReadEncodedStrip(tiff_, strip, block_.data(), std::ssize(block_));
  }

  bool read_block(size_t left, size_t top, size_t plane) {
    const size_t rows = std::min(block_height_, height_ - top);
    const size_t columns = std::min(block_width_, width_ - left);
    const tmsize_t decoded = decode_block(left, top, plane);
    if (decoded < static_cast<tmsize_t>(rows * row_bytes_)) return false;

    const size_t colours_in_block = is_planar_ ? 1 : colours_;
    for (size_t row = 0; row < rows; ++row) {
      const Tensor values =
          row_as_floats(&block_[row * row_bytes_], static_cast<int64_t>(columns * stride_), type_);
      const size_t first_pixel = (top + row) * width_ + left;
      for (size_t column = 0; column < columns; ++column) {
        const float* from = values.data<float>() + column * stride_;
        std::copy_n(from, colours_in_block, &samples[(first_pixel + column) * colours_ + plane]);
      }
    }
    return true;
  }

  TIFF* tiff_;
  SampleType type_;
  size_t width_;
  size_t height_;
  size_t colours_;
  bool is_planar_ = false;
  /// Samples from one pixel of a block to the next.
  size_t stride_ = 0;
  size_t block_width_ = 0;
  size_t block_height_ = 0;
  size_t row_bytes_ = 0;
  std::vector<uint8_t> block_;
};

}  // namespace

bool has_deep_samples(TIFF* tiff) {
  const SampleType type = sample_type(tiff);
  const bool is_unsigned = type.kind == SampleKind::unsigned_integer;
  if (is_unsigned && type.bits <= 8) return false;
  switch (photometric_of(tiff)) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_RGB: return true;
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_LOGL:
    case PHOTOMETRIC_LOGLUV: return false;  // signed by definition, which libtiff knows
    default: break;
  }
  if (!is_unsigned)
    fail("a TIFF with a signed or floating-point sample format must be grey or RGB");
  return false;
}

bool read_deep_samples(TIFF* tiff, Image& image) {
  const uint16_t photometric = photometric_of(tiff);
  SampleReader reader(tiff, image, photometric == PHOTOMETRIC_RGB ? 3 : 1);
  if (!reader.read_all()) return false;
  set_pixels(image, reader.samples, sample_type(tiff));
  if (photometric == PHOTOMETRIC_MINISWHITE)
    for (uint8_t& value : image.pixels) value = 255 - value;
  return true;
}

}  // namespace ingot::vision
