#include "backend/cuda/staging.h"

#include <algorithm>
#include <cstring>

#include "backend/cuda/gpu.h"
#include "core/cores.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

constexpr size_t kLeastStagedBytes = 256 << 10;
constexpr size_t kSlotBytes = 2 << 20;
constexpr size_t kMostSlots = 16;
/// What a thread copies at a time.
constexpr size_t kCopierBytes = 128 << 10;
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

size_t Staging::queue_upload(void* to, const void* from, size_t bytes, StreamHandle stream) {
  if (bytes < kLeastStagedBytes) return 0;
  if (memory_type_of(from) != 0 || memory_type_of(to) != kDeviceMemory) return 0;
  // A captured copy must read the caller's memory at each replay.
  if (gpu_.is_capturing(stream)) return 0;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return 0;

  // One piece crosses the bus while the next is filled, so there are at least two.
  const size_t piece_bytes = std::min<size_t>(kSlotBytes, round_up(bytes / 2 + 1, 4096));
  size_t done = 0;
  while (done < bytes) {
    const Slot* slot = free_slot();
    if (!slot) break;
    const size_t count = std::min(piece_bytes, bytes - done);
    char* const pinned = static_cast<char*>(slot->memory.get());
    fill(pinned, static_cast<const char*>(from) + done, count);
    gpu_.check_queued(driver().copy(static_cast<char*>(to) + done, pinned, count, stream),
                      "copy memory to the GPU", stream);
    gpu_.check_queued(driver().record_event(slot->event.get(), stream), "use the stream", stream);
    done += count;
  }
  return done;
}

Staging::Slot* Staging::free_slot() {
  for (Slot& slot : slots_)
    if (driver().query_event(slot.event.get()) == 0) return &slot;
  if (slots_.size() == kMostSlots) return nullptr;
  const Memory memory = gpu_.allocate(kSlotBytes, MemoryKind::pinned);
  slots_.push_back({memory, gpu_.create_event(kEventWithoutTiming)});
  return &slots_.back();
}

void Staging::fill(char* to, const char* from, size_t bytes) {
  if (bytes < kSlotBytes / 2) return void(std::memcpy(to, from, bytes));
  if (!copiers_) copiers_.emplace(std::min(kMostCopiers, usable_cores()));
  copiers_->for_each(ceil_div(bytes, kCopierBytes), [&](size_t part) {
    const size_t start = part * kCopierBytes;
    std::memcpy(to + start, from + start, std::min(kCopierBytes, bytes - start));
  });
}

}  // namespace ingot::cuda
