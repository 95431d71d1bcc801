#pragma once

#include "vision/ffmpeg/ffmpeg.h"

namespace ingot::vision::ffmpeg {

/// A GPU's video decoder, which FFmpeg drives in the CUDA context that engines use.
class Nvdec {
 public:
  /// Nothing unless the device is a GPU, and both its driver and FFmpeg can decode the codec there.
  static std::optional<Nvdec> open(const Device& device, const AVCodec& codec);

  /// Call it before the codec is opened. A profile that the GPU lacks is still decoded on the host.
  void attach_to(AVCodecContext& codec) const;

  /// An NV12 frame that the GPU decoded, left in its memory.
  VideoFrame keep(const AVFrame& decoded, PixelFormat format) const;

 private:
  Nvdec(Stream stream, Owned<AVBufferRef> device)
      : stream_(std::move(stream)), device_(std::move(device)) {}

  Stream stream_;
  Owned<AVBufferRef> device_;
};

/// A copy in host memory of a frame that the GPU decoded.
Owned<AVFrame> downloaded(const AVFrame& decoded);
/// Of the pixels, wherever they are.
AVPixelFormat layout_of(const AVFrame& decoded);

}  // namespace ingot::vision::ffmpeg
