#pragma once

#include <bit>
#include <cstdint>

namespace ingot {

/// IEEE binary16, for storage only: arithmetic goes through float.
struct Half {
  static constexpr float kMax = 65504.0f;

  uint16_t bits = 0;

  Half() = default;

  /// Rounds to nearest, ties to even.
  explicit Half(float value) {
    const uint32_t word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFF;
    uint32_t rounded = 0;
    if (magnitude >= 0x47800000) {  // 2^16 and beyond
      rounded = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
    } else if (magnitude < 0x38800000) {  // subnormal: floats near 0.5 have just its spacing, so
                                          // the adder rounds
      rounded = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) -
                std::bit_cast<uint32_t>(0.5f);
    } else {
      rounded = (magnitude - kRebias + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    }
    bits = static_cast<uint16_t>((word >> 16 & 0x8000) | rounded);
  }

  operator float() const {
    const uint32_t magnitude = bits & 0x7FFF;
    const float value =
        magnitude < 0x400
            ? static_cast<float>(magnitude) * 0x1p-24f
            : std::bit_cast<float>((magnitude << 13) + (magnitude >= 0x7C00 ? 2 : 1) * kRebias);
    return bits & 0x8000 ? -value : value;
  }

 private:
  static constexpr uint32_t kRebias = (127 - 15) << 23;
};

}  // namespace ingot
