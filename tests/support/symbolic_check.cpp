#include "support/symbolic_check.h"

#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "shapes/symbolic_walk.h"

namespace ingot::test {
namespace {

/// Every tensor that a node makes. None if the graph does not run.
Tensors run_all(Graph& graph, const Tensors& inputs) {
  graph.outputs.clear();
  for (const Node& node : graph.nodes)
    for (const std::string& name : node.outputs)
      if (!name.empty()) graph.outputs.push_back(name);
  Tensors made;
  try {
    const std::vector<Tensor> values = evaluate(graph, inputs);
    for (size_t i = 0; i < values.size(); ++i) made[graph.outputs[i]] = values[i];
  } catch (const Error&) {
    return {};
  }
  return made;
}

/// The one case that the analysis leaves out: a computed 0 copies a size, in the Reshape of an
/// empty tensor.
bool copies_by_accident(const Node& node, const Tensors& made) {
  if (node.op != "Reshape" || !made.contains(node.inputs[1])) return false;
  const Tensor& output = made.at(node.outputs[0]);
  const Shape wanted = to_vector<int64_t>(made.at(node.inputs[1]));
  for (size_t axis = 0; axis < wanted.size(); ++axis)
    if (output.size() == 0 && wanted[axis] == 0 && output.shape()[axis] != 0) return true;
  return false;
}

std::string element_mismatch(const TracedTensor& traced, const Tensor& actual,
                             Valuation& valuation) {
  const Scalars believed = traced.value ? scalars_of(traced.value) : traced.scalars;
  const std::vector<double> elements = to_vector<double>(actual);
  for (size_t i = 0; i < believed.size(); ++i) {
    const std::optional<int64_t> bits = valuation.value_of(believed[i].bits());
    if (!bits) continue;
    const double element = real_from_bits(*bits);
    const bool both_nan = std::isnan(element) && std::isnan(elements.at(i));
    if (element != elements.at(i) && !both_nan)
      return fmt::format("element {} is {}, not {}", i, elements[i], element);
  }
  return "";
}

}  // namespace

std::string SymbolicCheck::mismatch(Graph graph, const Tensors& inputs) {
  const Tensors made = run_all(graph, inputs);
  if (made.empty()) return "";
  if (std::ranges::any_of(graph.nodes,
                          [&](const Node& node) { return copies_by_accident(node, made); }))
    return "";
  ++runs;

  FreeSizes free_sizes;
  SymbolicWalk walk(free_sizes);
  Valuation valuation;
  std::string shapes;
  for (const GraphInput& input : graph.inputs) {
    walk.define_input(input);
    const Shape& shape = inputs.at(input.name).shape();
    shapes += " " + to_string(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (input.shape[axis] == kFree) valuation.assign(walk[input.name].sizes[axis], shape[axis]);
  }
  try {
    walk.walk(graph);
  } catch (const Error& error) {
    return fmt::format("it runs with{}, but is refused: {}", shapes, error.what());
  }

  for (const std::string& name : graph.outputs) {
    const TracedTensor& traced = walk[name];
    const Tensor& actual = made.at(name);
    if (traced.rank_may_change) continue;
    const std::string subject =
        fmt::format("with{}, '{}' is {}", shapes, name, to_string(actual.shape()));
    if (traced.type != actual.type())
      return fmt::format("{}, and not {}", subject, to_string(traced.type));
    if (traced.sizes.size() != actual.shape().size())
      return fmt::format("{}, not {}", subject, to_string(traced.sizes));
    for (size_t axis = 0; axis < traced.sizes.size(); ++axis) {
      const std::optional<int64_t> size = valuation.value_of(traced.sizes[axis]);
      if (!size) continue;
      if (*size != actual.shape()[axis])
        return fmt::format("{}, but axis {} comes to {}", subject, axis, *size);
      if (!traced.sizes[axis].is_number()) ++symbolic_sizes;
    }
    const std::string fault = element_mismatch(traced, actual, valuation);
    if (!fault.empty()) return fmt::format("{}, and its {}", subject, fault);
  }
  return "";
}

}  // namespace ingot::test
