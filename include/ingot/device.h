#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ingot/error.h"

namespace ingot {

struct INGOT_API Device {
  /// `automatic` is the GPU if there is a usable one, else the CPU.
  enum class Kind { automatic, cpu, cuda };
  /// The calling thread's current CUDA device, or the first if it has none.
  static constexpr int kCurrent = -1;

  Kind kind = Kind::automatic;
  int index = kCurrent;

  /// From "auto", "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view text);
};

INGOT_API std::string to_string(const Device& device);

/// How many CUDA devices the driver shows, usable or not; 0 without a driver.
INGOT_API int cuda_device_count();

/// A `cudaStream_t` or `CUstream`. Null is CUDA's default stream. On a CPU it is ignored, and calls
/// finish at once.
using StreamHandle = void*;

/// On a CPU all three are ordinary memory.
enum class MemoryKind {
  device,  ///< on the GPU: the fastest to compute on
  pinned,  ///< on the host, locked so that copies run asynchronously and at full speed
  mapped,  ///< on the host, and read or written by the GPU in place (zero-copy)
};

/// Memory to bind to a context. Copies share it.
class INGOT_API Buffer {
 public:
  Buffer(const Device& device, MemoryKind kind, size_t bytes);

  /// One address serves both sides; the host may touch it unless it is a GPU's `device` memory.
  void* data() const { return data_.get(); }
  size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> data_;
  size_t bytes_;
};

/// A queue of work, for programs that do not call CUDA themselves.
class INGOT_API Stream {
 public:
  explicit Stream(const Device& device);

  StreamHandle handle() const;
  /// Queues a copy between any two kinds of memory.
  void copy(void* to, const void* from, size_t bytes) const;
  /// Waits for all that was queued.
  void synchronize() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ingot
