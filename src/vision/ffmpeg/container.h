#pragma once

#include "vision/ffmpeg/ffmpeg.h"

namespace ingot::vision::ffmpeg {

/// A source, as the packets of its main video stream.
class Container {
 public:
  Container(const std::string& source, SourceKind kind, const std::atomic<bool>& is_stopped);

  const AVStream& stream() const { return *stream_; }
  double rate() const;
  /// As EXIF numbers it.
  int orientation() const;

  /// Null at the end, whatever its cause. It lasts until the next call.
  const AVPacket* read();
  /// After the end: throws if the source failed, or was shorter than it declares.
  void check_end() const;

 private:
  Owned<AVFormatContext> format_;
  AVStream* stream_ = nullptr;
  Owned<AVPacket> packet_ = own(av_packet_alloc());
  int status_ = 0;
  /// Where the packets of all streams have come to.
  double seconds_read_ = 0;
};

}  // namespace ingot::vision::ffmpeg
