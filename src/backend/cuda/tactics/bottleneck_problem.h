#pragma once

#include <optional>
#include <vector>

#include "backend/cuda/tactics/packing.h"

namespace ingot::cuda {

/// Steps in the terms of bottleneck.cuh. Each has its channels last, in its input too.
struct BottleneckProblem {
  static constexpr int64_t kChunk = 32;

  /// At least one of the two pointwise ones.
  std::optional<Step> expansion;
  Step depthwise;
  std::optional<Step> projection;
  /// N x C x H x W
  View input;

  size_t step_count() const { return expansion && projection ? 3 : 2; }
  const Window2d& window() const { return depthwise.as<Convolution>()->window; }
  /// The last step, with the first one's input.
  Step whole() const;

  int64_t channels() const { return input.shape[1]; }
  int64_t hidden() const { return depthwise.output().shape.back(); }
  int64_t outputs() const { return projection ? projection->output().shape.back() : 0; }
  int64_t chunks() const;
  int64_t tap_pitch() const;

  struct Packed {
    PackedWeights expansion;
    PackedWeights depthwise;
    PackedWeights projection;
  };
  Packed pack(KernelResources& resources) const;
};

/// Those that begin at the candidates' step.
std::vector<BottleneckProblem> find_bottlenecks(const Candidates& candidates);

}  // namespace ingot::cuda
