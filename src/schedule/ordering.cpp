#include "schedule/ordering.h"

#include <bitset>
#include <map>

namespace ingot {
namespace {

// A tactic waits for all that lie further back than this, which bounds the work here and how long memory stays taken.
constexpr size_t kReach = 24;
// A step with a larger result fills a GPU by itself.
constexpr size_t kLargeResultBytes = size_t{8} << 20;

/// Bit i stands for the tactic i + 1 places back.
using Recent = std::bitset<kReach>;

}  // namespace

Ordering order_tactics(const StepList& step_list, const std::vector<Tactic>& tactics, bool side_by_side) {
  constexpr StorageId kWorkspace = -1;
  Ordering ordering{Predecessors(tactics.size()), std::vector<size_t>(tactics.size())};
  std::map<StorageId, std::vector<size_t>> writers;
  std::vector<Recent> finished(tactics.size());
  std::vector<size_t> barriers;
  const Step* step = step_list.steps.data();

  for (size_t t = 0; t < tactics.size(); step += tactics[t++].covers) {
    Recent needed;
    auto need = [&](const std::vector<size_t>& earlier) {
      for (auto other = earlier.rbegin(); other != earlier.rend() && t - *other <= kReach; ++other)
        needed.set(t - *other - 1);
    };
    const View& result = step[tactics[t].covers - 1].output();
    const bool stands_alone =
        !side_by_side || step->as<Opaque>() || result.size() * size_of(result.type) > kLargeResultBytes;
    if (stands_alone) needed.set();
    needed.set(kReach - 1);
    need(barriers);
    for (size_t i = 0; i < tactics[t].covers; ++i)
      Step::each_read(step[i], [&](const View& view) { need(writers[view.storage]); });
    if (tactics[t].workspace_bytes > 0) need(writers[kWorkspace]);

    for (size_t back = 0; back < std::min(kReach, t); ++back) {
      const size_t other = t - back - 1;
      if (needed[back] && !finished[t][back]) {
        ordering.predecessors[t].push_back(other);
        finished[t] |= finished[other] << (back + 1);
        finished[t].set(back);
      }
      if (!finished[t][back]) ordering.overlapped_until[other] = t;
    }

    ordering.overlapped_until[t] = t;
    if (stands_alone) barriers.push_back(t);
    if (tactics[t].workspace_bytes > 0) writers[kWorkspace].push_back(t);
    for (size_t i = 0; i < tactics[t].covers; ++i) writers[step[i].output().storage].push_back(t);
  }
  return ordering;
}

}  // namespace ingot
