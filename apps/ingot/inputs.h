#pragma once

#include "commands.h"

// From the command line to an engine and its inputs.
namespace ingot::cli {

/// Values are rounded to a floating-point type, but must not overflow it. For integers they must
/// stay as they are.
Tensor converted(const Tensor& given, const Binding& input);

struct Workload {
  Engine engine;
  /// In the engine's types.
  Tensors inputs;
};

/// Reads the --input files, and opens the model. A model is tuned for their shapes; a plan is taken
/// as it is.
Workload open_with_inputs(const Arguments& arguments);

/// Gives each input that has no file random values, in the shape that --shape, --batch or the model
/// asks for.
void add_random_inputs(Workload& workload, const Options& options);

/// Whether `add_random_inputs` can tell every shape.
bool has_all_shapes(const Workload& workload, const Options& options);

}  // namespace ingot::cli
