#pragma once

#include "device/processor.h"
#include "ingot/engine.h"
#include "lower/lower.h"

namespace ingot {

/// How far each real tensor of `graph` is from its float32 value, when `as_run` computes it on the
/// processor. That is the same graph, or its quantised form.
std::vector<LayerError> layer_errors(const Graph& graph, Graph as_run,
                                     const LayerArithmetics& arithmetics,
                                     const std::shared_ptr<Processor>& processor,
                                     const Tensors& inputs);

}  // namespace ingot
