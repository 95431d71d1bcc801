#pragma once

#include "ingot/engine.h"

namespace ingot::vision {

/// The median milliseconds of a run on these inputs, with them and the outputs on the device. An
/// output whose size the data decides comes to the host.
double median_latency(const Engine& engine, const Tensors& inputs);

}  // namespace ingot::vision
