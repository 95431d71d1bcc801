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

}  // namespace

Program::Program(const StepList& step_list, ChosenTactics chosen, Backend& backend,
                 WeightCache& weights)
    : storage(step_list.storage),
      output_types(step_list.outputs),
      index_checks(step_list.index_checks),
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
