#include "schedule/verify.h"

#include <algorithm>
#include <map>
#include <optional>

#include "schedule/footprint.h"

namespace ingot {
namespace {

/// A storage, or the workspace.
struct Block {
  int64_t bytes = 0;
  /// Its place in the arena. The others have memory of their own.
  std::optional<int64_t> offset;
  /// The tactics that touch it, in order.
  std::vector<size_t> users;
  bool is_read = false;

  bool shares_bytes_with(const Block& other) const {
    if (!offset || !other.offset || bytes == 0 || other.bytes == 0) return false;
    return *offset < *other.offset + other.bytes && *other.offset < *offset + bytes;
  }
};

struct Access {
  size_t block = 0;
  bool writes = false;
  Footprint footprint;
  /// Whether it is an input that the step before makes in the same kernel.
  bool is_handed_over = false;
};

class Verifier {
 public:
  Verifier(const StepList& step_list, std::span<const Tactic> tactics, const Schedule& schedule)
      : step_list_(step_list), tactics_(tactics), arena_bytes_(schedule.arena_bytes) {
    for (size_t id = 0; id < step_list.storage.size(); ++id) {
      Block& block = blocks_.emplace_back(Block{static_cast<int64_t>(step_list.storage[id].bytes)});
      if (schedule.offsets[id] != Schedule::kNowhere) block.offset = schedule.offsets[id];
    }
    size_t first_step = 0;
    for (const Tactic& tactic : tactics) {
      steps_.emplace_back(&step_list.steps[first_step], tactic.covers);
      first_step += tactic.covers;
      list_accesses(tactic, schedule.workspace);
    }
  }

  std::vector<Hazard> check(const Predecessors& waits) {
    for (size_t tactic = 0; tactic < tactics_.size(); ++tactic) {
      check_alone(tactic);
      note_unfinished(tactic, waits[tactic]);
      for (const size_t other : unfinished_[tactic])
        if (conflict(other, tactic)) report(Hazard::Kind::race, other, tactic);
    }
    check_lifetimes();
    return std::move(hazards_);
  }

 private:
  void list_accesses(const Tactic& tactic, size_t workspace_offset) {
    std::vector<Access>& accesses = accesses_.emplace_back();
    for (const Step& step : steps_.back()) {
      const size_t first_read = accesses.size();
      Step::each_read(step, [&](const View& view) { accesses.push_back(access_to(view, false)); });
      if (const auto* gather = step.as<Gather>()) {
        const auto element_bytes = static_cast<int64_t>(size_of(step.inputs[0].type));
        accesses[first_read].footprint.repeat(gather->extent, gather->stride * element_bytes);
      }
      if (first_read > 0 && !step.inputs.empty())
        accesses[first_read].is_handed_over =
            are_alike(accesses[first_read], accesses[first_read - 1]);
      for (const View& view : step.outputs) accesses.push_back(access_to(view, true));
    }
    // Nothing lasts in the workspace, so each use of it is a block of its own.
    if (tactic.workspace_bytes > 0) {
      const auto bytes = static_cast<int64_t>(tactic.workspace_bytes);
      const View all{static_cast<StorageId>(blocks_.size()), DataType::uint8, 0, {bytes}, {1}};
      blocks_.push_back({bytes, workspace_offset});
      accesses.push_back(access_to(all, true));
    }
    const size_t position = accesses_.size() - 1;
    for (const Access& access : accesses) {
      std::vector<size_t>& users = blocks_[access.block].users;
      if (users.empty() || users.back() != position) users.push_back(position);
      blocks_[access.block].is_read |= !access.writes;
    }
  }

  static Access access_to(const View& view, bool writes) {
    return {static_cast<size_t>(view.storage), writes, Footprint(view)};
  }

  static bool are_alike(const Access& a, const Access& b) {
    return a.block == b.block && a.footprint.first_byte() == b.footprint.first_byte() &&
           a.footprint.last_byte() == b.footprint.last_byte();
  }

  Storage::Kind kind_of(size_t block) const {
    const bool is_workspace = block >= step_list_.storage.size();
    return is_workspace ? Storage::Kind::activation : step_list_.storage[block].kind;
  }

  /// A value that passes between the steps of one tactic may stay in its registers.
  bool stays_in_kernel(size_t id) const {
    const Block& block = blocks_[id];
    return kind_of(id) == Storage::Kind::activation && !block.offset && block.is_read &&
           block.users.size() == 1 && tactics_[block.users.front()].covers > 1;
  }

  bool is_in_bounds(const Access& access) const {
    const Block& block = blocks_[access.block];
    const Footprint& footprint = access.footprint;
    if (footprint.first_byte() < 0 || footprint.last_byte() >= block.bytes) return false;
    if (kind_of(access.block) != Storage::Kind::activation) return true;
    if (!block.offset) return stays_in_kernel(access.block);
    return *block.offset + block.bytes <= arena_bytes_;
  }

  void check_alone(size_t tactic) {
    is_written_.resize(blocks_.size());
    for (const Access& access : accesses_[tactic]) {
      if (access.footprint.is_empty()) continue;
      const Storage::Kind kind = kind_of(access.block);
      const bool is_given = kind == Storage::Kind::input || kind == Storage::Kind::constant;
      if (!is_in_bounds(access)) report(Hazard::Kind::out_of_bounds, tactic, tactic);
      if (access.writes && is_given) report(Hazard::Kind::read_only, tactic, tactic);
      if (!access.writes && !is_given && !is_written_[access.block])
        report(Hazard::Kind::unwritten, tactic, tactic);
      if (access.writes) is_written_[access.block] = true;
      if (access.writes && reads_what_it_writes(tactic, access))
        report(Hazard::Kind::race, tactic, tactic);
    }
  }

