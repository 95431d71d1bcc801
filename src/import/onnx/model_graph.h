#pragma once

#include <set>

#include "graph/graph.h"

namespace ingot::onnx {

/// A model as its file has it, with its functions inlined and its nodes in order.
struct OriginalModel {
  Graph graph;
  NameSource names;
  std::string producer;
  std::set<std::string> inputs_without_rank;
};

/// The model in Ingot's operators. An input with no rank takes that of its entry in `shapes`, or
/// else the only one that the nodes allow. A sequence among the outputs becomes its items.
Graph graph_of_model(OriginalModel model, const Shapes& shapes);

}  // namespace ingot::onnx
