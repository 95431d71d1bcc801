#pragma once

#include <memory>

#include "core/digest.h"
#include "device/processor.h"
#include "plan/plan.h"
#include "quantize/calibration.h"

namespace ingot {

/// The first that the plan was built for, with every input in it.
Shapes default_shapes(const Plan& plan);

/// The making of a plan's quantisation, from the options and the calibration data that they yield.
/// It does nothing unless the plan is int8, nor for a quantised plan if the options give no new
/// ranges.
class Quantizer {
 public:
  /// Checks the options against the plan, and takes the calibration data. `options` must outlive
  /// it.
  Quantizer(const Plan& plan, const Options& options);

  void add_to_digest(Digest& digest) const;
  /// For the plan once it is simplified. The calibration data is then let go.
  void apply(Plan& plan, const std::shared_ptr<Processor>& processor);

 private:
  const Options& options_;
  bool is_needed_;
  quantize::Samples samples_;
};

}  // namespace ingot
