#pragma once

#include <map>
#include <vector>

#include "device/backend.h"
#include "lower/derived_constants.h"

namespace ingot {

/// The arithmetic of each layer that computes on real numbers.
struct LayerArithmetics {
  Arithmetic usual = kFloat32;
  /// By the layer's name.
  std::map<std::string, Arithmetic> exceptions;

  const Arithmetic& of(const Node& node) const;
};

/// `inputs` go with `graph.inputs`, and have values where those decide a shape. No shape in the
/// graph may depend on other data. Lowerings that share `derived` share their weights.
StepList lower(const Graph& graph, const std::vector<Operand>& inputs, const Backend& backend,
               const LayerArithmetics& arithmetics, DerivedConstants& derived);
/// For a graph that is lowered just once.
StepList lower(const Graph& graph, const std::vector<Operand>& inputs, const Backend& backend,
               const LayerArithmetics& arithmetics);

}  // namespace ingot
