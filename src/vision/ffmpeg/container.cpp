#include "vision/ffmpeg/container.h"

#include <dlfcn.h>

#include <cmath>

namespace ingot::vision::ffmpeg {
namespace {

/// libavdevice brings in dozens of other libraries, so only a camera loads it. Its major version is
/// libavformat's.
const AVInputFormat* camera_format() {
  const std::string name = fmt::format("libavdevice.so.{}", LIBAVFORMAT_VERSION_MAJOR);
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const register_all = library ? dlsym(library, "avdevice_register_all") : nullptr;
  if (!register_all)
    fail("a camera needs the package libavdevice{}: {}", LIBAVFORMAT_VERSION_MAJOR, dlerror());
  reinterpret_cast<void (*)()>(register_all)();
  const AVInputFormat* format = av_find_input_format("v4l2");
  if (!format) fail("this FFmpeg was built without V4L2");
  return format;
}

Dictionary options_for(SourceKind kind) {
  // A playlist under a video's name must not reach the network.
  if (kind == SourceKind::file) return {{"protocol_whitelist", "file"}};
  if (kind == SourceKind::camera) return {};
  // Before FFmpeg 5, "timeout" had it wait for a connection from the camera.
  const char* timeout = LIBAVFORMAT_VERSION_MAJOR < 59 ? "stimeout" : "timeout";
  // TCP loses no parts of frames. The times are in microseconds.
  return {{"rtsp_flags", "prefer_tcp"},
          {"allowed_media_types", "video"},
          {timeout, "5000000"},
          {"analyzeduration", "500000"}};
}

Owned<AVFormatContext> open_source(const std::string& source, SourceKind kind,
                                   const std::atomic<bool>& is_stopped) {
  // Before FFmpeg 5 it is not taken as const.
  auto* input = const_cast<AVInputFormat*>(kind == SourceKind::camera ? camera_format() : nullptr);
  const std::string address = kind == SourceKind::file ? "file:" + source : source;
  Dictionary options = options_for(kind);
  AVFormatContext* format = own(avformat_alloc_context()).release();
  format->interrupt_callback = {
      [](void* flag) -> int { return *static_cast<std::atomic<bool>*>(flag); },
      const_cast<std::atomic<bool>*>(&is_stopped)};
  // A failure frees the context.
  const int status = avformat_open_input(&format, address.c_str(), input, options.get());
  if (status == AVERROR_INVALIDDATA && kind == SourceKind::file)
    fail("this is not a video, or its recording was never finished");
  check(status, kind == SourceKind::camera ? "cannot open it as a V4L2 camera" : "cannot open it");
  return own(format);
}

const int32_t* display_matrix(const AVStream& stream) {
#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 15, 100)
  const AVPacketSideData* data =
      av_packet_side_data_get(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data,
                              AV_PKT_DATA_DISPLAYMATRIX);
  const uint8_t* bytes = data ? data->data : nullptr;
#else
  const uint8_t* bytes = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
  return reinterpret_cast<const int32_t*>(bytes);
}

}  // namespace

Container::Container(const std::string& source, SourceKind kind,
                     const std::atomic<bool>& is_stopped)
    : format_(open_source(source, kind, is_stopped)) {
  check(avformat_find_stream_info(format_.get(), nullptr), "cannot read it");
  const int index = av_find_best_stream(format_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  if (index < 0) fail("it holds no video");
  stream_ = format_->streams[index];
}

double Container::rate() const {
  constexpr double kUsualRate = 25;
  const AVRational rate = av_guess_frame_rate(format_.get(), stream_, nullptr);
  return rate.num > 0 && rate.den > 0 ? av_q2d(rate) : kUsualRate;
}

int Container::orientation() const {
  const int32_t* matrix = display_matrix(*stream_);
  if (!matrix) return 1;
  // A stored point (x, y) is shown at (a x + c y, b x + d y).
  const auto [a, b, c, d] = std::array<int64_t, 4>{matrix[0], matrix[1], matrix[3], matrix[4]};
  const bool swaps_axes = std::abs(b) > std::abs(a);
  if (!swaps_axes) return d >= 0 ? (a >= 0 ? 1 : 2) : (a >= 0 ? 4 : 3);
  return b > 0 ? (c > 0 ? 5 : 6) : (c > 0 ? 8 : 7);
}

const AVPacket* Container::read() {
  while (true) {
    av_packet_unref(packet_.get());
    status_ = av_read_frame(format_.get(), packet_.get());
    if (status_ < 0) return nullptr;
    const int64_t start = packet_->pts != AV_NOPTS_VALUE ? packet_->pts : packet_->dts;
    const double unit = av_q2d(format_->streams[packet_->stream_index]->time_base);
    const double end = (static_cast<double>(start) + static_cast<double>(packet_->duration)) * unit;
    seconds_read_ = std::max(seconds_read_, end);
    if (packet_->stream_index == stream_->index) return packet_.get();
  }
}

void Container::check_end() const {
  // The last frames may have no duration, and containers round theirs.
  const double slack = std::max(0.25, 2 / rate());
  const double declared = static_cast<double>(format_->duration) / AV_TIME_BASE;
  const bool is_declared = format_->duration_estimation_method == AVFMT_DURATION_FROM_STREAM;
  if (is_declared && seconds_read_ + slack < declared)
    fail("the video ends early, after {:.2f} of its {:.2f} seconds", seconds_read_, declared);
  if (status_ != AVERROR_EOF) check(status_, "cannot read on");
}

}  // namespace ingot::vision::ffmpeg
