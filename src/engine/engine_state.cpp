#include "engine/engine_state.h"

#include "accuracy/layer_errors.h"
#include "accuracy/quantizer.h"
#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "quantize/quantize.h"

namespace ingot {
namespace {

/// That of the layers that compute on real numbers.
Precision real_precision(const Plan& plan, const Processor& processor) {
  return processor.is_cpu() || plan.precision == Precision::fp32 ? Precision::fp32
                                                                 : Precision::fp16;
}

LayerArithmetics arithmetics_of(const Plan& plan, const Processor& processor) {
  const bool is_half = real_precision(plan, processor) == Precision::fp16;
  LayerArithmetics arithmetics{is_half ? kFloat16 : kFloat32};
  for (const std::string& layer : plan.float32_layers) arithmetics.exceptions[layer] = kFloat32;
  return arithmetics;
}

Graph graph_of(const Plan& plan, const Processor& processor) {
  if (plan.precision != Precision::int8) return plan.graph;
  return quantize::graph_to_run(plan.graph, plan.quantization, plan.float32_layers,
                                processor.device().kind);
}

Executable make_executable(const Plan& plan, const std::shared_ptr<Processor>& processor,
                           const Options& options) {
  Executable::Settings settings{.arithmetics = arithmetics_of(plan, *processor),
                                .workspace_limit = plan.workspace_limit,
                                .allow_fallback = options.allow_fallback,
                                .records = TuningRecords(options.use_cache)};
  if (!processor->is_cpu()) settings.pad_for = default_shapes(plan);
  settings.records.read(options.tuning_records);
  settings.records.read(plan.tuning_records);
  std::unique_ptr<Backend> backend =
      processor->is_cpu() ? cpu::create_backend(options.threads)
                          : cuda::create_backend(processor, {plan.kernels, options.use_cache});
  return {graph_of(plan, *processor), std::move(backend), std::move(settings)};
}

}  // namespace

Engine::State::State(Plan plan, std::shared_ptr<Processor> processor, const Options& options)
    : plan_(std::move(plan)),
      processor_(std::move(processor)),
      precision_(plan_.precision == Precision::int8 ? Precision::int8
                                                    : real_precision(plan_, *processor_)),
      bindings_(plan_.graph, default_shapes(plan_)),
      executable_(make_executable(plan_, processor_, options)) {
  if (precision_ == Precision::int8) quantize::log_quantization(graph(), quantization());
  const std::vector<Shapes> named = plan_.shapes.empty() ? std::vector<Shapes>(1) : plan_.shapes;
  for (const Shapes& shapes : named)
    executable_.prepare(complete_shapes(graph(), shapes, 0), options.tune, options.progress);
}

std::vector<LayerError> Engine::State::compare(const Tensors& inputs) const {
  return layer_errors(plan_.graph, graph_of(plan_, *processor_), arithmetics_of(plan_, *processor_),
                      processor_, inputs);
}

Plan Engine::State::plan() {
  Plan plan = plan_;
  plan.tuning_records = executable_.tuning_records();
  executable_.store_kernels(plan.kernels);
  return plan;
}

}  // namespace ingot
