#pragma once

#include <optional>

#include "backend/cuda/tactics/candidates.h"

namespace ingot::cuda {

/// Steps in the terms of chain.cuh. Each has its channels last, in its input too.
struct ChainProblem {
  /// At most one of these two.
  std::optional<Step> norm;
  std::optional<Step> shortcut;
  Step first;
  Step second;
  bool stores_hidden = false;

  size_t step_count() const { return norm || shortcut ? 3 : 2; }
  /// The one that loads the main input.
  const Step& reader() const { return norm ? *norm : first; }

  int64_t rows() const { return first.output().size() / hidden(); }
  int64_t channels() const { return first.inputs[0].shape.back(); }
  int64_t shortcut_channels() const { return shortcut ? shortcut->inputs[0].shape.back() : 0; }
  int64_t hidden() const { return first.output().shape.back(); }
  int64_t outputs() const { return second.output().shape.back(); }
};

/// The chain that begins at the candidates' step, if one does.
std::optional<ChainProblem> find_chain(const Candidates& candidates);

}  // namespace ingot::cuda
