#pragma once

#include "backend/cpu/kernels/image.h"

namespace ingot::cpu {

/// The start of an integer convolution's epilogue that only adds and multiplies by a number for
/// each channel, as dynamic quantisation does with numbers that the run finds. Applied to the
/// scales and the bias instead, it costs the results nothing.
class ChannelScaling {
 public:
  /// Nothing if the epilogue has no such start.
  static std::optional<ChannelScaling> of(const Routines& routines, const Step& step);

  /// The step with what is left of its epilogue.
  const Step& rest() const { return rest_; }
  /// Writes the scales and the bias of the region's columns, padded with zeros to whole vectors.
  void compute(const Addresses& addresses, const Region& region, float* scales, float* bias) const;

 private:
  /// A formula on one row of constants.
  struct RowFormula {
    RowFormula(const Routines& routines, const Step& step, Tensor given);
    void compute(const Addresses& addresses, const Region& region, float* out) const;

    Tensor given;
    Interpreter interpreter;
    std::vector<Matrix> operands;
  };

  ChannelScaling(Step rest, RowFormula scales, RowFormula bias)
      : rest_(std::move(rest)), scales_(std::move(scales)), bias_(std::move(bias)) {}

  Step rest_;
  RowFormula scales_;
  RowFormula bias_;
};

}  // namespace ingot::cpu
