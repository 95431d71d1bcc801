#pragma once

#include <vector>

#include "graph/graph.h"
#include "ingot/engine.h"

namespace ingot {

/// Throws unless the input can take this shape.
void check_shape(const GraphInput& input, const Shape& shape);

/// A shape for every input: the one `given`, else its default with `batch` (if not 0) as its first
/// size. A free batch with no default is 1; other such sizes stay `kFree`.
Shapes complete_shapes(const Graph& graph, const Shapes& given, int64_t batch);

struct Bindings {
  Bindings(const Graph& graph, const Shapes& defaults);

  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
};

}  // namespace ingot
