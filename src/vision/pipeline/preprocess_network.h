#pragma once

#include <array>

#include "ingot/network.h"
#include "vision/pipeline/preprocess.h"
#include "vision/pipeline/sampling.h"

namespace ingot::vision {

/// A long row of ResizeImages' "layouts". One of zeros marks an unused place.
struct LayoutRow {
  /// Of a frame that begins `offset` bytes into "pixels".
  LayoutRow(const Sampling& sampling, size_t offset, const Fit& fit, uint8_t fill);
  bool operator==(const LayoutRow&) const = default;

  std::array<int64_t, 8> placement;
  std::array<Sampling::Plane, 3> planes;
  Sampling::Matrix matrix;
};

/// Does what `preprocess` does, for a batch. Its inputs are "pixels", any number of bytes, and
/// "layouts"; its output is "samples".
Engine build_preprocessor(const Preprocessing& preprocessing, const TensorType& input,
                          const Device& device);

/// For the small networks that go before and after a model.
Engine build_exact(const Network& network, const Device& device);

}  // namespace ingot::vision
