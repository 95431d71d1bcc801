#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ingot/vision.h"

namespace ingot::vision {

/// How a frame's bytes become red, green and blue, in the form that ResizeImages takes.
struct Sampling {
  /// Where one of a pixel's three bytes lies.
  struct Plane {
    int64_t offset;
    int64_t pitch;
    int64_t step;
    /// 1 if each 2x2 pixels share it.
    int64_t shift;

    bool operator==(const Plane&) const = default;
    int64_t position(int64_t y, int64_t x) const {
      return offset + (y >> shift) * pitch + (x >> shift) * step;
    }
  };
  /// For each colour, the factors of the three bytes and a constant, with 16 bits of fraction.
  using Matrix = std::array<std::array<int64_t, 4>, 3>;

  /// Throws unless the frame's sizes make sense.
  explicit Sampling(const Frame& frame);

  /// Of a frame in host memory.
  std::array<int, 3> colours(const Frame& frame, int64_t y, int64_t x) const {
    const auto* start = static_cast<const uint8_t*>(frame.pixels);
    const std::array<int, 3> samples = {start[planes[0].position(y, x)],
                                        start[planes[1].position(y, x)],
                                        start[planes[2].position(y, x)]};
    if (frame.format < PixelFormat::nv12) return samples;
    const auto mixed = [&](const std::array<int64_t, 4>& row) {
      const int64_t sum = row[0] * samples[0] + row[1] * samples[1] + row[2] * samples[2] + row[3];
      return static_cast<int>(std::clamp<int64_t>(sum >> 16, 0, 255));
    };
    return {mixed(matrix[0]), mixed(matrix[1]), mixed(matrix[2])};
  }

  std::array<Plane, 3> planes;
  Matrix matrix;
  /// From the frame's first byte to the last that is read.
  int64_t bytes = 0;
};

}  // namespace ingot::vision
