#pragma once

#include "backend/cpu/kernels/slab_products.h"

namespace ingot::cpu {

/// Steps that follow one another in an inverted bottleneck, of which only `middle` is always there.
/// One with a gate is two of these, as the gate needs the mean of the whole image: one that ends in
/// that mean, and one whose middle is the product with the gate.
struct Bottleneck {
  /// A convolution.
  const Step* expansion = nullptr;
  /// A depthwise convolution or, with no expansion, an elementwise step.
  const Step* middle = nullptr;
  /// At most one of these two: a pointwise convolution, or the mean of each channel.
  const Step* projection = nullptr;
  const Step* mean = nullptr;

  size_t step_count() const { return 1 + (expansion != nullptr) + (projection || mean); }
};

/// A thread takes a slab of the middle's channels down a band of one image, through buffers that
/// stay in its core's cache. Bands repeat the expansion of the rows that they share. Slabs share no
/// work and no weights, but their projections must then be added up. A task is one stride down the
/// band, so that a thread that is done can help with another's.
struct BottleneckLayout {
  BottleneckLayout(const Machine& machine, const Bottleneck& steps);

  int64_t thread_floats() const { return expanded_floats + middle_floats + gathered_floats; }

  Partition bands{1, 1};
  Partition slabs{1, 1};
  /// In each band. Some may be empty.
  int64_t strides = 1;
  /// The floats of a pixel in both buffers.
  int64_t pitch = 0;
  /// The buffers of the expansion's results and of the middle's.
  int64_t expanded_rows = 0;
  int64_t expanded_floats = 0;
  int64_t middle_floats = 0;
  /// The best guesses, and the room that they need.
  const Multiplier* expander = nullptr;
  const Multiplier* projector = nullptr;
  int64_t gathered_floats = 0;
  /// For all threads: each slab's projection, or each stride's sums for the mean.
  int64_t partial_floats = 0;
};

std::unique_ptr<Kernel> make_bottleneck(const SharedMachine& machine, const Bottleneck& steps,
                                        const BottleneckLayout& layout);

}  // namespace ingot::cpu
