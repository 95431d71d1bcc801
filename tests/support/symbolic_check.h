#pragma once

#include <string>

#include "graph/graph.h"

namespace ingot::test {

/// Holds the symbolic analysis of graphs against runs of their reference kernels.
class SymbolicCheck {
 public:
  /// Empty if each tensor's symbolic sizes and elements, evaluated for these inputs, are those that
  /// the run gives. Also empty if the graph does not run with them.
  std::string mismatch(Graph graph, const Tensors& inputs);

  /// So that a test can tell that it checked something.
  int64_t runs = 0;
  int64_t symbolic_sizes = 0;
};

}  // namespace ingot::test
