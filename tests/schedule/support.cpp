#include "schedule/support.h"

#include <cstring>

#include "runtime/program.h"

#include <bitset>
#include <map>

namespace ingot::test {

std::vector<Tactic> random_cover(const StepList& step_list, Backend& backend,
                                 std::mt19937* random) {
  std::vector<Tactic> cover;
  for (size_t i = 0; i < step_list.steps.size(); i += cover.back().covers) {
    const std::vector<Tactic> tactics = backend.tactics(step_list, i);
    cover.push_back(tactics[random ? (*random)() % tactics.size() : 0]);
  }
  return cover;
}

std::vector<Tensor> run_guesses(const StepList& step_list, Backend& backend,
                                const std::vector<Tensor>& inputs) {
  const std::vector<Tactic> cover = random_cover(step_list, backend, nullptr);
  WeightCache constants;
  const Program program(step_list, {cover, backend.make(cover)}, backend, constants);
  const Memory arena = allocate_host(program.schedule.arena_bytes);
  std::memset(arena.get(), 0xFF, program.schedule.arena_bytes);  // NaNs
  std::vector<Tensor> outputs;
  std::vector<void*> input_addresses, output_addresses;
  for (const Tensor& input : inputs) input_addresses.push_back(input.data());
  for (const TensorType& type : step_list.outputs)
    output_addresses.push_back(outputs.emplace_back(type.type, type.shape).data());
  Addresses addresses;
  program.locate(addresses, arena.get(), input_addresses, output_addresses);
  for (const Program::Task& task : program.tasks) task.kernel->launch(addresses, nullptr);
  return outputs;
}

std::set<int64_t> bytes_of(const View& view) {
  const auto element_bytes = static_cast<int64_t>(size_of(view.type));
  std::set<int64_t> bytes;
  for (int64_t element = 0; element < view.size(); ++element) {
    int64_t offset = view.offset;
    int64_t rest = element;
    for (size_t axis = 0; axis < view.rank(); ++axis) {
      offset += rest % view.shape[axis] * view.strides[axis];
      rest /= view.shape[axis];
    }
    for (int64_t byte = 0; byte < element_bytes; ++byte)
      bytes.insert(offset * element_bytes + byte);
  }
  return bytes;
}

Ordering order_with_one_distant_wait(const StepList& step_list,
                                     const std::vector<Tactic>& tactics) {
  constexpr size_t kReach = 24;
  constexpr StorageId kWorkspace = -1;
  Ordering ordering{Predecessors(tactics.size()), std::vector<size_t>(tactics.size())};
  std::map<StorageId, std::vector<size_t>> writers;
  std::vector<std::bitset<kReach>> finished(tactics.size());
  size_t first_step = 0;
  for (size_t t = 0; t < tactics.size(); ++t) {
    const std::span steps(&step_list.steps[first_step], tactics[t].covers);
    first_step += steps.size();
    std::bitset<kReach> needed;
    needed.set(kReach - 1);
    auto need_writers_of = [&](StorageId id) {
      for (const size_t other : writers[id])
        if (t - other <= kReach) needed.set(t - other - 1);
    };
    for (const Step& step : steps)
      Step::each_read(step, [&](const View& view) { need_writers_of(view.storage); });
    if (tactics[t].workspace_bytes > 0) need_writers_of(kWorkspace);

    for (size_t back = 0; back < std::min(kReach, t); ++back) {
      const size_t other = t - back - 1;
      if (needed[back] && !finished[t][back]) {
        ordering.waits[t].push_back(other);
        finished[t] |= finished[other] << (back + 1);
        finished[t].set(back);
      }
      if (!finished[t][back]) ordering.overlapped_until[other] = t;
    }
    ordering.overlapped_until[t] = t;
    if (tactics[t].workspace_bytes > 0) writers[kWorkspace].push_back(t);
    for (const Step& step : steps) writers[step.output().storage].push_back(t);
  }
  return ordering;
}

}  // namespace ingot::test
