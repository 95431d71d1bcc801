#include "schedule/ordering.h"

#include <algorithm>
#include <bitset>

namespace ingot {
namespace {

// The invariant: when a tactic starts, every one that is kReach or more places back has finished.
// That bounds the work here, and how long memory stays taken.
//
// Waiting for the one that is kReach back does not give it, as earlier ones may be on other
// branches. It does vouch for those a further kReach back, so a window of twice the reach is
// enough.
constexpr size_t kReach = 24;
constexpr size_t kWindow = 2 * kReach;

// A step with a larger result fills a GPU by itself.
constexpr size_t kLargeResultBytes = size_t{8} << 20;

/// Bit i stands for the tactic i + 1 places back.
using Recent = std::bitset<kWindow>;

/// Those of `earlier`, which are in order, that lie in the window of `tactic`.
Recent recent_among(const std::vector<size_t>& earlier, size_t tactic) {
  Recent recent;
  for (size_t i = earlier.size(); i-- > 0 && tactic - earlier[i] <= kWindow;)
    recent.set(tactic - earlier[i] - 1);
  return recent;
}

bool should_run_alone(std::span<const Step> steps) {
  const View& result = steps.back().output();
  return steps.front().as<Opaque>() || result.size() * size_of(result.type) > kLargeResultBytes;
}

class Orderer {
 public:
  explicit Orderer(size_t storage_count) : writers_(storage_count) {}

  void add(std::span<const Step> steps, bool uses_workspace, bool runs_alone) {
    const size_t tactic = finished_.size();
    const Recent all = ~Recent();
    Recent needed = runs_alone ? all : all << (kReach - 1);
    needed |= recent_among(lone_tactics_, tactic);
    if (uses_workspace) needed |= recent_among(workspace_users_, tactic);
    // No element is written twice, so a writer need not wait for its storage's other users.
    for (const Step& step : steps)
      Step::each_read(
          step, [&](const View& view) { needed |= recent_among(writers_[view.storage], tactic); });
    wait_for(needed);

    if (runs_alone) lone_tactics_.push_back(tactic);
    if (uses_workspace) workspace_users_.push_back(tactic);
    for (const Step& step : steps)
      for (const View& view : step.outputs) writers_[view.storage].push_back(tactic);
  }

  Ordering take() { return std::move(ordering_); }

 private:
  /// Nearer tactics come first, as waiting for one of them may imply those further back.
  void wait_for(const Recent& needed) {
    const size_t tactic = finished_.size();
    std::vector<size_t>& waits = ordering_.waits.emplace_back();
    Recent finished;
    for (size_t back = 0; back < std::min(kWindow, tactic); ++back) {
      const size_t other = tactic - back - 1;
      if (finished[back]) continue;
      if (needed[back]) {
        waits.push_back(other);
        finished.set(back);
        finished |= finished_[other] << (back + 1);
      } else {
        ordering_.overlapped_until[other] = tactic;
      }
    }
    ordering_.overlapped_until.push_back(tactic);
    finished_.push_back(finished);
  }

  Ordering ordering_;
  /// For each tactic, those that have finished when it starts.
  std::vector<Recent> finished_;
  /// By StorageId.
  std::vector<std::vector<size_t>> writers_;
  std::vector<size_t> workspace_users_;
  std::vector<size_t> lone_tactics_;
};

}  // namespace

Ordering order_tactics(const StepList& step_list, std::span<const Tactic> tactics,
                       bool side_by_side) {
  Orderer orderer(step_list.storage.size());
  size_t first_step = 0;
  for (const Tactic& tactic : tactics) {
    const std::span steps(&step_list.steps[first_step], tactic.covers);
    const bool runs_alone = !side_by_side || should_run_alone(steps);
    orderer.add(steps, tactic.workspace_bytes > 0, runs_alone);
    first_step += tactic.covers;
  }
  return orderer.take();
}

}  // namespace ingot
