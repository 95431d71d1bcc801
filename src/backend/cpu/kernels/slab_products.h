#pragma once

#include "backend/cpu/kernels/window_product.h"

// The two layers at the ends of a bottleneck, each for one slab of the channels between them.
namespace ingot::cpu {

/// The most pixels that they multiply at once.
inline constexpr int64_t kSlabPixels = 96;

/// The best guess for a slab that takes `inputs` channels to `outputs`.
const Multiplier& slab_multiplier(const Routines& routines, const Step& step, int64_t inputs,
                                  int64_t outputs);

/// Some output channels of a convolution.
class SlabExpansion {
 public:
  SlabExpansion(Machine& machine, const Step& step, const Multiplier& multiplier, int64_t first,
                int64_t count);

  /// Takes some pixels through the step's epilogue to `target`.
  void make(const Addresses& addresses, const Epilogue& epilogue, int64_t pixel, int64_t pixels,
            WindowProduct::Table& table, const Block& target) const;

 private:
  const Multiplier& multiplier_;
  WindowProduct product_;
  int64_t first_;
  int64_t count_;
};

/// What some input channels add to the results of a pointwise convolution. The first slab has the
/// bias.
class SlabProjection {
 public:
  SlabProjection(Machine& machine, const Step& step, const Multiplier& multiplier, int64_t first,
                 int64_t count);

  /// Of some pixels, which are the rows of `input`, through the step's epilogue to its output.
  void finish(const Addresses& addresses, const Epilogue& epilogue, int64_t pixel, int64_t pixels,
              Rows input, float* gathered) const;
  /// The same as bare sums.
  void add_up(int64_t pixels, Rows input, float* gathered, const Destination& out) const;

 private:
  SlabProjection(Machine& machine, const Step& slab, const Multiplier& multiplier);

  /// Calls `send(region, compute)`, as for `Epilogue::produce`. Its rows count from 0.
  template <class Send>
  void multiply(int64_t pixels, Rows input, float* gathered, const Send& send) const;

  const Multiplier& multiplier_;
  PackedFilter filter_;
  int64_t inputs_;
  int64_t depth_;
};

}  // namespace ingot::cpu
