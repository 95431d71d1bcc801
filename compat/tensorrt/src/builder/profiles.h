#pragma once

#include "config.h"
#include "network/translation.h"

namespace ingot::trt {

/// Checks the profiles against the network's inputs, and completes them with those that are fixed.
/// `max_batch` counts if the batch is implicit.
Limits limits_of(Definition& network, const Config& config, int32_t max_batch);

/// A size or a value that is the same throughout the profiles is fixed in it.
Target target_for(const Limits& limits);

/// The shapes of a calibrator's batches; none if the network fixes them.
Shapes calibration_shapes(const Definition& network, const Config& config);

}  // namespace ingot::trt
