#pragma once

#include <atomic>

#include "ingot/video.h"

// What libingot_video does for libingot_vision. Only it links FFmpeg.
namespace ingot::vision {

enum class SourceKind { file, camera, stream };

class VideoDecoder {
 public:
  virtual ~VideoDecoder() = default;

  virtual double rate() const = 0;
  /// How its frames must be turned, as EXIF numbers it. Unless that is 1, they are RGB.
  virtual int orientation() const = 0;
  /// The next frame, with no number yet; nothing at the end. Throws if the source fails.
  virtual std::optional<VideoFrame> read() = 0;
};

class VideoEncoder {
 public:
  virtual ~VideoEncoder() = default;

  /// `tick` counts frames' durations, and must rise.
  virtual void write(const Image& image, int64_t tick) = 0;
  virtual void finish() = 0;
};

struct VideoCodecs {
  /// Once `is_stopped` is set, whatever waits for the source fails.
  std::unique_ptr<VideoDecoder> (*open)(const std::string& source, SourceKind kind,
                                        const Device& device, const std::atomic<bool>& is_stopped);
  /// `format` is FFmpeg's name for the container.
  std::unique_ptr<VideoEncoder> (*create)(const std::filesystem::path& file, const char* format,
                                          int width, int height, double rate);
  /// For `describe_video_codecs`.
  std::string (*describe)();
};

/// The library's one symbol.
extern "C" INGOT_API const VideoCodecs ingot_video_codecs;

/// Loads the library on the first call.
const VideoCodecs& video_codecs();

}  // namespace ingot::vision
