#include "vision/ffmpeg/frame_converter.h"

namespace ingot::vision::ffmpeg {
namespace {

/// swscale's vectors may write past a row's end.
constexpr int kRowAlignment = 64;

bool is_full_range(const AVFrame& frame) {
  return frame.color_range == AVCOL_RANGE_JPEG || frame.format == AV_PIX_FMT_YUVJ420P;
}

/// RGB unless one of the NV12 formats holds the frame as it is. Video that does not name its
/// colours has BT.601's, as in FFmpeg and OpenCV.
PixelFormat format_for(const AVFrame& frame) {
  const AVPixelFormat layout = layout_of(frame);
  const bool is_420 =
      layout == AV_PIX_FMT_YUV420P || layout == AV_PIX_FMT_YUVJ420P || layout == AV_PIX_FMT_NV12;
  const bool is_even = frame.width % 2 == 0 && frame.height % 2 == 0;
  if (!is_420 || !is_even) return PixelFormat::rgb;
  const AVColorSpace space = frame.colorspace;
  if (space == AVCOL_SPC_UNSPECIFIED || space == AVCOL_SPC_BT470BG || space == AVCOL_SPC_SMPTE170M)
    return is_full_range(frame) ? PixelFormat::nv12_jpeg : PixelFormat::nv12;
  return space == AVCOL_SPC_BT709 && !is_full_range(frame) ? PixelFormat::nv12_bt709
                                                           : PixelFormat::rgb;
}

}  // namespace

VideoFrame FrameConverter::convert(const AVFrame& decoded, const std::optional<Nvdec>& nvdec,
                                   bool needs_rgb) {
  const PixelFormat format = needs_rgb ? PixelFormat::rgb : format_for(decoded);
  if (!decoded.hw_frames_ctx) return convert_on_host(decoded, format);
  const bool needs_cropping = decoded.crop_left > 0 || decoded.crop_top > 0;
  if (format == PixelFormat::rgb || needs_cropping)
    return convert_on_host(*downloaded(decoded), format);
  return nvdec->keep(decoded, format);
}

VideoFrame FrameConverter::convert_on_host(const AVFrame& decoded, PixelFormat format) {
  const int width = decoded.width;
  const int height = decoded.height;
  const bool is_rgb = format == PixelFormat::rgb;
  auto from = static_cast<AVPixelFormat>(decoded.format);
  // To NV12 the bytes are only moved, whatever their range is.
  if (!is_rgb && from == AV_PIX_FMT_YUVJ420P) from = AV_PIX_FMT_YUV420P;
  const int flags = is_rgb ? SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT : SWS_POINT;
  scaler_.reset(sws_getCachedContext(scaler_.release(), width, height, from, width, height,
                                     is_rgb ? AV_PIX_FMT_RGB24 : AV_PIX_FMT_NV12, flags, nullptr,
                                     nullptr, nullptr));
  if (!scaler_) fail("FFmpeg cannot convert its pixels");
  if (is_rgb) {
    constexpr int kNeutral = 1 << 16;
    const int* colours = sws_getCoefficients(decoded.colorspace);
    sws_setColorspaceDetails(scaler_.get(), colours, is_full_range(decoded), colours, 1, 0,
                             kNeutral, kNeutral);
  }

  const int stride = FFALIGN(is_rgb ? 3 * width : width, kRowAlignment);
  const size_t plane_bytes = static_cast<size_t>(stride) * height;
  const auto buffer = take_buffer((is_rgb ? plane_bytes : plane_bytes * 3 / 2) + kRowAlignment);
  uint8_t* const planes[4] = {buffer->data, is_rgb ? nullptr : buffer->data + plane_bytes};
  const int strides[4] = {stride, is_rgb ? 0 : stride};
  check(sws_scale(scaler_.get(), decoded.data, decoded.linesize, 0, height, planes, strides),
        "cannot convert its pixels");
  return {.frame = {buffer->data, width, height, static_cast<size_t>(stride), format},
          .owner = buffer};
}

std::shared_ptr<AVBufferRef> FrameConverter::take_buffer(size_t bytes) {
  if (bytes != pool_bytes_) pool_.reset(av_buffer_pool_init(bytes, nullptr));
  pool_bytes_ = bytes;
  AVBufferRef* const buffer = pool_ ? av_buffer_pool_get(pool_.get()) : nullptr;
  if (!buffer) throw std::bad_alloc();
  return {buffer, [](AVBufferRef* unused) { av_buffer_unref(&unused); }};
}

}  // namespace ingot::vision::ffmpeg
