#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libswscale/swscale.h>
}

#include <memory>

#include "vision/support.h"
#include "vision/video/codecs.h"

// Owners and error checks for FFmpeg's C interface.
namespace ingot::vision::ffmpeg {

struct Release {
  void operator()(AVBufferRef* buffer) const { av_buffer_unref(&buffer); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
  void operator()(AVFormatContext* container) const;
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

template <class T>
Owned<T> own(T* allocated) {
  if (!allocated) throw std::bad_alloc();
  return Owned<T>(allocated);
}

class Dictionary {
 public:
  Dictionary(std::initializer_list<std::pair<const char*, const char*>> entries);
  ~Dictionary() { av_dict_free(&entries_); }
  Dictionary(const Dictionary&) = delete;
  Dictionary& operator=(const Dictionary&) = delete;

  AVDictionary** get() { return &entries_; }

 private:
  AVDictionary* entries_ = nullptr;
};

std::string describe(int status);
/// Throws if the status is negative.
int check(int status, std::string_view failure);

std::unique_ptr<VideoDecoder> open_decoder(const std::string& source, SourceKind kind,
                                           const Device& device,
                                           const std::atomic<bool>& is_stopped);
std::unique_ptr<VideoEncoder> create_encoder(const std::filesystem::path& file, const char* format,
                                             int width, int height, double rate);

/// Sends FFmpeg's messages to the log.
void take_over_log();

}  // namespace ingot::vision::ffmpeg
