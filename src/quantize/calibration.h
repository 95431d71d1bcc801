#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ingot/options.h"
#include "quantize/placement.h"
#include "quantize/spool.h"

namespace ingot::quantize {

using Runner = std::function<Tensors(const Tensors& inputs)>;

struct Samples {
  Spool tensors;
  /// Of each one's content.
  std::vector<std::string> digests;
};

/// What measurements are made with.
struct CalibrationSet {
  /// Makes a graph ready to run, with its real numbers in float32.
  std::function<Runner(Graph)> prepare;
  /// The same, for a graph that all the samples go through, which repays compiling for a GPU.
  std::function<Runner(Graph)> prepare_for_all;
  Spool samples;
  /// int8 or fp8.
  Precision format = Precision::int8;
  std::function<void(const Progress&)> progress;

  void report(std::string_view stage, size_t done, size_t total) const {
    if (progress) progress({stage, done, total});
  }
};

/// Takes all that `options.calibration` yields. Batches are cut into single samples if the graph's
/// batch is free, and the samples are sorted by content, so that neither their grouping nor their
/// order is left to matter.
Samples collect_samples(const Graph& graph, const Shapes& defaults, const Int8Options& options);

/// Runs the samples, and chooses a range for each of `tensors`.
Ranges calibrate(Graph graph, const Names& tensors, const CalibrationSet& set,
                 const Int8Options& options);

/// For counts of magnitudes in equal bins from 0 up: how many of the bins to cover with `levels`
/// steps.
size_t percentile_bins(std::span<const int64_t> counts, double percentile);
size_t entropy_bins(std::span<const int64_t> counts, size_t levels);

}  // namespace ingot::quantize
