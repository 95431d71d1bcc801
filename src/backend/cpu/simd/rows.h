#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>

// What the inner loops read and write.
namespace ingot::cpu {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
/// Of any instruction set.
inline constexpr int64_t kMostLanes = 16, kWidestPanel = 64;

/// In a line of the cache.
inline constexpr int64_t kLineFloats = 16;

/// Rows of contiguous floats, `pitch` apart.
struct Rows {
  const float* data = nullptr;
  int64_t pitch = 0;
};

/// Rows of contiguous 8-bit integers.
struct ByteRows {
  const uint8_t* data = nullptr;
  int64_t pitch = 0;
  /// 0x80 if they are signed, else 0.
  int32_t sign = 0;
};

/// Where rows of results go, and what happens to them on the way: the addends are added in order,
/// and the sum clamped.
struct Destination {
  float* data = nullptr;
  int64_t pitch = 0;
  int addend_count = 0;
  std::array<Rows, 2> addends{};
  float low = -kInfinity, high = kInfinity;

  Destination from_row(int64_t row) const {
    Destination moved = *this;
    moved.data += row * pitch;
    for (int i = 0; i < addend_count; ++i) moved.addends[i].data += row * addends[i].pitch;
    return moved;
  }
  Destination from_column(int64_t column) const {
    Destination moved = *this;
    moved.data += column;
    for (int i = 0; i < addend_count; ++i) moved.addends[i].data += column;
    return moved;
  }
};

/// round(clamp(x * weight + offset)) + shift
struct Rounding {
  float weight = 1, offset = 0, shift = 0;
  float low = -kInfinity, high = kInfinity;
};

/// From floats to bytes. A quantised model may round a layer's results once before it adds a
/// residual, and again after.
struct Quantization {
  std::optional<Rounding> first;
  /// An addend times this joins the offset of the last rounding.
  float addend_weight = 0;
  Rounding last;
};

/// Where rows of results go that are only quantised.
struct ByteDestination {
  const Quantization* quantization = nullptr;
  uint8_t* data = nullptr;
  int64_t pitch = 0;
  /// Its data is null if there is none.
  ByteRows addend;

  ByteDestination from(int64_t row, int64_t column) const {
    ByteDestination moved = *this;
    moved.data += row * pitch + column;
    if (addend.data) moved.addend.data += row * addend.pitch + column;
    return moved;
  }
};

}  // namespace ingot::cpu
