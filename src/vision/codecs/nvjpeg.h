#pragma once

#include <memory>
#include <mutex>

#include "ingot/video.h"

namespace ingot::vision {

/// A GPU's JPEG decoders, which the CUDA toolkit's library drives. Many threads may call it.
class Nvjpeg : public std::enable_shared_from_this<Nvjpeg> {
 public:
  /// For a GPU. The library is loaded for the first file that suits it.
  explicit Nvjpeg(const Device& device);
  ~Nvjpeg();

  /// Nothing for a file that the CPU should decode: it does that sooner, or nvJPEG cannot.
  std::optional<VideoFrame> decode(std::string_view bytes);

 private:
  struct Lane;

  /// It leaves the handle null if that fails.
  void start();
  /// It returns to `idle_` when it is let go, as allocating would stall the whole GPU.
  std::shared_ptr<Lane> borrow_lane();

  Device device_;
  /// It keeps the context alive.
  Stream stream_;
  void* context_;
  std::once_flag started_;
  void* handle_ = nullptr;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
};

}  // namespace ingot::vision
