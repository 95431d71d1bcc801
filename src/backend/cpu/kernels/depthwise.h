#pragma once

#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {

/// Makes rows of a depthwise step's output, from input that may be anywhere.
class DepthwiseRows {
 public:
  /// Some channels of some rows of one image, from the row `top` and the first of those channels
  /// on. The block's rows are pixels.
  struct Source {
    Block first;
    int64_t top;
    int64_t row_pitch;
  };

  DepthwiseRows(Machine& machine, const Step& step);

  const Image& input() const { return input_; }
  const Image& output() const { return output_; }

  /// The input rows under output row `y`.
  TapRange rows_under(int64_t y) const {
    return {y * window_.stride[0] - window_.pad_before[0], window_.size[0], window_.dilation[0],
            input_.height};
  }

  /// The same under `count` rows from `y` on, with no dilation.
  TapRange rows_under(int64_t y, int64_t count) const {
    return {y * window_.stride[0] - window_.pad_before[0],
            (count - 1) * window_.stride[0] + window_.size[0], 1, input_.height};
  }

  /// `part` is of the row's pixels by its channels. Those begin at a multiple of the vector's
  /// lanes, and are at most `DepthwiseRow::kMostChannels`. `target` is as in `Epilogue::produce`.
  void make(const Addresses& addresses, const Source& source, int64_t image, int64_t y,
            const Region& part, const Block& target = {}) const;

 private:
  void add_padding_to_bias(const Convolution& convolution);

  const Routines& routines_;
  Window2d window_;
  Image input_;
  Image output_;
  /// The channels of a group.
  int64_t group_;
  Epilogue epilogue_;
  std::vector<uint8_t> padding_;
  std::vector<float> bias_;
  std::shared_ptr<const float> weights_;
};

}  // namespace ingot::cpu
