#include "accuracy/layer_errors.h"

#include <algorithm>
#include <cmath>

#include "accuracy/graph_runner.h"
#include "core/types.h"
#include "shapes/free_shapes.h"

namespace ingot {
namespace {

LayerError compare_tensor(const Node& node, const std::string& name, const Tensor& got,
                          const Tensor& expected) {
  const std::vector<double> a = to_vector<double>(got);
  const std::vector<double> b = to_vector<double>(expected);
  LayerError result{layer_name(node), node.op, name};
  double squared_errors = 0;
  double squares = 0;
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    const double x = i < a.size() ? a[i] : 0;
    const double y = i < b.size() ? b[i] : 0;
    // A mask's minus infinity is as it should be.
    if (std::isinf(y) && x == y) continue;
    result.is_finite &= std::isfinite(x);
    result.largest = std::max(result.largest, std::abs(y));
    squared_errors += (x - y) * (x - y);
    squares += y * y;
  }
  result.error = squared_errors == 0 ? 0 : std::sqrt(squared_errors / squares);
  return result;
}

}  // namespace

std::vector<LayerError> layer_errors(const Graph& graph, Graph as_run,
                                     const LayerArithmetics& arithmetics,
                                     const std::shared_ptr<Processor>& processor,
                                     const Tensors& inputs) {
  // A concatenation that stays in 8 bits has no real result.
  std::unordered_set<std::string> made_as_run;
  for (const Node& node : as_run.nodes)
    made_as_run.insert(node.outputs.begin(), node.outputs.end());

  const TensorTypes types = infer_free_shapes(graph, graph.inputs);
  std::vector<std::pair<const Node*, std::string>> compared;
  Graph exact = graph;
  exact.outputs.clear();
  for (const Node& node : graph.nodes)
    for (const std::string& name : node.outputs) {
      if (name.empty() || !is_floating(types.at(name).type) || !made_as_run.contains(name))
        continue;
      compared.emplace_back(&node, name);
      exact.outputs.push_back(name);
    }
  if (compared.empty()) return {};
  as_run.outputs = exact.outputs;

  const Tensors expected = exact_runner(std::move(exact), processor, 0)(inputs);
  const Tensors got = untuned_runner(std::move(as_run), arithmetics, processor, 0)(inputs);
  std::vector<LayerError> errors;
  for (const auto& [node, name] : compared)
    errors.push_back(compare_tensor(*node, name, got.at(name), expected.at(name)));
  return errors;
}

}  // namespace ingot
