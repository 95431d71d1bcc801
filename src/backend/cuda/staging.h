#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "backend/cuda/shared_copy.h"
#include "backend/cuda/widening.h"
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
  size_t queue_upload(void* to, const void* from, size_t bytes, Crossing allowed,
                      StreamHandle stream);

 private:
  struct Slot {
    Memory memory;
    /// Follows the last copy out of it.
    std::shared_ptr<void> event;
    uint64_t uploads = 0;

    StagingBuffer& buffer() const { return *static_cast<StagingBuffer*>(memory.get()); }
  };

  struct Upload {
    char* to;
    const char* from;
    size_t bytes;
    Crossing crossing;
    StreamHandle stream;
  };

  bool can_widen();
  /// Null if all are in use, as when the stream has much else to do first.
  Slot* free_slot();
  /// For as much as a slot holds.
  void send(const Upload& upload, Slot& slot, size_t first_transfer);
  /// These run on the calling thread, while the others fill the slot.
  static Result queue_transfers(const Upload& upload, const Slot& slot, SharedCopy& filling,
                                size_t first_transfer);
  Result queue_widening(const Upload& upload, const Slot& slot, SharedCopy& filling) const;

  Gpu& gpu_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::optional<ThreadPool> copiers_;
  std::optional<Widening> widening_;
};

}  // namespace ingot::cuda
