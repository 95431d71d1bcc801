#pragma once

#include "translation.h"

namespace ingot::trt {

/// Puts the network's dynamic ranges and the calibrator, or its cache, into the options. If there
/// are none it warns, and leaves the precision as it is. `options` must not outlive the calibrator.
void request_int8(const Translation& translation, nv::IInt8Calibrator* calibrator,
                  Options& options);

/// Hands the calibrator the ranges that its batches gave.
void write_calibration_cache(const Engine& engine, nv::IInt8Calibrator* calibrator,
                             const Options& options);

}  // namespace ingot::trt
