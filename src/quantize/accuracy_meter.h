#pragma once

#include "quantize/calibration.h"
#include "quantize/judged_tensors.h"

namespace ingot::quantize {

/// As in `Quantization`.
struct Accuracy {
  double error = 0;
  double agreement = 0;
  size_t samples = 0;
};

/// Compares a graph in int8 with itself in float32, on the first of the calibration samples.
class AccuracyMeter {
 public:
  /// All but the graph must outlive it.
  AccuracyMeter(Graph graph, const CalibrationSet& set, const Ranges& ranges,
                const Int8Options::Judge& judge);

  size_t samples() const { return expected_.size(); }
  /// Whether there is a judge, and float32 has results for it.
  bool is_judged() const { return is_judged_; }

  /// By the judge, or else by the tensors. It may stop early once the error is surely above
  /// `budget`.
  Accuracy measure(const Names& float_layers, double budget) const;
  /// By the tensors, whose error is smooth enough to rank layers on a few samples.
  double tensor_error(const Names& float_layers, size_t samples) const;

 private:
  Runner prepare(const Names& float_layers) const;
  Accuracy by_tensors(const Runner& run, size_t samples, bool wants_agreement) const;
  Accuracy by_judge(const Runner& run, double budget) const;

  JudgedTensors judged_;
  /// With the judged tensors as outputs.
  Graph graph_;
  const CalibrationSet& set_;
  const Ranges& ranges_;
  const Int8Options::Judge& judge_;
  Spool expected_;
  bool is_judged_ = false;
};

}  // namespace ingot::quantize
