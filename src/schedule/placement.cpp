#include "schedule/placement.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/shape.h"

namespace ingot {
namespace {

/// Hands out ranges of an arena that grows as needed.
class Arena {
 public:
  size_t size() const { return size_; }

  /// Takes the smallest gap that will do.
  size_t take(size_t bytes) {
    bytes = padded(bytes);
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap)
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    if (best == gaps_.end()) {
      const bool ends_in_gap = !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_;
      best = ends_in_gap ? std::prev(gaps_.end()) : gaps_.emplace(size_, 0).first;
      size_ = best->first + bytes;
      best->second = bytes;
    }
    const auto [offset, room] = *best;
    gaps_.erase(best);
    if (room > bytes) gaps_[offset + bytes] = room - bytes;
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    auto gap = gaps_.emplace(offset, padded(bytes)).first;
    join_with_next(gap);
    if (gap != gaps_.begin()) join_with_next(std::prev(gap));
  }

 private:
  static size_t padded(size_t bytes) { return round_up(std::max<int64_t>(static_cast<int64_t>(bytes), 1), 256); }

  void join_with_next(std::map<size_t, size_t>::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || gap->first + gap->second != next->first) return;
    gap->second += next->second;
    gaps_.erase(next);
  }

  std::map<size_t, size_t> gaps_;  // offset to size
  size_t size_ = 0;
};

/// An operand among `dying` that lies exactly as the output does, and that the step reads in no other way.
std::optional<StorageId> replaceable_operand(const StepList& step_list, const Step& step,
                                             const std::vector<StorageId>& dying) {
  for (const View& operand : step.operands) {
    View output = step.output();
    const size_t bytes = step_list.storage[std::exchange(output.storage, operand.storage)].bytes;
    int reads = 0;
    Step::each_read(step, [&](const View& view) { reads += view.storage == operand.storage; });
    if (output == operand && reads == 1 && step_list.storage[operand.storage].bytes == bytes &&
        std::ranges::count(dying, operand.storage) > 0)
      return operand.storage;
  }
  return std::nullopt;
}

}  // namespace

void Placement::locate(Addresses& addresses, void* arena) const {
  addresses.workspace = static_cast<char*>(arena) + workspace;
  for (size_t id = 0; id < storage.size(); ++id)
    if (storage[id] != kNowhere) addresses.storage[id] = static_cast<char*>(arena) + storage[id];
}

Placement place_memory(const StepList& step_list, const std::vector<Tactic>& tactics, const Ordering& ordering) {
  std::vector<size_t> tactic_of;
  for (size_t t = 0; t < tactics.size(); ++t) tactic_of.insert(tactic_of.end(), tactics[t].covers, t);
  std::vector<size_t> needed_until(step_list.storage.size());
  for (size_t i = 0; i < step_list.steps.size(); ++i) {
    auto extend = [&](const View& view) {
      needed_until[view.storage] = std::max(needed_until[view.storage], ordering.overlapped_until[tactic_of[i]]);
    };
    Step::each_read(step_list.steps[i], extend);
    std::ranges::for_each(step_list.steps[i].outputs, extend);
  }
  std::vector<std::vector<StorageId>> born(tactics.size()), dying(tactics.size());
  for (StorageId id = 0; id < step_list.storage.size(); ++id) {
    const Storage& block = step_list.storage[id];
    if (block.kind != Storage::Kind::activation || block.first_use > block.last_use) continue;
    const size_t first = tactic_of[block.first_use], last = tactic_of[block.last_use];
    if (first == last && tactics[first].covers > 1) continue;
    born[first].push_back(id);
    dying[needed_until[id]].push_back(id);
  }

  Placement placement{std::vector<size_t>(step_list.storage.size(), Placement::kNowhere)};
  Arena arena;
  for (size_t t = 0; t < tactics.size(); ++t) {
    for (const StorageId id : born[t]) {
      const Step& step = step_list.steps[step_list.storage[id].first_use];
      const auto replaced = tactics[t].works_in_place ? replaceable_operand(step_list, step, dying[t]) : std::nullopt;
      if (replaced) std::erase(dying[t], *replaced);
      placement.storage[id] = replaced ? placement.storage[*replaced] : arena.take(step_list.storage[id].bytes);
    }
    for (const StorageId id : dying[t]) arena.give_back(placement.storage[id], step_list.storage[id].bytes);
  }
  placement.bytes = placement.workspace = arena.size();
  for (const Tactic& tactic : tactics)
    placement.bytes = std::max(placement.bytes, arena.size() + tactic.workspace_bytes);
  return placement;
}

}  // namespace ingot
