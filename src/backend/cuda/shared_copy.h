#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ingot::cuda {

/// The form in which data crosses the bus.
enum class Crossing {
  as_it_is,
  /// Float32 is rounded to float16, and widened again on the GPU. The bytes are whole packets.
  as_halves,
};

/// Of float32, for the eight numbers that are rounded and widened together.
constexpr size_t kWidenedPacketBytes = 32;

/// Whether this processor has instructions that round as fast as it copies.
bool can_cross_as_halves();

/// How many bytes cross for so many of the source.
constexpr size_t crossing_bytes(size_t bytes, Crossing crossing) {
  return crossing == Crossing::as_halves ? bytes / 2 : bytes;
}

/// Pinned memory that uploads pass through, one after another. The GPU reads its flags too.
struct StagingBuffer {
  /// Of the source.
  static constexpr size_t kPartBytes = 16 << 10;
  static constexpr size_t kParts = 256;
  static constexpr size_t kBytes = kParts * kPartBytes;

  /// On a line of its own, so that setting one does not disturb those who watch the others.
  struct alignas(64) Flag {
    std::atomic<uint64_t> upload;
  };

  char data[kBytes];
  /// For each part, the number of the last upload that filled it.
  Flag filled_by[kParts];
};

/// A copy to such a buffer that threads share part by part, from its start on. Sizes and positions
/// are the source's.
class SharedCopy {
 public:
  /// `upload` must differ from all the buffer's flags.
  SharedCopy(StagingBuffer& to, uint64_t upload, const char* from, size_t bytes, Crossing crossing)
      : to_(to), upload_(upload), from_(from), bytes_(bytes), crossing_(crossing) {}

  /// Copies parts until each is taken.
  void help();
  /// Returns when these bytes are there. It copies those that no thread has taken.
  void await(size_t start, size_t end);

 private:
  /// False if every part is taken.
  bool copy_next_part();

  StagingBuffer& to_;
  uint64_t upload_;
  const char* from_;
  size_t bytes_;
  Crossing crossing_;
  alignas(64) std::atomic<size_t> next_part_ = 0;
};

}  // namespace ingot::cuda
