#pragma once

#include <cstdint>
#include <span>

#include "ingot/vision.h"

// Brings samples that are not unsigned bytes to 8 bits. Their type does not say which value is
// white: a 16-bit file often holds a 12-bit camera's numbers. A range that is guessed is logged.
namespace ingot::vision {

enum class SampleKind { unsigned_integer, signed_integer, real };

struct SampleType {
  SampleKind kind = SampleKind::unsigned_integer;
  int bits = 16;
};

/// `samples` has one value for each pixel of `image`, or three.
void set_pixels(Image& image, std::span<const uint16_t> samples);
void set_pixels(Image& image, std::span<const float> samples, SampleType type);

}  // namespace ingot::vision
