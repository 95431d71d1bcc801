#pragma once

#include "engine/engine_state.h"
#include "quantize/quantize.h"

// Where an engine runs other engines to judge a precision.
namespace ingot {

/// Runs the graph in float32, on inputs like `example`. That is on the CPU, which compiles nothing
/// and is the same beside any GPU, unless a custom layer needs `target`.
quantize::Runner exact_runner(Graph graph, const Tensors& example,
                              const std::shared_ptr<Processor>& target, int threads);

}  // namespace ingot
