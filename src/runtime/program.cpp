#include "runtime/program.h"

#include "schedule/verify.h"
#include "steps/describe.h"

namespace ingot {
namespace {

Memory on_device(const Tensor& tensor, Processor& processor, WeightCache& weights) {
  if (processor.is_cpu()) return {std::make_shared<Tensor>(tensor), tensor.data()};
  return weights.get(tensor, "as it is",
                     [&] { return processor.upload(tensor.data(), tensor.bytes()); });
}

/// `view` is one of those that the step reads.
bool rounds_to_float16(const Step& step, const View& view) {
  if (view.type != DataType::float32) return false;
  if (step.as<Map>()) return step.epilogue.is_identity() && step.output().type == DataType::float16;
  const auto* convolution = step.as<Convolution>();
  return convolution && &view == &step.inputs[0] && convolution->groups == 1 &&
         convolution->arithmetic == kFloat16;
}

std::set<size_t> find_rounded_inputs(const StepList& step_list) {
  std::set<size_t> rounded;
  std::set<size_t> read_in_full;
  for (const Step& step : step_list.steps)
    Step::each_read(step, [&](const View& view) {
      const Storage& storage = step_list.storage[view.storage];
      if (storage.kind != Storage::Kind::input) return;
      (rounds_to_float16(step, view) ? rounded : read_in_full).insert(storage.binding);
    });
  for (const size_t input : read_in_full) rounded.erase(input);
  return rounded;
}

}  // namespace

Program::Program(const StepList& step_list, ChosenTactics chosen, Backend& backend,
                 WeightCache& weights)
    : storage(step_list.storage),
      output_types(step_list.outputs),
      index_checks(step_list.index_checks),
      rounded_inputs(find_rounded_inputs(step_list)),
      schedule(make_schedule(step_list, chosen.tactics, backend.runs_branches_together())) {
  const std::vector<Hazard> hazards = verify(step_list, chosen.tactics, schedule);
  if (!hazards.empty())
    fail("a fault in Ingot would make this model's answers wrong: {}", to_string(hazards.front()));

  Processor& processor = *backend.processor();
  const Step* step = step_list.steps.data();
  for (const Tactic& tactic : chosen.tactics) {
    Task& task = tasks.emplace_back(Task{describe({step, tactic.covers})});
    task.info.tactic = tactic.name;
    if (const auto* opaque = step->as<Opaque>()) {
      task.opaque = *step;
      task.info.falls_back = !opaque->on_device && !processor.is_cpu();
    } else {
      task.kernel = std::move(chosen.kernels[tasks.size() - 1]);
      if (tactic.source) task.source = tactic.source();
    }
    step += tactic.covers;
  }
  for (StorageId id = 0; id < storage.size(); ++id) {
    if (!storage[id].is_used()) storage[id].constant = {};
    if (storage[id].constant) constants[id] = on_device(storage[id].constant, processor, weights);
  }
}

void Program::locate(Addresses& addresses, void* arena, std::span<void* const> inputs,
                     std::span<void* const> outputs) const {
  addresses.storage.assign(storage.size(), nullptr);
  schedule.locate(addresses, arena);
  for (StorageId id = 0; id < storage.size(); ++id) {
    if (storage[id].kind == Storage::Kind::input)
      addresses.storage[id] = inputs[storage[id].binding];
    if (storage[id].kind == Storage::Kind::output)
      addresses.storage[id] = outputs[storage[id].binding];
  }
  for (const auto& [id, memory] : constants) addresses.storage[id] = memory.get();
}

}  // namespace ingot
