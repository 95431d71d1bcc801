#include "vision/ffmpeg/container.h"
#include "vision/ffmpeg/frame_converter.h"

namespace ingot::vision::ffmpeg {
namespace {

const AVCodec& decoder_for(const AVStream& stream) {
  const AVCodec* decoder = avcodec_find_decoder(stream.codecpar->codec_id);
  if (!decoder) fail("this FFmpeg cannot decode {}", avcodec_get_name(stream.codecpar->codec_id));
  return *decoder;
}

Owned<AVCodecContext> open_codec(const AVStream& stream, SourceKind kind,
                                 const std::optional<Nvdec>& nvdec) {
  const AVCodec* decoder = &decoder_for(stream);
  Owned<AVCodecContext> codec = own(avcodec_alloc_context3(decoder));
  check(avcodec_parameters_to_context(codec.get(), stream.codecpar), "cannot decode it");
  codec->pkt_timebase = stream.time_base;
  codec->max_pixels = kMostPixels;
  codec->thread_count = 0;  // one a core
  // Each thread that takes whole frames delays the stream by one.
  codec->thread_type =
      kind == SourceKind::file ? FF_THREAD_FRAME | FF_THREAD_SLICE : FF_THREAD_SLICE;
  // Otherwise a decoder makes up what is missing, and with several threads does not always say so.
  codec->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  if (nvdec) nvdec->attach_to(*codec);
  check(avcodec_open2(codec.get(), decoder, nullptr), "cannot decode it");
  return codec;
}

class Decoder final : public VideoDecoder {
 public:
  Decoder(const std::string& source, SourceKind kind, const Device& device,
          const std::atomic<bool>& is_stopped)
      : container_(source, kind, is_stopped),
        nvdec_(Nvdec::open(device, decoder_for(container_.stream()))),
        codec_(open_codec(container_.stream(), kind, nvdec_)) {}

  double rate() const override { return container_.rate(); }
  int orientation() const override { return container_.orientation(); }

  std::optional<VideoFrame> read() override {
    while (true) {
      int status = avcodec_receive_frame(codec_.get(), decoded_.get());
      if (status >= 0) return take_decoded();
      if (status == AVERROR(EAGAIN)) status = avcodec_send_packet(codec_.get(), container_.read());
      if (status == AVERROR_EOF) break;
      if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
      if (status < 0) return timed({.error = "it is damaged: " + describe(status)}, AV_NOPTS_VALUE);
    }
    container_.check_end();
    return std::nullopt;
  }

 private:
  VideoFrame take_decoded() {
    const bool is_damaged =
        decoded_->decode_error_flags || (decoded_->flags & AV_FRAME_FLAG_CORRUPT);
    const VideoFrame frame = is_damaged ? VideoFrame{.error = "it is damaged"}
                                        : converter_.convert(*decoded_, nvdec_, orientation() != 1);
    return timed(frame, decoded_->best_effort_timestamp);
  }

  /// A frame without a time stamp follows the one before.
  VideoFrame timed(VideoFrame frame, int64_t stamp) {
    frame.seconds = next_seconds_;
    if (stamp != AV_NOPTS_VALUE) {
      const double seconds = static_cast<double>(stamp) * av_q2d(container_.stream().time_base);
      if (!origin_) origin_ = seconds - next_seconds_;
      frame.seconds = seconds - *origin_;
    }
    next_seconds_ = frame.seconds + 1 / rate();
    return frame;
  }

  Container container_;
  std::optional<Nvdec> nvdec_;
  Owned<AVCodecContext> codec_;
  Owned<AVFrame> decoded_ = own(av_frame_alloc());
  FrameConverter converter_;
  std::optional<double> origin_;
  double next_seconds_ = 0;
};

}  // namespace

std::unique_ptr<VideoDecoder> open_decoder(const std::string& source, SourceKind kind,
                                           const Device& device,
                                           const std::atomic<bool>& is_stopped) {
  take_over_log();
  return std::make_unique<Decoder>(source, kind, device, is_stopped);
}

}  // namespace ingot::vision::ffmpeg
