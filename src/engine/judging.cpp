#include "engine/judging.h"

#include <algorithm>
#include <cmath>

#include "backend/cpu/backend.h"
#include "core/types.h"
#include "engine/precision.h"
#include "ops/custom.h"
#include "shapes/free_shapes.h"

namespace ingot {
namespace {

quantize::Runner untuned_runner(Plan plan, const Tensors& example,
                                std::shared_ptr<Processor> processor, int threads) {
  const Options options{.tune = false, .threads = threads, .use_cache = false};
  Shapes& shapes = plan.shapes.emplace_back();
  for (const auto& [name, tensor] : example) shapes[name] = tensor.shape();
  plan.workspace_limit = options.workspace_limit;
  const auto context = std::make_shared<Context>(
      Engine::State::wrap(
          std::make_shared<Engine::State>(std::move(plan), std::move(processor), options))
          .create_context());
  return [context](const Tensors& inputs) { return context->run(inputs); };
}

LayerError compare_tensor(const Node& node, const std::string& name, const Tensor& got,
                          const Tensor& expected) {
  const std::vector<double> a = to_vector<double>(got), b = to_vector<double>(expected);
  LayerError result{layer_name(node), node.op, name};
  double squared_errors = 0, squares = 0;
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    const double x = i < a.size() ? a[i] : 0, y = i < b.size() ? b[i] : 0;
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

quantize::Runner exact_runner(Graph graph, const Tensors& example,
                              const std::shared_ptr<Processor>& target, int threads) {
  const bool needs_target = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return is_custom_layer(node) && !create_custom_layer(node)->runs_on(Device::Kind::cpu);
  });
  return untuned_runner({std::move(graph), Precision::fp32}, example,
                        needs_target ? target : cpu::open_processor(), threads);
}

std::vector<LayerError> Engine::compare(const Tensors& inputs) const {
  const Plan plan = state_->plan();
  Graph exact = plan.graph, own = graph_to_run(plan, state_->processor());
  const auto types = infer_free_shapes(exact, exact.inputs);
  std::vector<std::pair<const Node*, std::string>> compared;
  exact.outputs.clear();
  for (const Node& node : plan.graph.nodes)
    for (const std::string& name : node.outputs) {
      const auto makes_it = [&](const Node& other) {
        return std::ranges::count(other.outputs, name) > 0;
      };
      // A concatenation that stays in 8 bits has no real result.
      if (name.empty() || !is_floating(types.at(name).type) ||
          std::ranges::none_of(own.nodes, makes_it))
        continue;
      compared.emplace_back(&node, name);
      exact.outputs.push_back(name);
    }
  if (compared.empty()) return {};
  own.outputs = exact.outputs;

  const std::shared_ptr<Processor>& processor = state_->shared_processor();
  const Tensors expected = exact_runner(std::move(exact), inputs, processor, 0)(inputs);
  Plan judged{.graph = std::move(own),
              .precision = precision() == Precision::fp32 ? Precision::fp32 : Precision::fp16,
              .float32_layers = plan.float32_layers};
  const Tensors got = untuned_runner(std::move(judged), inputs, processor, 0)(inputs);
  std::vector<LayerError> errors;
  for (const auto& [node, name] : compared)
    errors.push_back(compare_tensor(*node, name, got.at(name), expected.at(name)));
  return errors;
}

}  // namespace ingot
