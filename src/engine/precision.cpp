#include "engine/precision.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/cpu/backend.h"
#include "core/types.h"
#include "lower/free_shapes.h"
#include "ops/custom.h"
#include "quantize/quantize.h"

namespace ingot {
namespace {

Shapes default_shapes(const Plan& plan) {
  return complete_shapes(plan.graph, plan.shapes.empty() ? Shapes{} : plan.shapes.front(), 0);
}

Shapes shapes_of(const Tensors& tensors) {
  Shapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  return shapes;
}

/// Float32 runs on the CPU, which compiles nothing and is the same beside any GPU, unless a custom layer cannot.
std::shared_ptr<Processor> judging_processor(const Graph& graph, const std::shared_ptr<Processor>& target) {
  const bool needs_target = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return is_custom_layer(node) && !create_custom_layer(node)->runs_on(Device::Kind::cpu);
  });
  return needs_target ? target : cpu::open_processor();
}

quantize::Runner untuned_runner(Graph graph, Precision precision, const Tensors& example,
                                std::shared_ptr<Processor> processor, int threads,
                                std::vector<std::string> float32_layers = {}) {
  const Options options{.tune = false, .threads = threads, .use_cache = false};
  Plan plan{std::move(graph), precision, {shapes_of(example)}, options.workspace_limit};
  plan.float32_layers = std::move(float32_layers);
  const auto context = std::make_shared<Context>(
      Engine::State::wrap(std::make_shared<Engine::State>(std::move(plan), std::move(processor), options))
          .create_context());
  return [context](const Tensors& inputs) { return context->run(inputs); };
}

LayerError compare_tensor(const Node& node, const std::string& name, const Tensor& got, const Tensor& expected) {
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

Quantizer::Quantizer(const Plan& plan, const Options& options)
    : options_(options),
      is_needed_(plan.precision == Precision::int8 &&
                 (plan.quantization.table.ranges.empty() || quantize::gives_ranges(options.int8))) {
  if (!is_needed_) return;
  quantize::check_options(options.int8, plan.graph, plan.quantization.table.model);
  samples_ = quantize::collect_samples(plan.graph, default_shapes(plan), options.int8);
}

void Quantizer::add_to_digest(Digest& digest) const {
  if (is_needed_) quantize::add_to_digest(options_.int8, samples_, digest);
}

void Quantizer::apply(Plan& plan, const std::shared_ptr<Processor>& processor) {
  if (!is_needed_) return;
  quantize::Bench bench{.samples = std::move(samples_), .progress = options_.progress};
  bench.prepare = [&](Graph graph) {
    return untuned_runner(std::move(graph), Precision::fp32, bench.samples.front(),
                          judging_processor(plan.graph, processor), options_.threads);
  };
  const std::string model = plan.quantization.table.model;
  Int8Options int8 = options_.int8;
  int8.float_layers.insert(plan.float32_layers.begin(), plan.float32_layers.end());
  plan.quantization = quantize::choose_quantization(plan.graph, default_shapes(plan), bench, int8);
  plan.quantization.table.model = model;
}

Graph graph_to_run(const Plan& plan, const Processor& processor) {
  const Quantization& quantization = plan.quantization;
  if (plan.precision != Precision::int8 || quantization.table.ranges.empty()) return plan.graph;
  // A CPU's dot products take unsigned activations.
  const bool is_cpu = processor.device().kind == Device::Kind::cpu;
  quantize::Names float_layers(quantization.float_layers.begin(), quantization.float_layers.end());
  float_layers.insert(plan.float32_layers.begin(), plan.float32_layers.end());
  return quantize::with_quantization(plan.graph, quantization.table.ranges, float_layers,
                                     is_cpu ? quantize::SignedForm::uint8_around_128 : quantize::SignedForm::int8);
}

std::vector<LayerError> Engine::compare(const Tensors& inputs) const {
  Graph exact = state_->graph(), own = graph_to_run(state_->plan(), state_->processor());
  const auto types = infer_free_shapes(exact, exact.inputs);
  std::vector<std::pair<const Node*, std::string>> compared;
  exact.outputs.clear();
  for (const Node& node : state_->graph().nodes)
    for (const std::string& name : node.outputs) {
      const auto makes_it = [&](const Node& other) { return std::ranges::count(other.outputs, name) > 0; };
      // A concatenation that stays in 8 bits has no real result.
      if (name.empty() || !is_floating(types.at(name).type) || std::ranges::none_of(own.nodes, makes_it)) continue;
      compared.emplace_back(&node, name);
      exact.outputs.push_back(name);
    }
  if (compared.empty()) return {};
  own.outputs = exact.outputs;

  const std::shared_ptr<Processor>& processor = state_->shared_processor();
  const Tensors expected =
      untuned_runner(exact, Precision::fp32, inputs, judging_processor(exact, processor), 0)(inputs);
  const Tensors got = untuned_runner(own, precision() == Precision::fp32 ? Precision::fp32 : Precision::fp16, inputs,
                                     processor, 0, state_->plan().float32_layers)(inputs);
  std::vector<LayerError> errors;
  for (const auto& [node, name] : compared)
    errors.push_back(compare_tensor(*node, name, got.at(name), expected.at(name)));
  return errors;
}

}  // namespace ingot
