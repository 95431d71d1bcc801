#include "backend/cuda/staging.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "backend/cuda/gpu.h"
#include "core/cores.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

// Measured with a Xeon of 16 cores and an H200.
constexpr size_t kLeastStagedBytes = 256 << 10;
/// The bus is idle until the first piece is filled, so that is smaller than the rest.
constexpr size_t kFirstPieceBytes = 1 << 20;
constexpr size_t kSlotBytes = 2 << 20;
constexpr size_t kMostSlots = 16;
/// What a thread copies at a time.
constexpr size_t kCopierBytes = 32 << 10;
constexpr int kMostCopiers = 8;

/// 0 for memory that CUDA does not know.
unsigned memory_type_of(const void* address) {
  const int attribute = kPointerMemoryType;
  unsigned type = 0;
  void* value = &type;
  check(driver().pointer_attributes(1, &attribute, &value, address), "examine an address");
  return type;
}

/// It does not first fetch what it overwrites, and the GPU then need not take the lines from the
/// cores' caches, which can double the time of the transfer. `to` must be aligned to 16 bytes.
void copy_past_caches(char* to, const char* from, size_t bytes) {
  size_t done = 0;
#if defined(__x86_64__)
  for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
    const __m128i value = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done));
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done), value);
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

size_t Staging::queue_upload(void* to, const void* from, size_t bytes, StreamHandle stream) {
  if (bytes < kLeastStagedBytes) return 0;
  if (memory_type_of(from) != 0 || memory_type_of(to) != kDeviceMemory) return 0;
  // A captured copy must read the caller's memory at each replay.
  if (gpu_.is_capturing(stream)) return 0;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return 0;

  // One piece crosses the bus while the next is filled.
  size_t done = 0;
  while (done < bytes) {
    const Slot* slot = free_slot();
    if (!slot) break;
    const size_t count = std::min(done == 0 ? kFirstPieceBytes : kSlotBytes, bytes - done);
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
  // A copier that loses its core holds up the rest, so half of the cores are left to others.
  if (!copiers_) copiers_.emplace(std::clamp(usable_cores() / 2, 1, kMostCopiers));
  copiers_->for_each(ceil_div(bytes, kCopierBytes), [&](size_t part) {
    const size_t start = part * kCopierBytes;
    copy_past_caches(to + start, from + start, std::min(kCopierBytes, bytes - start));
  });
}

}  // namespace ingot::cuda
