#include "schedule/placement.h"

#include <algorithm>

#include "schedule/arena.h"

namespace ingot {
namespace {

/// When a storage is needed, in positions among the tactics.
struct Lifetime {
  size_t first_user = SIZE_MAX;
  size_t last_user = 0;
  /// The last tactic that may start while one of its users still runs.
  size_t needed_until = 0;
  /// The same, leaving out the last user.
  size_t shared_until = 0;
  bool is_read = false;

  void add_user(size_t tactic, size_t overlapped_until) {
    if (tactic != last_user) shared_until = needed_until;
    first_user = std::min(first_user, tactic);
    last_user = tactic;
    needed_until = std::max(needed_until, overlapped_until);
  }
  /// Whether `tactic` has it to itself, and nothing needs it afterwards.
  bool ends_with(size_t tactic) const {
    return last_user == tactic && needed_until == tactic && shared_until < tactic;
  }
};

std::vector<Lifetime> find_lifetimes(const StepList& step_list, std::span<const Tactic> tactics,
                                     const Ordering& ordering) {
  std::vector<Lifetime> lifetimes(step_list.storage.size());
  size_t first_step = 0;
  for (size_t tactic = 0; tactic < tactics.size(); ++tactic) {
    auto note_use = [&](const View& view) {
      lifetimes[view.storage].add_user(tactic, ordering.overlapped_until[tactic]);
    };
    for (const Step& step : std::span(&step_list.steps[first_step], tactics[tactic].covers)) {
      Step::each_read(step, note_use);
      Step::each_read(step, [&](const View& view) { lifetimes[view.storage].is_read = true; });
      std::ranges::for_each(step.outputs, note_use);
    }
    first_step += tactics[tactic].covers;
  }
  return lifetimes;
}

bool needs_place(const Storage& block, const Lifetime& lifetime, std::span<const Tactic> tactics) {
  if (block.kind != Storage::Kind::activation || lifetime.first_user > lifetime.last_user)
    return false;
  // A further output that nothing reads is stored all the same.
  const bool stays_in_kernel = lifetime.is_read && lifetime.first_user == lifetime.last_user &&
                               tactics[lifetime.first_user].covers > 1;
  return !stays_in_kernel;
}

/// Whether the operand lies exactly as the step's output does, and is read in no other way.
bool lies_like_output(const StepList& step_list, const Step& step, const View& operand) {
  const Storage& source = step_list.storage[operand.storage];
  const Storage& result = step_list.storage[step.output().storage];
  View in_same_places = step.output();
  in_same_places.storage = operand.storage;
  int reads = 0;
  Step::each_read(step, [&](const View& view) { reads += view.storage == operand.storage; });
  return source.kind == Storage::Kind::activation && source.bytes == result.bytes &&
         operand == in_same_places && reads == 1;
}

}  // namespace

Schedule place_memory(const StepList& step_list, std::span<const Tactic> tactics,
                      Ordering ordering) {
  const std::vector<Storage>& storage = step_list.storage;
  const std::vector<Lifetime> lifetimes = find_lifetimes(step_list, tactics, ordering);
  std::vector<std::vector<StorageId>> born(tactics.size());
  std::vector<std::vector<StorageId>> dying(tactics.size());
  for (StorageId id = 0; id < storage.size(); ++id) {
    if (!needs_place(storage[id], lifetimes[id], tactics)) continue;
    born[lifetimes[id].first_user].push_back(id);
    dying[lifetimes[id].needed_until].push_back(id);
  }

  Schedule schedule{std::move(ordering.waits), std::vector(storage.size(), Schedule::kNowhere)};
  Arena arena;
  auto place = [&](StorageId id, size_t tactic, const Step& step) {
    for (const View& operand : step.operands) {
      if (!tactics[tactic].works_in_place || !lifetimes[operand.storage].ends_with(tactic))
        continue;
      if (!lies_like_output(step_list, step, operand)) continue;
      std::erase(dying[tactic], operand.storage);
      return schedule.offsets[operand.storage];
    }
    return arena.take(storage[id].bytes);
  };
  size_t workspace_bytes = 0;
  size_t first_step = 0;
  for (size_t tactic = 0; tactic < tactics.size(); ++tactic) {
    const Step& step = step_list.steps[first_step];
    first_step += tactics[tactic].covers;
    for (const StorageId id : born[tactic]) schedule.offsets[id] = place(id, tactic, step);
    for (const StorageId id : dying[tactic])
      arena.give_back(schedule.offsets[id], storage[id].bytes);
    workspace_bytes = std::max(workspace_bytes, tactics[tactic].workspace_bytes);
  }
  schedule.workspace = arena.size();
  schedule.arena_bytes = arena.size() + workspace_bytes;
  return schedule;
}

}  // namespace ingot
