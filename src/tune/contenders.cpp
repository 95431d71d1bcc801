#include "tune/contenders.h"

#include <algorithm>
#include <set>

namespace ingot {

void fit_to_compile_budget(std::vector<Contest>& contests, double seconds) {
  struct Outsider {
    Contest* contest;
    const Tactic* tactic;
    double gain_per_second;
  };
  std::vector<Outsider> outsiders;
  double needed = 0;
  for (Contest& contest : contests) {
    std::set<size_t> covers_with_a_guess;
    for (const Tactic* tactic : contest.tactics) {
      needed += tactic->compile_seconds;
      const bool is_guess = covers_with_a_guess.insert(tactic->covers).second;
      if (is_guess || tactic->compile_seconds == 0) continue;
      const double gain = static_cast<double>(contest.steps) * tactic->hoped_gain;
      outsiders.push_back({&contest, tactic, gain / tactic->compile_seconds});
    }
  }

  std::ranges::stable_sort(outsiders, {}, &Outsider::gain_per_second);
  for (const Outsider& outsider : outsiders) {
    if (needed <= seconds) break;
    std::erase(outsider.contest->tactics, outsider.tactic);
    needed -= outsider.tactic->compile_seconds;
  }
}

}  // namespace ingot
