#pragma once

#include <functional>

#include "backend/cuda/tactics/tactics.h"

namespace ingot::cuda {

struct PackedWeights {
  Memory values;
  Memory bias;
  Memory scales;

  Weights arguments() const {
    return {values.get(), static_cast<const float*>(bias.get()),
            static_cast<const float*>(scales.get())};
  }
};

/// Puts a convolution's weights on the GPU, in its arithmetic type, as `lines` lines of `width`
/// numbers that `fill` writes over zeros. Both the weights and the bias are followed by enough
/// zeros for a tile to run past their end. `layout` names all that `fill` depends on beyond the
/// convolution's own sizes.
PackedWeights pack_weights(KernelResources& resources, const Convolution& convolution,
                           const std::string& layout, int64_t lines, int64_t width,
                           const std::function<void(int64_t line, float* values)>& fill);

/// A convolution as a matrix product for each group. Groups that are too narrow for a tile, or that
/// would start between packets, are joined, with zeros for the weights between them.
class GroupedProduct {
 public:
  explicit GroupedProduct(const Step& step);

  int64_t groups;
  int64_t channels;
  int64_t columns;
  /// Output pixels.
  int64_t rows;

  /// The weights of one tap, for the channels in [first, first + count) that exist.
  void read(int64_t group, int64_t column, int64_t tap, int64_t first, int64_t count,
            float* to) const;

 private:
  const Convolution* convolution_;
  int64_t joined_ = 1;
};

}  // namespace ingot::cuda
