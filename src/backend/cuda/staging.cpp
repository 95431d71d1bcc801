#include "backend/cuda/staging.h"

#include <algorithm>

#include "backend/cuda/gpu.h"
#include "core/cores.h"

namespace ingot::cuda {
namespace {

// Measured with a Xeon of 16 cores and an H200.
constexpr size_t kLeastStagedBytes = 256 << 10;
constexpr size_t kMostSlots = 8;
/// The bus is idle until the first transfer, so that is small. The rest grow, as each has a cost.
constexpr size_t kFirstTransferBytes = 128 << 10;
constexpr size_t kTransferGrowth = 8;
constexpr size_t kLargestTransferBytes = 2 << 20;
constexpr int kMostCopiers = 8;

/// 0 for memory that CUDA does not know.
unsigned memory_type_of(const void* address) {
  const int attribute = kPointerMemoryType;
  unsigned type = 0;
  void* value = &type;
  check(driver().pointer_attributes(1, &attribute, &value, address), "examine an address");
  return type;
}

}  // namespace

size_t Staging::queue_upload(void* to, const void* from, size_t bytes, Crossing allowed,
                             StreamHandle stream) {
  if (bytes < kLeastStagedBytes) return 0;
  if (memory_type_of(from) != 0 || memory_type_of(to) != kDeviceMemory) return 0;
  // A captured copy must read the caller's memory at each replay.
  if (gpu_.is_capturing(stream)) return 0;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return 0;

  const bool rounds = allowed == Crossing::as_halves && can_widen();
  const Crossing crossing = rounds ? Crossing::as_halves : Crossing::as_it_is;
  if (rounds) bytes -= bytes % kWidenedPacketBytes;
  size_t done = 0;
  while (done < bytes) {
    Slot* slot = free_slot();
    if (!slot) break;
    const Upload piece{static_cast<char*>(to) + done, static_cast<const char*>(from) + done,
                       std::min(StagingBuffer::kBytes, bytes - done), crossing, stream};
    send(piece, *slot, done == 0 ? kFirstTransferBytes : kLargestTransferBytes);
    done += piece.bytes;
  }
  return done;
}

bool Staging::can_widen() {
  if (!can_cross_as_halves()) return false;
  if (!widening_) widening_.emplace(gpu_);
  return widening_->is_loaded();
}

Staging::Slot* Staging::free_slot() {
  for (Slot& slot : slots_)
    if (driver().query_event(slot.event.get()) == 0) return &slot;
  if (slots_.size() == kMostSlots) return nullptr;
  const Memory memory = gpu_.allocate(sizeof(StagingBuffer), MemoryKind::mapped);
  new (memory.get()) StagingBuffer;
  slots_.push_back({memory, gpu_.create_event(kEventWithoutTiming)});
  return &slots_.back();
}

void Staging::send(const Upload& upload, Slot& slot, size_t first_transfer) {
  // A copier that loses its core holds up the rest, so half of the cores are left to others.
  if (!copiers_) copiers_.emplace(std::clamp(usable_cores() / 2, 1, kMostCopiers));
  SharedCopy filling(slot.buffer(), ++slot.uploads, upload.from, upload.bytes, upload.crossing);
  Result result = 0;
  copiers_->share(copiers_->size(), [&](const ThreadPool::Tasks& tasks) {
    if (tasks.thread() == 0) {
      result = upload.crossing == Crossing::as_halves
                   ? queue_widening(upload, slot, filling)
                   : queue_transfers(upload, slot, filling, first_transfer);
      if (result == 0) result = driver().record_event(slot.event.get(), upload.stream);
    }
    filling.help();
  });
  gpu_.check_queued(result, "copy memory to the GPU", upload.stream);
}

Result Staging::queue_transfers(const Upload& upload, const Slot& slot, SharedCopy& filling,
                                size_t first_transfer) {
  size_t wanted = first_transfer;
  for (size_t sent = 0; sent < upload.bytes;) {
    const size_t count = std::min(wanted, upload.bytes - sent);
    filling.await(sent, sent + count);
    const Result result =
        driver().copy(upload.to + sent, slot.buffer().data + sent, count, upload.stream);
    if (result != 0) return result;
    sent += count;
    wanted = std::min(kTransferGrowth * wanted, kLargestTransferBytes);
  }
  return 0;
}

Result Staging::queue_widening(const Upload& upload, const Slot& slot, SharedCopy& filling) const {
  // Under a debugger a launch returns only when its kernel ends, so another thread must do the
  // rest.
  if (copiers_->size() == 1) filling.help();
  return widening_->queue(upload.to, slot.buffer(), slot.uploads, upload.bytes, upload.stream);
}

}  // namespace ingot::cuda
