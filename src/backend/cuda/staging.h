#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "core/memory.h"
#include "core/thread_pool.h"
#include "ingot/device.h"

namespace ingot::cuda {

class Gpu;

/// Takes ordinary host memory to the GPU through pinned memory, a piece at a time. So does the
/// driver, but on one thread, at a tenth of the speed of an H100's bus.
class Staging {
 public:
  explicit Staging(Gpu& gpu) : gpu_(gpu) {}

  /// Queues a copy of as many of the first bytes as it can, and gives their number. It has read
  /// them when it returns. Must be called in a `Gpu::Scope`.
  size_t queue_upload(void* to, const void* from, size_t bytes, StreamHandle stream);

 private:
  struct Slot {
    Memory memory;
    /// Follows the last copy out of it.
    std::shared_ptr<void> event;
  };

  /// Null if all are in use, as when the stream has much else to do first.
  Slot* free_slot();
  void fill(char* to, const char* from, size_t bytes);

  Gpu& gpu_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::optional<ThreadPool> copiers_;
};

}  // namespace ingot::cuda
