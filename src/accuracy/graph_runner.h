#pragma once

#include "device/processor.h"
#include "lower/lower.h"
#include "quantize/calibration.h"

// Graphs made ready for a few runs, so without tuning.
namespace ingot {

quantize::Runner untuned_runner(Graph graph, const LayerArithmetics& arithmetics,
                                const std::shared_ptr<Processor>& processor, int threads);

/// Runs the graph in float32. That is on the CPU, which compiles nothing and is the same beside any
/// GPU, unless a custom layer needs `target`.
quantize::Runner exact_runner(Graph graph, const std::shared_ptr<Processor>& target, int threads);

}  // namespace ingot
