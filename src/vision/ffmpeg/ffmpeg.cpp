#include "vision/ffmpeg/ffmpeg.h"

#include <fmt/ranges.h>

namespace ingot::vision {
namespace {

std::string describe_decoders() {
  std::vector<std::string> found;
  for (const AVCodecID codec :
       {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_VP9, AV_CODEC_ID_AV1, AV_CODEC_ID_MJPEG})
    if (avcodec_find_decoder(codec)) found.emplace_back(avcodec_get_name(codec));
  return fmt::format("FFmpeg {}: {}", av_version_info(), fmt::join(found, ", "));
}

}  // namespace

extern "C" const VideoCodecs ingot_video_codecs = {ffmpeg::open_decoder, ffmpeg::create_encoder,
                                                   describe_decoders};

namespace ffmpeg {

void Release::operator()(AVFormatContext* container) const {
  if (container->iformat) return avformat_close_input(&container);
  avio_closep(&container->pb);
  avformat_free_context(container);
}

Dictionary::Dictionary(std::initializer_list<std::pair<const char*, const char*>> entries) {
  for (const auto& [key, value] : entries) av_dict_set(&entries_, key, value, 0);
}

std::string describe(int status) {
  char text[AV_ERROR_MAX_STRING_SIZE] = {};
  av_strerror(status, text, sizeof text);
  return text;
}

int check(int status, std::string_view failure) {
  if (status < 0) fail("{}: {}", failure, describe(status));
  return status;
}

void take_over_log() {
  av_log_set_callback([](void*, int level, const char* format, va_list arguments) {
    if (level > AV_LOG_WARNING) return;
    char line[500];
    std::vsnprintf(line, sizeof line, format, arguments);
    const std::string_view text = line;
    log(Severity::detail, fmt::format("FFmpeg: {}", text.substr(0, text.find('\n'))));
  });
}

}  // namespace ffmpeg
}  // namespace ingot::vision
