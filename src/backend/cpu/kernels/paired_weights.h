#pragma once

#include <vector>

#include "backend/cpu/simd/multiplier.h"
#include "core/thread_pool.h"

namespace ingot::cpu {

/// What the products of simd/paired-inl.h need besides their panels. Each weight is its column's
/// scale, times its row's balance, times a number of about 1 that the panel holds. The first two
/// are powers of two, so nothing is rounded.
struct PairedWeights {
  /// A panel of plain floats: `depth` rows of `pitch`.
  struct Panel {
    float* weights;
    int64_t pitch;
  };

  /// Rewrites the panels, whose columns follow one another, as `PairedLines`.
  ///
  /// A paired product's error follows the size of all its inputs, even of those whose weights are
  /// 0. So it throws `TacticRefused` for sparse weights, such as a filter bank's.
  static PairedWeights from_plain(const std::vector<Panel>& panels, int64_t depth,
                                  ThreadPool& pool);

  /// As in `PanelProduct`, for all the panels.
  std::vector<float> balance;
  std::vector<float> scales;
  std::vector<float> surplus;
};

}  // namespace ingot::cpu
