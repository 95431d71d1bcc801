#include "lower/program.h"

#include "lower/describe.h"

namespace ingot {
namespace {

Memory on_device(const Tensor& tensor, Processor& processor, WeightCache& weights) {
  if (processor.is_cpu()) return {std::make_shared<Tensor>(tensor), tensor.data()};
  return weights.get(tensor, "as it is", [&] { return processor.upload(tensor.data(), tensor.bytes()); });
}

}  // namespace

Program::Program(const Schedule& schedule, const std::vector<Tactic>& tactics, Backend& backend, WeightCache& weights)
    : storage(schedule.storage),
      output_types(schedule.outputs),
      index_checks(schedule.index_checks),
      ordering(order_tactics(schedule, tactics, backend.runs_branches_together())),
      placement(place_memory(schedule, tactics, ordering)) {
  Processor& processor = *backend.processor();
  const Step* step = schedule.steps.data();
  std::vector<std::unique_ptr<Kernel>> kernels = backend.make(tactics);
  for (const Tactic& tactic : tactics) {
    Unit& unit = units.emplace_back(Unit{describe({step, tactic.covers})});
    unit.info.tactic = tactic.name;
    if (const auto* opaque = step->as<Opaque>()) {
      unit.opaque = *step;
      unit.info.falls_back = !opaque->on_device && !processor.is_cpu();
    } else {
      unit.kernel = std::move(kernels[units.size() - 1]);
      if (tactic.source) unit.source = tactic.source();
    }
    step += tactic.covers;
  }
  for (StorageId id = 0; id < storage.size(); ++id) {
    if (storage[id].first_use > storage[id].last_use) storage[id].constant = {};
    if (storage[id].constant) constants[id] = on_device(storage[id].constant, processor, weights);
  }
}

void Program::locate(Addresses& addresses, void* arena, std::span<void* const> inputs,
                     std::span<void* const> outputs) const {
  addresses.storage.assign(storage.size(), nullptr);
  placement.locate(addresses, arena);
  for (StorageId id = 0; id < storage.size(); ++id) {
    if (storage[id].kind == Storage::Kind::input) addresses.storage[id] = inputs[storage[id].binding];
    if (storage[id].kind == Storage::Kind::output) addresses.storage[id] = outputs[storage[id].binding];
  }
  for (const auto& [id, memory] : constants) addresses.storage[id] = memory.get();
}

}  // namespace ingot
