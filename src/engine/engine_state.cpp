#include "engine/engine_state.h"

#include <algorithm>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "core/digest.h"
#include "core/exhaustion.h"
#include "core/shape.h"
#include "engine/precision.h"
#include "lower/lower.h"
#include "quantize/quantize.h"

namespace ingot {
namespace {

/// That of the layers that compute on real numbers.
Precision real_precision(const Plan& plan, const Processor& processor) {
  return processor.is_cpu() || plan.precision == Precision::fp32 ? Precision::fp32
                                                                 : Precision::fp16;
}

[[noreturn]] void refuse_fallback(const std::vector<std::string>& nodes) {
  std::string list;
  for (const std::string& node : nodes) list += (list.empty() ? "" : ", ") + node;
  fail("falling back is not allowed, but these would leave the GPU and run on the host: {}", list);
}

void check_no_fallback(const StepList& step_list) {
  std::vector<std::string> nodes;
  for (const Step& step : step_list.steps)
    if (const auto* opaque = step.as<Opaque>(); opaque && !opaque->on_device)
      nodes.push_back(opaque->node.title());
  if (!nodes.empty()) refuse_fallback(nodes);
}

/// Tensors pass between stages through the host.
void check_no_fallback(const std::vector<Stage>& stages) {
  std::vector<std::string> nodes;
  for (size_t i = 0; i < stages.size(); ++i)
    if (stages[i].is_data_dependent || (i > 0 && !stages[i - 1].is_data_dependent))
      nodes.push_back(stages[i].graph.nodes.front().title());
  if (!nodes.empty()) refuse_fallback(nodes);
}

}  // namespace

Shapes default_shapes(const Plan& plan) {
  return complete_shapes(plan.graph, plan.shapes.empty() ? Shapes{} : plan.shapes.front(), 0);
}

std::string program_key(size_t stage, const std::vector<Operand>& inputs) {
  std::string key = std::to_string(stage);
  for (const Operand& input : inputs) {
    key += fmt::format(" {} {}", to_string(input.type), to_string(input.shape));
    if (input.value)
      key += "=" + Digest().add({input.value.data<const char>(), input.value.bytes()}).hex();
  }
  return key;
}

Engine::State::State(Plan plan, std::shared_ptr<Processor> processor, const Options& options)
    : plan_(std::move(plan)),
      processor_(std::move(processor)),
      precision_(plan_.precision == Precision::int8 ? Precision::int8
                                                    : real_precision(plan_, *processor_)),
      allow_fallback_(options.allow_fallback || processor_->is_cpu()),
      stages_(split_into_stages(graph_to_run(plan_, *processor_))),
      bindings_(plan_.graph, default_shapes(plan_)),
      backend_(processor_->is_cpu()
                   ? cpu::create_backend(options.threads)
                   : cuda::create_backend(processor_, {plan_.kernels, options.use_cache})),
      records_(options.use_cache) {
  if (!allow_fallback_) check_no_fallback(stages_);
  if (precision_ == Precision::int8) quantize::log_quantization(graph(), quantization());
  records_.read(options.tuning_records);
  records_.read(plan_.tuning_records);
  if (plan_.shapes.empty()) prepare({}, options);
  for (const Shapes& shapes : plan_.shapes) prepare(shapes, options);
}

void Engine::State::prepare(const Shapes& given, const Options& options) {
  const Stage& stage = stages_.front();
  if (stage.is_data_dependent || std::ranges::count(stage.by_value, true) > 0) return;
  const Shapes shapes = complete_shapes(graph(), given, 0);
  std::vector<Operand> inputs;
  std::unordered_map<std::string_view, DataType> types;
  for (const GraphInput& input : graph().inputs) types[input.name] = input.type;
  for (const GraphInput& input : stage.graph.inputs) {
    inputs.push_back({{types.at(input.name), shapes.at(input.name)}});
  }
  if (std::ranges::any_of(inputs, has_free_size, &Operand::shape))
    return prepare_for_any_size(inputs, options);
  std::shared_ptr<const Program>& program = prepared_[program_key(0, inputs)];
  if (!program)
    program = make_program(stage, inputs, {options.tune, plan_.workspace_limit, options.progress});
}

void Engine::State::prepare_for_any_size(const std::vector<Operand>& inputs,
                                         const Options& options) {
  if (processor_->is_cpu()) return;
  for (const int64_t size : {256, 224, 64}) {
    std::vector<Operand> sample = inputs;
    for (Operand& input : sample) std::ranges::replace(input.shape, kFree, size);
    try {
      prepared_[program_key(0, sample)] =
          make_program(stages_.front(), sample, {false, plan_.workspace_limit, options.progress});
      return;
    } catch (const Error&) {
      prepared_.erase(program_key(0, sample));
    }
  }
}

std::shared_ptr<const Program> Engine::State::make_program(const Stage& stage,
                                                           const std::vector<Operand>& inputs,
                                                           const TunerSettings& settings) {
  const bool is_half = real_precision(plan_, *processor_) == Precision::fp16;
  LayerArithmetics arithmetics{is_half ? kFloat16 : kFloat32};
  for (const std::string& layer : plan_.float32_layers) arithmetics.exceptions[layer] = kFloat32;
  const StepList step_list = lower(stage.graph, inputs, *backend_, arithmetics, derived_);
  if (!allow_fallback_) check_no_fallback(step_list);
  ChosenTactics chosen = choose_tactics(step_list, *backend_, records_, settings);
  if (!settings.general_kernels && !processor_->is_cpu())
    general_kernels_.add(step_list, chosen.tactics, *backend_, settings.progress);
  return std::make_shared<Program>(step_list, std::move(chosen), *backend_, constants_);
}

std::shared_ptr<const Program> Engine::State::program(size_t stage,
                                                      const std::vector<Operand>& inputs) {
  const std::string key = program_key(stage, inputs);
  const std::lock_guard lock(mutex_);
  if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
  return others_.get(key, [&] {
    return reporting_exhaustion([&] {
      return make_program(stages_[stage], inputs,
                          {false, plan_.workspace_limit, nullptr, &general_kernels_});
    });
  });
}

Replay Engine::State::record(std::vector<const Kernel*> kernels, Predecessors predecessors) {
  const std::lock_guard lock(mutex_);
  return backend_->record(std::move(kernels), std::move(predecessors));
}

double Engine::State::time(const Kernel& kernel, const Addresses& addresses, StreamHandle stream) {
  const std::lock_guard lock(mutex_);
  return backend_->stopwatch(kernel, addresses, stream)();
}

Plan Engine::State::plan() {
  const std::lock_guard lock(mutex_);
  Plan plan = plan_;
  plan.tuning_records = records_.write();
  for (const auto& [key, program] : prepared_)
    for (const Program::Task& task : program->tasks)
      if (!task.source.empty()) backend_->store_compiled(task.source, plan.kernels);
  for (const std::string& source : general_kernels_.sources())
    backend_->store_compiled(source, plan.kernels);
  return plan;
}

}  // namespace ingot
