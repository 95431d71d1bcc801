#pragma once

#include "config.h"
#include "network/translation.h"

namespace ingot::trt {

/// Gives a build its ranges: the network's own, and a calibrator's or its cache's.
class Int8Request {
 public:
  /// Reads the calibrator's cache.
  Int8Request(Definition& network, const Config& config);

  /// A calibrator's batches have plain bindings, and shapes of their own. Where the engine will not
  /// take those, another is built here that does, for its ranges. They also go into the target.
  void calibrate_apart_if_needed(Target& target, const Options& options);
  /// If there are no ranges it warns, and leaves the precision as it is. `options` must not
  /// outlive this.
  void apply(const Translation& translation, Options& options) const;
  /// Hands the calibrator the ranges that its batches gave.
  void write_cache(const Engine& engine) const;

 private:
  bool takes_batches() const { return calibrator_ && table_.ranges.empty(); }
  bool needs_own_engine(const Target& target) const;
  Tensors next_batch(const std::map<std::string, TensorType>& types) const;
  void add_ranges(const Translation& translation, Ranges& ranges) const;

  Definition& network_;
  const Config& config_;
  nv::IInt8Calibrator* calibrator_;
  Shapes shapes_;
  CalibrationTable table_;
  /// Those that the accuracy guard of the other engine kept out of int8.
  std::vector<std::string> guarded_layers_;
};

}  // namespace ingot::trt
