#include "vision/ffmpeg/ffmpeg.h"

namespace ingot::vision::ffmpeg {
namespace {

Owned<AVFormatContext> create_container(const std::filesystem::path& file, const char* format) {
  AVFormatContext* allocated = nullptr;
  check(avformat_alloc_output_context2(&allocated, nullptr, format, nullptr),
        "FFmpeg lacks the format");
  Owned<AVFormatContext> container = own(allocated);
  check(avio_open(&container->pb, ("file:" + file.string()).c_str(), AVIO_FLAG_WRITE),
        "cannot open it");
  return container;
}

/// The container's usual codec: H.264, but VP9 for WebM and MPEG-4 for AVI.
Owned<AVCodecContext> open_encoder(const AVOutputFormat& format, int width, int height,
                                   double rate) {
  constexpr int kLargestDenominator = 60'000;  // MPEG-4 has 16 bits for it
  const AVCodec* encoder = avcodec_find_encoder(format.video_codec);
  if (!encoder) fail("this FFmpeg cannot encode {}", avcodec_get_name(format.video_codec));
  Owned<AVCodecContext> codec = own(avcodec_alloc_context3(encoder));
  codec->width = FFALIGN(width, 2);
  codec->height = FFALIGN(height, 2);
  codec->pix_fmt = AV_PIX_FMT_YUV420P;
  codec->colorspace = AVCOL_SPC_SMPTE170M;  // as swscale converts
  codec->color_range = AVCOL_RANGE_MPEG;
  codec->framerate = av_d2q(rate, kLargestDenominator);
  codec->time_base = av_inv_q(codec->framerate);
  codec->thread_count = 0;  // one a core
  codec->bit_rate = 0;      // the quality is constant instead
  if (format.flags & AVFMT_GLOBALHEADER) codec->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  if (encoder->id == AV_CODEC_ID_MPEG4) codec->qmax = 4;

  // Each encoder takes those that it knows. They keep small text legible, and keep up with a
  // camera.
  Dictionary options{
      {"crf", "20"}, {"preset", "veryfast"}, {"deadline", "realtime"}, {"cpu-used", "8"}};
  check(avcodec_open2(codec.get(), encoder, options.get()), "cannot start the encoder");
  return codec;
}

class Encoder final : public VideoEncoder {
 public:
  Encoder(const std::filesystem::path& file, const char* format, int width, int height, double rate)
      : container_(create_container(file, format)),
        codec_(open_encoder(*container_->oformat, width, height, rate)),
        stream_(avformat_new_stream(container_.get(), nullptr)) {
    if (!stream_) throw std::bad_alloc();
    stream_->time_base = codec_->time_base;
    stream_->avg_frame_rate = codec_->framerate;
    check(avcodec_parameters_from_context(stream_->codecpar, codec_.get()), "cannot start it");
    check(avformat_write_header(container_.get(), nullptr), "cannot start it");
    frame_->format = codec_->pix_fmt;
    frame_->width = codec_->width;
    frame_->height = codec_->height;
    check(av_frame_get_buffer(frame_.get(), 0), "cannot start it");
  }

  void write(const Image& image, int64_t tick) override {
    check(av_frame_make_writable(frame_.get()), "cannot encode a frame");
    scaler_.reset(sws_getCachedContext(scaler_.release(), image.width, image.height,
                                       AV_PIX_FMT_RGB24, codec_->width, codec_->height,
                                       codec_->pix_fmt, SWS_BILINEAR | SWS_ACCURATE_RND, nullptr,
                                       nullptr, nullptr));
    if (!scaler_) fail("FFmpeg cannot convert an image of {}x{}", image.width, image.height);
    // swscale's vectors may read past the last pixel.
    padded_.assign(image.pixels.begin(), image.pixels.end());
    padded_.resize(padded_.size() + AV_INPUT_BUFFER_PADDING_SIZE);
    const uint8_t* const planes[4] = {padded_.data()};
    const int strides[4] = {3 * image.width};
    sws_scale(scaler_.get(), planes, strides, 0, image.height, frame_->data, frame_->linesize);
    frame_->pts = tick;
    encode(frame_.get());
  }

  void finish() override {
    encode(nullptr);
    check(av_write_trailer(container_.get()), "cannot finish it");
    check(avio_closep(&container_->pb), "cannot finish it");
  }

 private:
  /// No frame empties the encoder.
  void encode(const AVFrame* frame) {
    check(avcodec_send_frame(codec_.get(), frame), "cannot encode a frame");
    while (true) {
      const int status = avcodec_receive_packet(codec_.get(), packet_.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
      check(status, "cannot encode a frame");
      packet_->duration = 1;
      av_packet_rescale_ts(packet_.get(), codec_->time_base, stream_->time_base);
      check(av_interleaved_write_frame(container_.get(), packet_.get()), "cannot add a frame");
    }
  }

  Owned<AVFormatContext> container_;
  Owned<AVCodecContext> codec_;
  AVStream* stream_;
  Owned<SwsContext> scaler_;
  Owned<AVFrame> frame_ = own(av_frame_alloc());
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  std::vector<uint8_t> padded_;
};

}  // namespace

std::unique_ptr<VideoEncoder> create_encoder(const std::filesystem::path& file, const char* format,
                                             int width, int height, double rate) {
  take_over_log();
  return std::make_unique<Encoder>(file, format, width, height, rate);
}

}  // namespace ingot::vision::ffmpeg
