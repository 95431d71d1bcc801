// clang-format off: each of these headers needs the one before it
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <memory>

#include "vision/codecs/decoders.h"
#include "vision/codecs/encoders.h"

namespace ingot::vision {
namespace {

[[noreturn]] void throw_error(j_common_ptr decoder) {
  if (decoder->err->msg_code == JWRN_JPEG_EOF) fail("the JPEG ends early");
  char message[JMSG_LENGTH_MAX];
  decoder->err->format_message(decoder, message);
  fail("cannot {} the JPEG: {}", decoder->is_decompressor ? "decode" : "encode", message);
}

/// libjpeg only warns of missing or corrupt data, and makes up the rest of the picture.
void throw_on_damage(j_common_ptr decoder, int level) {
  const int code = decoder->err->msg_code;
  const bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                           code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !is_harmless) throw_error(decoder);
}

int orientation_of(const jpeg_decompress_struct& decoder) {
  for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with("Exif")) return exif_orientation(data);
  }
  return 1;
}

/// Adobe's files store the inks inverted, so that 255 is no ink.
void convert_inks(const std::vector<uint8_t>& cmyk, bool is_inverted, uint8_t* rgb) {
  const auto light = [&](size_t i) { return is_inverted ? cmyk[i] : 255 - cmyk[i]; };
  for (size_t i = 0; i < cmyk.size(); i += 4)
    for (size_t channel = 0; channel < 3; ++channel)
      *rgb++ = (light(i + channel) * light(i + 3) + 127) / 255;
}

/// A decoder that has read the header.
class JpegReader {
 public:
  explicit JpegReader(std::string_view bytes) {
    decoder.err = jpeg_std_error(&errors_);
    errors_.error_exit = throw_error;
    errors_.emit_message = throw_on_damage;
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&decoder, TRUE);
  }

  jpeg_decompress_struct decoder{};

 private:
  jpeg_error_mgr errors_{};
  std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> guard_{
      &decoder, jpeg_destroy_decompress};
};

}  // namespace

std::optional<PlainJpeg> as_plain_jpeg(std::string_view bytes) {
  if (!bytes.starts_with("\xFF\xD8") || !bytes.ends_with("\xFF\xD9")) return std::nullopt;
  const JpegReader reader(bytes);
  const jpeg_decompress_struct& header = reader.decoder;
  const bool is_baseline = !header.progressive_mode && !header.arith_code;
  if (!is_baseline || header.jpeg_color_space != JCS_YCbCr || orientation_of(header) != 1)
    return std::nullopt;
  check_sides(header.image_width, header.image_height);
  return PlainJpeg{static_cast<int>(header.image_width), static_cast<int>(header.image_height)};
}

void check_jpeg(std::string_view bytes) {
  JpegReader reader(bytes);
  jpeg_decompress_struct& decoder = reader.decoder;
  // All the codes are read, but a block gives just one pixel.
  decoder.scale_denom = DCTSIZE;
  jpeg_start_decompress(&decoder);
  std::vector<uint8_t> row(size_t{decoder.output_width} * decoder.output_components);
  JSAMPROW target = row.data();
  while (decoder.output_scanline < decoder.output_height) jpeg_read_scanlines(&decoder, &target, 1);
}

Image decode_jpeg(std::string_view bytes) {
  JpegReader reader(bytes);
  jpeg_decompress_struct& decoder = reader.decoder;
  Image image = blank_image(decoder.image_width, decoder.image_height);
  const bool is_cmyk = decoder.num_components == 4;
  std::vector<uint8_t> inks(is_cmyk ? size_t{4} * image.width : 0);
  decoder.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&decoder);
  for (size_t y = 0; y < image.height; ++y) {
    uint8_t* row = &image.pixels[y * image.width * 3];
    JSAMPROW target = is_cmyk ? inks.data() : row;
    jpeg_read_scanlines(&decoder, &target, 1);
    if (is_cmyk) convert_inks(inks, decoder.saw_Adobe_marker, row);
  }
  return turned_upright(std::move(image), orientation_of(decoder));
}

std::string encode_jpeg(const Image& image) {
  constexpr int kQuality = 92;
  jpeg_error_mgr errors{};
  jpeg_compress_struct encoder{};
  encoder.err = jpeg_std_error(&errors);
  errors.error_exit = throw_error;
  jpeg_create_compress(&encoder);
  const std::unique_ptr<jpeg_compress_struct, void (*)(j_compress_ptr)> guard(
      &encoder, jpeg_destroy_compress);
  encoder.image_width = image.width;
  encoder.image_height = image.height;
  encoder.input_components = 3;
  encoder.in_color_space = JCS_RGB;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, kQuality, TRUE);
  // Colour at full resolution keeps thin lines and small text sharp.
  encoder.comp_info[0].h_samp_factor = encoder.comp_info[0].v_samp_factor = 1;

  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&encoder, &bytes, &size);
  const auto release = [](unsigned char** pointer) { std::free(*pointer); };
  const std::unique_ptr<unsigned char*, decltype(release)> owner(&bytes);
  jpeg_start_compress(&encoder, TRUE);
  for (size_t y = 0; y < image.height; ++y) {
    auto* row = const_cast<uint8_t*>(&image.pixels[y * image.width * 3]);
    jpeg_write_scanlines(&encoder, &row, 1);
  }
  jpeg_finish_compress(&encoder);
  return {reinterpret_cast<char*>(bytes), size};
}

}  // namespace ingot::vision
