#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/cpu/block.h"

namespace ingot::cpu {

/// Copies squares of elements that are contiguous down the columns of one block, and along the rows
/// of another. It uses the 16-byte vectors that every processor has: memory sets its pace.
template <class Bits>
class Transposer {
 public:
  static constexpr int64_t kSide = 16 / sizeof(Bits);

  /// Both sizes are at least `kSide`. The last squares overlap their neighbours.
  static void copy(const Block from, const Block to, int64_t rows, int64_t columns) {
    const auto square = [&](int64_t row, int64_t column) {
      row = std::min(row, rows - kSide);
      column = std::min(column, columns - kSide);
      copy_square(&from.element<Bits>(row, column), from.stride, &to.element<Bits>(row, column),
                  to.pitch);
    };
    // Lines that are far apart may all fall into one set of the cache, so few are open at a time.
    if (std::abs(from.stride) > std::abs(to.pitch)) {
      for (int64_t column = 0; column < columns; column += kSide)
        for (int64_t row = 0; row < rows; row += kSide) square(row, column);
    } else {
      for (int64_t row = 0; row < rows; row += kSide)
        for (int64_t column = 0; column < columns; column += kSide) square(row, column);
    }
  }

 private:
  using Line [[gnu::vector_size(16)]] = Bits;

  /// The lanes from `kFirst` on of each, in turns.
  template <size_t kFirst, size_t... kLanes>
  static Line interleaved(Line a, Line b, std::index_sequence<kLanes...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (kFirst + kLanes / 2 + kLanes % 2 * kSide)...);
#else
    return __builtin_shuffle(a, b, Line{(kFirst + kLanes / 2 + kLanes % 2 * kSide)...});
#endif
  }

  /// A perfect shuffle of all elements rotates the bits of their positions by one. The lines stay
  /// in registers only if every loop is unrolled.
  static void copy_square(const Bits* from, int64_t from_pitch, Bits* to, int64_t to_pitch) {
    constexpr auto kEachLane = std::make_index_sequence<kSide>();
    Line lines[kSide];
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(&lines[i], from + i * from_pitch, sizeof(Line));
#pragma GCC unroll 4
    for (int64_t reach = 1; reach < kSide; reach *= 2) {
      Line shuffled[kSide];
#pragma GCC unroll 8
      for (int64_t i = 0; i < kSide / 2; ++i) {
        shuffled[2 * i] = interleaved<0>(lines[i], lines[i + kSide / 2], kEachLane);
        shuffled[2 * i + 1] = interleaved<kSide / 2>(lines[i], lines[i + kSide / 2], kEachLane);
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide; ++i) lines[i] = shuffled[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < kSide; ++i) std::memcpy(to + i * to_pitch, &lines[i], sizeof(Line));
  }
};

}  // namespace ingot::cpu
