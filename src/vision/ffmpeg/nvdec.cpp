#include "vision/ffmpeg/nvdec.h"

#include "vision/cuda_driver.h"

// These are all that FFmpeg's header needs of CUDA's, so that building needs no toolkit.
#define CUDA_VERSION 12000
using CUcontext = struct CUctx_st*;
using CUstream = struct CUstream_st*;
extern "C" {
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_cuda.h>
}

namespace ingot::vision::ffmpeg {
namespace {

/// These standards fix every pixel, so the results do not depend on who decodes.
bool is_bit_exact(const AVCodec& codec) {
  return codec.id == AV_CODEC_ID_H264 || codec.id == AV_CODEC_ID_HEVC ||
         codec.id == AV_CODEC_ID_VP9;
}

bool has_cuda_decoder(const AVCodec& codec) {
  for (int i = 0; avcodec_get_hw_config(&codec, i); ++i)
    if (avcodec_get_hw_config(&codec, i)->device_type == AV_HWDEVICE_TYPE_CUDA) return true;
  return false;
}

/// A container may be given the driver without its part for video.
bool has_video_driver() {
  static const bool is_there = dlopen("libnvcuvid.so.1", RTLD_NOW | RTLD_LOCAL) != nullptr;
  return is_there;
}

}  // namespace

std::optional<Nvdec> Nvdec::open(const Device& device, const AVCodec& codec) {
  if (device.kind != Device::Kind::cuda || !is_bit_exact(codec)) return std::nullopt;
  if (!has_cuda_decoder(codec) || !has_video_driver()) {
    log(Severity::note, fmt::format("decoding on the CPU, as {} has no NVDEC",
                                    has_cuda_decoder(codec) ? "the driver" : "this FFmpeg"));
    return std::nullopt;
  }
  const Stream stream(device);
  Owned<AVBufferRef> shared = own(av_hwdevice_ctx_alloc(AV_HWDEVICE_TYPE_CUDA));
  const auto* generic = reinterpret_cast<AVHWDeviceContext*>(shared->data);
  auto* cuda = static_cast<AVCUDADeviceContext*>(generic->hwctx);
  cuda->stream = static_cast<CUstream>(stream.handle());
  cuda->cuda_ctx = static_cast<CUcontext>(cuda_context_of(stream));
  check(av_hwdevice_ctx_init(shared.get()), "FFmpeg cannot use the GPU");
  return Nvdec(stream, std::move(shared));
}

void Nvdec::attach_to(AVCodecContext& codec) const {
  codec.hw_device_ctx = own(av_buffer_ref(device_.get())).release();
  // Each thread queues a frame ahead, and takes one of the decoder's 32 surfaces.
  codec.thread_count = 4;
}

VideoFrame Nvdec::keep(const AVFrame& decoded, PixelFormat format) const {
  // The stream keeps the CUDA context alive until the frame is freed.
  const auto release = [stream = stream_](AVFrame* unused) { av_frame_free(&unused); };
  const std::shared_ptr<AVFrame> kept(own(av_frame_clone(&decoded)).release(), release);
  // This copies it off the decoder's surface, as the caller may hold any number of frames.
  check(av_frame_make_writable(kept.get()), "cannot keep a frame on the GPU");
  stream_.synchronize();

  // The copy has the padded size that the stream is coded at.
  const auto stride = static_cast<size_t>(kept->linesize[0]);
  const auto chroma_offset = static_cast<size_t>(kept->data[1] - kept->data[0]);
  return {
      .frame = {kept->data[0], decoded.width, decoded.height, stride, format, true, chroma_offset},
      .owner = kept};
}

Owned<AVFrame> downloaded(const AVFrame& decoded) {
  Owned<AVFrame> copy = own(av_frame_alloc());
  check(av_hwframe_transfer_data(copy.get(), &decoded, 0), "cannot fetch a frame from the GPU");
  check(av_frame_copy_props(copy.get(), &decoded), "cannot fetch a frame from the GPU");
  // On a GPU, FFmpeg leaves the top and the left uncropped.
  check(av_frame_apply_cropping(copy.get(), AV_FRAME_CROP_UNALIGNED), "cannot crop a frame");
  return copy;
}

AVPixelFormat layout_of(const AVFrame& decoded) {
  if (!decoded.hw_frames_ctx) return static_cast<AVPixelFormat>(decoded.format);
  return reinterpret_cast<AVHWFramesContext*>(decoded.hw_frames_ctx->data)->sw_format;
}

}  // namespace ingot::vision::ffmpeg
