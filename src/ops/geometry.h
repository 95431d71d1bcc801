#pragma once

#include <span>
#include <vector>

#include "ops/evaluate.h"

// The attributes of a node, resolved against its inputs. Reference kernels and lowering both read
// them from here, so they cannot disagree. Each function takes what `infer_outputs` takes.
namespace ingot {

/// A sliding window, with an entry for each spatial axis. `auto_pad` is resolved.
struct Window {
  Shape size;
  Shape stride;
  Shape dilation;
  /// As declared. With `ceil_mode` the last window may reach beyond `pad_after`; an average never
  /// counts that part.
  Shape pad_before;
  Shape pad_after;
  Shape output;
};

/// For Conv, ConvTranspose (whose pads are cut from the output), MaxPool, AveragePool and LpPool.
Window window_of(const Node& node, std::span<const Operand> inputs);

/// The elements `start + i * step` for i below `count`, along one axis.
struct Range {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

/// For Slice: an entry for every axis.
std::vector<Range> ranges_of(const Node& node, std::span<const Operand> inputs);

/// For the Reduce family: ascending, and empty if nothing is reduced.
std::vector<size_t> reduced_axes_of(const Node& node, std::span<const Operand> inputs);

/// How one output axis draws on the same input axis: element i is the sum over t below `count` of
/// `weights[i * count + t]` times input element `indices[i * count + t]`.
struct Taps {
  /// An index that stands for the fill value. An output element is the fill value if its first tap
  /// on any axis is.
  static constexpr int32_t kOutside = -1;

  /// 0 for an axis that passes through unchanged.
  int64_t count = 0;
  std::vector<int32_t> indices;
  /// Empty if `count` is 1.
  std::vector<float> weights;
};

/// For Resize, Pad and Tile: an entry for every axis.
std::vector<Taps> taps_of(const Node& node, std::span<const Operand> inputs);

}  // namespace ingot
