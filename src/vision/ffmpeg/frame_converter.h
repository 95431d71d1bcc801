#pragma once

#include "vision/ffmpeg/nvdec.h"

namespace ingot::vision::ffmpeg {

/// From FFmpeg's frames to Ingot's. Most video stays NV12: that is half as much to move as RGB, and
/// only the pixels that a model samples need their colours.
class FrameConverter {
 public:
  /// What `nvdec` decoded stays on its GPU, unless it has to become RGB.
  VideoFrame convert(const AVFrame& decoded, const std::optional<Nvdec>& nvdec, bool needs_rgb);

 private:
  struct ReleasePool {
    void operator()(AVBufferPool* pool) const { av_buffer_pool_uninit(&pool); }
  };

  VideoFrame convert_on_host(const AVFrame& decoded, PixelFormat format);
  std::shared_ptr<AVBufferRef> take_buffer(size_t bytes);

  Owned<SwsContext> scaler_;
  /// Fresh memory would cost more in page faults than the conversion does.
  std::unique_ptr<AVBufferPool, ReleasePool> pool_;
  size_t pool_bytes_ = 0;
};

}  // namespace ingot::vision::ffmpeg