  /// The threads of one kernel have no order among them.
  bool reads_what_it_writes(size_t tactic, const Access& write) const {
    if (stays_in_kernel(write.block)) return false;
    return std::ranges::any_of(accesses_[tactic], [&](const Access& read) {
      return !read.writes && !read.is_handed_over && read.block == write.block &&
             read.footprint.overlaps(write.footprint);
    });
  }

  /// Works out the earlier tactics that may still be running when this one starts. Each is, for
  /// every tactic that this one waits for, either later than that one or unfinished at its start.
  void note_unfinished(size_t tactic, std::vector<size_t> waits) {
    if (std::erase_if(waits, [&](size_t other) { return other >= tactic; }) > 0)
      report(Hazard::Kind::bad_wait, tactic, tactic);
    std::vector<size_t> unfinished;
    size_t first_later = 0;
    if (!waits.empty()) {
      const size_t latest = std::ranges::max(waits);
      unfinished = unfinished_[latest];
      first_later = latest + 1;
    }
    for (size_t other = first_later; other < tactic; ++other) unfinished.push_back(other);
    for (const size_t awaited : waits)
      std::erase_if(unfinished, [&](size_t other) {
        return other <= awaited && !std::ranges::binary_search(unfinished_[awaited], other);
      });
    unfinished_.push_back(std::move(unfinished));
  }

  bool conflict(const Access& a, const Access& b) const {
    if (!a.writes && !b.writes) return false;
    if (a.block == b.block) return a.footprint.overlaps(b.footprint);
    // A kernel may touch the padding between a block's elements, so all of the block counts.
    return blocks_[a.block].shares_bytes_with(blocks_[b.block]);
  }

  bool conflict(size_t earlier, size_t later) const {
    for (const Access& a : accesses_[earlier])
      for (const Access& b : accesses_[later])
        if (conflict(a, b)) return true;
    return false;
  }

  /// Whether the tactic's result may be written over `operand`, element by element.
  bool replaces_in_place(size_t tactic, size_t operand, size_t result) const {
    if (!tactics_[tactic].works_in_place || tactics_[tactic].covers != 1) return false;
    if (blocks_[operand].users.back() != tactic) return false;
    if (blocks_[operand].offset != blocks_[result].offset) return false;
    const Step& step = steps_[tactic].front();
    View in_same_places = step.output();
    if (in_same_places.storage != result) return false;
    in_same_places.storage = static_cast<StorageId>(operand);
    return std::ranges::count(accesses_[tactic], operand, &Access::block) == 1 &&
           std::ranges::count(step.operands, in_same_places) == 1;
  }

  /// Even in the listed order, a block must keep its bytes from its first use to its last.
  void check_lifetimes() {
    std::map<int64_t, size_t> live_by_offset;
    for (size_t tactic = 0; tactic < tactics_.size(); ++tactic) {
      for (const Access& access : accesses_[tactic])
        if (blocks_[access.block].users.front() == tactic)
          bring_to_life(access.block, tactic, live_by_offset);
      for (const Access& access : accesses_[tactic]) {
        const Block& block = blocks_[access.block];
        if (!block.offset || block.users.back() != tactic) continue;
        const auto entry = live_by_offset.find(*block.offset);
        if (entry != live_by_offset.end() && entry->second == access.block)
          live_by_offset.erase(entry);
      }
    }
  }

  void bring_to_life(size_t id, size_t tactic, std::map<int64_t, size_t>& live_by_offset) {
    const Block& block = blocks_[id];
    if (!block.offset || block.bytes == 0) return;
    // Live blocks share no bytes, so those in the way are the last that begin before this one ends.
    auto end = live_by_offset.lower_bound(*block.offset + block.bytes);
    while (end != live_by_offset.begin()) {
      const size_t other = std::prev(end)->second;
      if (!block.shares_bytes_with(blocks_[other])) break;
      if (other != id && !replaces_in_place(tactic, other, id))
        report(Hazard::Kind::overwritten, tactic, blocks_[other].users.back());
      live_by_offset.erase(std::prev(end));
    }
    live_by_offset[*block.offset] = id;
  }

  void report(Hazard::Kind kind, size_t earlier, size_t later) {
    hazards_.push_back({kind, earlier, later});
  }

  const StepList& step_list_;
  std::span<const Tactic> tactics_;
  int64_t arena_bytes_;
  std::vector<Block> blocks_;
  std::vector<bool> is_written_;
  // These three have an entry for each tactic.
  std::vector<std::span<const Step>> steps_;
  std::vector<std::vector<Access>> accesses_;
  std::vector<std::vector<size_t>> unfinished_;
  std::vector<Hazard> hazards_;
};

}  // namespace

std::string to_string(const Hazard& hazard) {
  const size_t earlier = hazard.earlier;
  switch (hazard.kind) {
    case Hazard::Kind::bad_wait: return fmt::format("step {} waits for no earlier one", earlier);
    case Hazard::Kind::race:
      return fmt::format("steps {} and {} race for the same bytes", earlier, hazard.later);
    case Hazard::Kind::overwritten:
      return fmt::format("step {} overwrites what step {} needs", earlier, hazard.later);
    case Hazard::Kind::unwritten: return fmt::format("step {} reads what nothing wrote", earlier);
    case Hazard::Kind::read_only: return fmt::format("step {} writes an input", earlier);
    case Hazard::Kind::out_of_bounds: break;
  }
  return fmt::format("step {} reaches outside its memory", earlier);
}

std::vector<Hazard> verify(const StepList& step_list, std::span<const Tactic> tactics,
                           const Schedule& schedule) {
  return Verifier(step_list, tactics, schedule).check(schedule.waits);
}

}  // namespace ingot
