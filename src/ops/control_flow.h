#pragma once

#include <vector>

#include "ops/operator.h"

// How If, Loop and Scan meet their bodies. Their kernels and the analysis of shapes both read it
// from here.
namespace ingot::ops {

/// Throws unless the body is there, with so many inputs and outputs.
const Graph& body_of(const Node& node, const char* role, size_t inputs, size_t outputs);

/// What the model declares of an output of the body, with 0 for each unknown size.
TensorType declared_type(const Node& node, size_t output);

/// How many tensors a Loop passes from one iteration to the next, besides its condition.
size_t carried_count(const Node& node);

/// A Scan's inputs are `carried` states and then what it scans. Its outputs are the states and then
/// what it stacks. Axes may be negative.
struct ScanAttributes {
  explicit ScanAttributes(const Node& node);

  size_t carried = 0;
  /// For each scanned input.
  Ints input_axes;
  Ints reads_back;
  /// For each stacked output.
  Ints output_axes;
  Ints writes_back;
};

/// The same for given inputs, whose axes are then resolved.
struct ScanLayout : ScanAttributes {
  explicit ScanLayout(const ShapeCall& call);

  Size length;
};

}  // namespace ingot::ops
