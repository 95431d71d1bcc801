#pragma once

#include "quantize/calibration.h"

namespace ingot::quantize {

/// The multiply-adds of each layer with weights, by its name.
using LayerWork = std::map<std::string, double>;

/// Measures `quantization` against float32, and moves layers to its `float_layers` and
/// `guarded_layers`, the most harmful first, until the error is within the budget or only
/// `options.int8_layers` are left. Fills in its figures.
void guard_accuracy(const Graph& graph, const LayerWork& work, const CalibrationSet& set,
                    const Int8Options& options, Quantization& quantization);

}  // namespace ingot::quantize
