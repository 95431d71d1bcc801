#pragma once

#include <vector>

#include "backend/cpu/simd/multiplier.h"
#include "core/thread_pool.h"

namespace ingot::cpu {

/// Rows of `pitch` words, one for each word of the depth.
struct PlainPanel {
  float* weights;
  int64_t pitch;
};

/// What the products of simd/paired-inl.h need besides their panels. Each weight is its column's
/// scale, times its row's balance, times a number of about 1 that the panel holds. The first two
/// are powers of two, so nothing is rounded.
struct PairedWeights {
  /// Rewrites the panels, whose columns follow one another, as `PairedLines`.
  ///
  /// A paired product's error follows the size of all its inputs, even of those whose weights are
  /// 0. So it throws `TacticRefused` for sparse weights, such as a filter bank's.
  static PairedWeights from_plain(const std::vector<PlainPanel>& panels, int64_t depth,
                                  ThreadPool& pool);

  /// As in `PanelProduct`, for all the panels.
  std::vector<float> balance;
  std::vector<float> scales;
  std::vector<float> surplus;
};

}  // namespace ingot::cpu
