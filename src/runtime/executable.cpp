#include "runtime/executable.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/digest.h"
#include "core/exhaustion.h"
#include "core/shape.h"
#include "shapes/free_shapes.h"
#include "stages/compact_selections.h"
#include "stages/known_stages.h"
#include "stages/scans_as_loops.h"

namespace ingot {
namespace {

class FallbackRefused : public Error {
 public:
  using Error::Error;
};

void refuse_fallback(const std::vector<std::string>& nodes) {
  if (nodes.empty()) return;
  throw FallbackRefused(fmt::format(
      "falling back is not allowed, but these would leave the GPU and run on the host: {}",
      fmt::join(nodes, ", ")));
}

void check_no_fallback(const StepList& step_list) {
  std::vector<std::string> nodes;
  for (const Step& step : step_list.steps) {
    const Opaque* opaque = step.as<Opaque>();
    if (opaque && !opaque->on_device) nodes.push_back(opaque->node.title());
  }
  refuse_fallback(nodes);
}

std::vector<std::string> host_nodes(const StagedGraph& stages) {
  std::vector<std::string> nodes;
  for_each_stage(stages.main, [&](const Stage& stage) {
    if (stage.as<HostNode>()) nodes.push_back(stage.node()->title());
  });
  return nodes;
}

/// Every kernel takes any batch size. A size with a declared value, as a Caffe input's height has,
/// is seldom changed.
bool has_undeclared_size(const GraphInput& input) {
  for (size_t axis = 1; axis < input.shape.size(); ++axis) {
    const bool is_declared = !input.default_shape.empty() && input.default_shape[axis] != kFree;
    if (input.shape[axis] == kFree && !is_declared) return true;
  }
  return false;
}

}  // namespace

std::string program_key(const std::vector<Operand>& inputs) {
  std::string key;
  for (const Operand& input : inputs) {
    key += fmt::format(" {} {}", to_string(input.type), to_string(input.shape));
    if (input.value)
      key += "=" + Digest().add({input.value.data<const char>(), input.value.bytes()}).hex();
  }
  return key;
}

Executable::Executable(Graph graph, std::unique_ptr<Backend> backend, Settings settings)
    : graph_(std::move(graph)),
      backend_(std::move(backend)),
      settings_(std::move(settings)),
      derived_(settings_.store_derived) {
  PaddedGraph to_run{scans_as_loops(graph_)};
  const size_t most_bytes = processor().is_cpu() ? kMostPaddedBytesOnCpu : kMostPaddedBytesOnGpu;
  if (settings_.pad_for) to_run = pad_to_bounds(to_run.graph, *settings_.pad_for, most_bytes);
  bounded_outputs_ = std::move(to_run.bounded_outputs);
  stages_ = split_into_stages(compact_selections(to_run.graph));
  programs_.resize(stages_.stage_count);

  if (processor().is_cpu()) settings_.allow_fallback = true;
  if (!settings_.allow_fallback) refuse_fallback(host_nodes(stages_));
}

const BoundedOutput* Executable::as_bounded(size_t output) const {
  const auto found = std::ranges::find(bounded_outputs_, output, &BoundedOutput::output);
  return found == bounded_outputs_.end() ? nullptr : &*found;
}

std::vector<TensorType> Executable::largest_outputs(const Shapes& shapes) const {
  const Graph at_bounds = pad_to_bounds(graph_, shapes, SIZE_MAX).graph;
  const TensorTypes types = infer_shapes_at(at_bounds, shapes);
  std::vector<TensorType> largest;
  for (size_t i = 0; i < graph_.outputs.size(); ++i)
    largest.push_back(types.at(at_bounds.outputs[i]));
  return largest;
}

std::vector<GraphInput> Executable::inputs_with(const Shapes& shapes) const {
  std::vector<GraphInput> inputs;
  for (const GraphInput& input : graph_.inputs)
    inputs.push_back({input.name, input.type, shapes.at(input.name)});
  return inputs;
}

bool Executable::needs_general_kernels() const {
  return !processor().is_cpu() && std::ranges::any_of(graph_.inputs, has_undeclared_size);
}

SharedProgram Executable::make_program(const Stage& stage, const std::vector<Operand>& inputs,
                                       const TunerSettings& tuner) {
  const Graph& graph = stage.as<Straight>()->graph;
  const StepList step_list = lower(graph, inputs, *backend_, settings_.arithmetics, derived_);
  if (!settings_.allow_fallback) check_no_fallback(step_list);
  ChosenTactics chosen = choose_tactics(step_list, *backend_, settings_.records, tuner);
  if (!tuner.general_kernels && needs_general_kernels())
    general_kernels_.add(step_list, chosen.tactics, *backend_, tuner.progress);
  auto program = std::make_shared<Program>(step_list, std::move(chosen), *backend_, constants_);
  if (settings_.store_derived) derived_.release_pages();
  return program;
}

void Executable::prepare(const Shapes& shapes, bool tune, const ProgressCallback& progress) {
  const std::lock_guard making(making_mutex_);
  prepare_known_stages(shapes, {tune, settings_.workspace_limit, progress});
  const bool has_free_sizes = std::ranges::any_of(shapes | std::views::values, has_free_size);
  if (has_free_sizes && needs_general_kernels()) prepare_for_any_size(shapes, progress);
}

/// General kernels come from a program, so this makes one for the first size that the model takes.
void Executable::prepare_for_any_size(const Shapes& shapes, const ProgressCallback& progress) {
  for (const int64_t size : {256, 224, 64}) {
    Shapes sample = shapes;
    for (auto& [name, shape] : sample) std::ranges::replace(shape, kFree, size);
    try {
      prepare_known_stages(sample, {false, settings_.workspace_limit, progress});
      return;
    } catch (const Error&) {
      // The model may take the next size.
    }
  }
}

void Executable::prepare_known_stages(const Shapes& shapes, const TunerSettings& tuner) {
  for (const KnownStage& known : known_stages(stages_, inputs_with(shapes))) {
    const std::string key = program_key(known.inputs);
    std::map<std::string, SharedProgram>& prepared = programs_[known.stage->id].prepared;
    if (prepared.contains(key)) continue;
    try {
      const SharedProgram made = make_program(*known.stage, known.inputs, tuner);
      const std::lock_guard lock(programs_mutex_);
      prepared[key] = made;
    } catch (const FallbackRefused&) {
      throw;
    } catch (const Error&) {
      // A branch may be for other shapes than these, and then does not run.
      if (!known.is_in_body) throw;
    }
  }
}

SharedProgram Executable::find_program(const Stage& stage, const std::string& key) {
  const std::lock_guard lock(programs_mutex_);
  Programs& programs = programs_[stage.id];
  const auto prepared = programs.prepared.find(key);
  if (prepared != programs.prepared.end()) return prepared->second;
  const SharedProgram* other = programs.others.find(key);
  return other ? *other : nullptr;
}

SharedProgram Executable::program(const Stage& stage, const std::vector<Operand>& inputs) {
  const std::string key = program_key(inputs);
  SharedProgram program = find_program(stage, key);
  if (program) return program;

  const std::lock_guard making(making_mutex_);
  program = find_program(stage, key);  // another thread may have made it meanwhile
  if (program) return program;
  const TunerSettings tuner{false, settings_.workspace_limit, nullptr, &general_kernels_};
  program = reporting_exhaustion([&] { return make_program(stage, inputs, tuner); });

  // Freeing a program may wait for the device, so it outlives the lock.
  SharedProgram forgotten;
  const std::lock_guard lock(programs_mutex_);
  forgotten = programs_[stage.id].others.add(key, program);
  return program;
}

std::vector<SharedProgram> Executable::known_programs(const Shapes& shapes) {
  std::vector<SharedProgram> programs(stages_.stage_count);
  for (const KnownStage& known : known_stages(stages_, inputs_with(shapes))) {
    try {
      programs[known.stage->id] = program(*known.stage, known.inputs);
    } catch (const Error&) {
      if (!known.is_in_body) throw;
    }
  }
  return programs;
}

std::vector<std::string> Executable::known_fallbacks() {
  if (processor().is_cpu()) return {};
  std::vector<std::string> nodes = host_nodes(stages_);
  const std::lock_guard lock(programs_mutex_);
  for (const Programs& programs : programs_) {
    if (programs.prepared.empty()) continue;
    for (const Program::Task& task : programs.prepared.begin()->second->tasks)
      if (task.info.falls_back) nodes.push_back(task.opaque->as<Opaque>()->node.title());
  }
  return nodes;
}

Replay Executable::record(std::vector<const Kernel*> kernels, Predecessors predecessors) {
  return backend_->record(std::move(kernels), std::move(predecessors));
}

double Executable::time(const Kernel& kernel, const Addresses& addresses, StreamHandle stream) {
  return backend_->stopwatch(kernel, addresses, stream)();
}

std::string Executable::tuning_records() {
  const std::lock_guard making(making_mutex_);
  return settings_.records.write();
}

void Executable::store_kernels(std::map<std::string, std::string>& kernels) {
  const std::lock_guard making(making_mutex_);
  for (const Programs& programs : programs_)
    for (const auto& [key, program] : programs.prepared)
      for (const Program::Task& task : program->tasks)
        if (!task.source.empty()) backend_->store_compiled(task.source, kernels);
  for (const std::string& source : general_kernels_.sources())
    backend_->store_compiled(source, kernels);
}

}  // namespace ingot
