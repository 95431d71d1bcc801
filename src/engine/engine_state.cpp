#include "engine/engine_state.h"

#include "accuracy/layer_errors.h"
#include "accuracy/quantizer.h"
#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "engine/disk_constants.h"
#include "ingot/log.h"
#include "passes/box_layers.h"
#include "quantize/quantize.h"

namespace ingot {
namespace {

struct NumberFormat {
  Precision precision;
  Arithmetic arithmetic;
};

/// From the narrowest. An int8 or fp8 plan's other layers, like an automatic one's, take the first.
constexpr NumberFormat kNumberFormats[] = {{Precision::fp16, kFloat16},
                                           {Precision::bf16, kBrainFloat16},
                                           {Precision::tf32, kTensorFloat32},
                                           {Precision::fp32, kFloat32}};

/// That of the layers that compute on real numbers: the plan's, or else the next wider one.
const Arithmetic& real_arithmetic(const Plan& plan, const Backend& backend) {
  if (plan.precision == Precision::bf16 && backend.computes_in(cpu::kBrainFloat16Factors))
    return cpu::kBrainFloat16Factors;
  if (plan.precision == Precision::fp16 && backend.computes_in(cpu::kFloat16Factors))
    return cpu::kFloat16Factors;
  const NumberFormat* format =
      std::ranges::find(kNumberFormats, plan.precision, &NumberFormat::precision);
  if (format == std::end(kNumberFormats)) format = kNumberFormats;
  const bool lacks_float8 = plan.precision == Precision::fp8 && !backend.computes_in(kFloat8);
  const Precision wanted = lacks_float8 ? Precision::fp8 : format->precision;
  while (!backend.computes_in(format->arithmetic)) ++format;
  if (format->precision != wanted && !backend.processor()->is_cpu())
    log(Severity::warning,
        fmt::format("the {} has no {}, so this runs in {}", backend.processor()->name(),
                    to_string(wanted), to_string(format->precision)));
  return format->arithmetic;
}

LayerArithmetics arithmetics_of(const Plan& plan, const Backend& backend) {
  LayerArithmetics arithmetics{real_arithmetic(plan, backend)};
  for (const std::string& layer : plan.float32_layers) arithmetics.exceptions[layer] = kFloat32;
  for (const std::string& layer : layers_before_suppression(plan.graph))
    arithmetics.exceptions[layer] = kFloat32;
  return arithmetics;
}

Precision precision_of(const Plan& plan, const Backend& backend, const Arithmetic& real) {
  const bool has_float8 = plan.precision == Precision::fp8 && backend.computes_in(kFloat8);
  if (plan.precision == Precision::int8 || has_float8) return plan.precision;
  if (real == cpu::kBrainFloat16Factors) return Precision::bf16;
  if (real == cpu::kFloat16Factors) return Precision::fp16;
  return std::ranges::find(kNumberFormats, real, &NumberFormat::arithmetic)->precision;
}

Graph graph_of(const Plan& plan, Precision precision, const Processor& processor) {
  if (!quantize::needs_ranges(precision)) return plan.graph;
  return quantize::graph_to_run(plan.graph, plan.quantization, precision, plan.float32_layers,
                                processor.device().kind);
}

Executable make_executable(const Plan& plan, const std::shared_ptr<Processor>& processor,
                           const Options& options) {
  std::unique_ptr<Backend> backend =
      processor->is_cpu() ? cpu::create_backend(options.threads)
                          : cuda::create_backend(processor, {plan.kernels, options.use_cache});
  Executable::Settings settings{.arithmetics = arithmetics_of(plan, *backend),
                                .workspace_limit = plan.workspace_limit,
                                .allow_fallback = options.allow_fallback,
                                .records = TuningRecords(options.use_cache),
                                .pad_for = default_shapes(plan)};
  settings.records.read(options.tuning_records);
  settings.records.read(plan.tuning_records);
  const Precision precision = precision_of(plan, *backend, settings.arithmetics.usual);
  Graph graph = graph_of(plan, precision, *processor);
  if (processor->is_integrated()) {
    move_constants_to_disk(graph);
    settings.store_derived = move_tensors_to_disk;
  }
  return {std::move(graph), std::move(backend), std::move(settings)};
}

Plan as_kept_for(const Processor& processor, Plan plan) {
  if (processor.is_integrated()) move_constants_to_disk(plan.graph);
  return plan;
}

}  // namespace

Engine::State::State(Plan plan, std::shared_ptr<Processor> processor, const Options& options)
    : plan_(as_kept_for(*processor, std::move(plan))),
      processor_(std::move(processor)),
      bindings_(plan_.graph, default_shapes(plan_)),
      executable_(make_executable(plan_, processor_, options)),
      precision_(precision_of(plan_, executable_.backend(), executable_.arithmetics().usual)) {
  if (quantize::needs_ranges(precision_))
    quantize::log_quantization(graph(), quantization(), precision_, bindings_.outputs);
  const std::vector<Shapes> named = plan_.shapes.empty() ? std::vector<Shapes>(1) : plan_.shapes;
  for (const Shapes& shapes : named)
    executable_.prepare(complete_shapes(graph(), shapes, 0), options.tune, options.progress);
  if (!processor_->is_integrated()) return;
  release_constants_on_disk(graph());
  release_constants_on_disk(executable_.graph());
}

bool Engine::State::is_calibrated() const { return quantize::needs_ranges(plan_.precision); }

std::vector<LayerError> Engine::State::compare(const Tensors& inputs) const {
  return layer_errors(plan_.graph, graph_of(plan_, precision_, *processor_),
                      executable_.arithmetics(), processor_, inputs);
}

Plan Engine::State::plan() {
  Plan plan = plan_;
  plan.tuning_records = executable_.tuning_records();
  executable_.store_kernels(plan.kernels);
  return plan;
}

}  // namespace ingot
