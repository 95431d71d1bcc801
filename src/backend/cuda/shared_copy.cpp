#include "backend/cuda/shared_copy.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>
#include <thread>

namespace ingot::cuda {
namespace {

constexpr size_t kPartBytes = StagingBuffer::kPartBytes;

#if defined(__x86_64__)

// These stores pass the caches by. They do not first fetch what they overwrite, and the GPU then
// need not take the lines from the cores, which can double the time of the transfer. `to` must be
// aligned to 16 bytes.

void copy_past_caches(char* to, const char* from, size_t bytes) {
  size_t done = 0;
  for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
    const __m128i value = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done));
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done), value);
  }
  _mm_sfence();
  std::memcpy(to + done, from + done, bytes - done);
}

[[gnu::target("avx,f16c")]] void round_past_caches(char* to, const char* from, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kWidenedPacketBytes) {
    const __m256 values = _mm256_loadu_ps(reinterpret_cast<const float*>(from + done));
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done / 2),
                     _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }
  _mm_sfence();
}

void copy_part(char* to, const char* from, size_t bytes, Crossing crossing) {
  (crossing == Crossing::as_halves ? round_past_caches : copy_past_caches)(to, from, bytes);
}

#else

void copy_part(char* to, const char* from, size_t bytes, Crossing) { std::memcpy(to, from, bytes); }

#endif

/// The thread that will set it may have lost its core, perhaps to this one.
void spin_until_set(const std::atomic<uint64_t>& flag, uint64_t upload) {
  constexpr int kSpinsBeforeYielding = 1 << 15;
  for (int spins = 1; flag.load(std::memory_order_acquire) != upload; ++spins)
    if (spins % kSpinsBeforeYielding == 0) std::this_thread::yield();
}

}  // namespace

bool can_cross_as_halves() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("avx2");  // every processor that has it has F16C too
#else
  return false;
#endif
}

bool SharedCopy::copy_next_part() {
  const size_t part = next_part_.fetch_add(1, std::memory_order_relaxed);
  const size_t start = part * kPartBytes;
  if (start >= bytes_) return false;
  const size_t count = std::min(kPartBytes, bytes_ - start);
  copy_part(to_.data + crossing_bytes(start, crossing_), from_ + start, count, crossing_);
  to_.filled_by[part].upload.store(upload_, std::memory_order_release);
  return true;
}

void SharedCopy::help() {
  while (copy_next_part()) continue;
}

void SharedCopy::await(size_t start, size_t end) {
  while (next_part_.load(std::memory_order_relaxed) * kPartBytes < end) copy_next_part();
  for (size_t part = start / kPartBytes; part * kPartBytes < end; ++part)
    spin_until_set(to_.filled_by[part].upload, upload_);
}

}  // namespace ingot::cuda
