#pragma once

#include "ingot/vision.h"

// Video files, cameras and streams. FFmpeg's libraries are loaded when one is first opened, and
// their messages then go to Ingot's log as details.
namespace ingot::vision {

struct VideoFrame {
  /// From 0. Frames that were dropped or damaged count too.
  int64_t number = 0;
  /// Since the first frame.
  double seconds = 0;
  /// Upright. It has no pixels if it was damaged, and `error` then says how.
  Frame frame;
  std::string error;
  /// Keeps the pixels alive.
  std::shared_ptr<const void> owner;
};

/// Decodes on a thread of its own. A file gives every frame. A live source gives the newest, drops
/// those that the caller was too late for, and is opened again if it is lost.
class INGOT_API Video {
 public:
  /// A file, a V4L2 camera such as /dev/video0, or an rtsp:// address. Given an engine's GPU, it
  /// decodes there if NVDEC can, and such frames are then `on_device`.
  explicit Video(const std::string& source, const Device& device = {Device::Kind::cpu});
  ~Video();

  /// Waits for a frame. Nothing at a file's end, or after `stop`. Throws if a file ends early.
  std::optional<VideoFrame> next();
  /// Whether `next` would no longer wait, after at most so long.
  bool wait(double seconds);
  /// Any thread may call it, and so may a signal handler.
  void stop() noexcept;
  /// Stops, and waits until the source is let go.
  void close();

  /// The source, without a password.
  const std::string& name() const;
  bool is_live() const;
  /// Frames a second, as the source declares them.
  double rate() const;
  int64_t dropped() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Image files as frames, which it reads on all cores, a few ahead of the caller. Given an engine's
/// GPU, nvJPEG decodes large JPEGs there if it can. Such frames are `on_device`, and their
/// pixels may differ slightly from the CPU's. It needs no FFmpeg.
class INGOT_API FrameQueue {
 public:
  FrameQueue(std::vector<std::filesystem::path> files, const Device& device);
  ~FrameQueue();

  /// Nothing after the last file. A frame's number is its file's position.
  std::optional<VideoFrame> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Writes .mp4, .mov, .mkv, .webm or .avi, at the size of the first image, rounded up to even.
/// It replaces only a video, and only in `finish`.
class INGOT_API VideoWriter {
 public:
  VideoWriter(const std::filesystem::path& path, double rate);
  ~VideoWriter();

  /// At its time since the start, or else one frame after the last.
  void write(const Image& image, std::optional<double> seconds = std::nullopt);
  /// If there was no image, no file is written.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::vision
