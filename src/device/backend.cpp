#include "device/backend.h"

#include "ingot/log.h"

namespace ingot {

void log_refusal(const Tactic& tactic, const TacticRefused& refusal) {
  log(Severity::note, fmt::format("the tactic '{}' is left out: {}", tactic.name, refusal.what()));
}

std::unique_ptr<Kernel> try_to_make(const Tactic& tactic) {
  try {
    return tactic.make ? tactic.make() : nullptr;
  } catch (const TacticRefused& refusal) {
    log_refusal(tactic, refusal);
    return nullptr;
  }
}

void Backend::for_each(size_t count, const std::function<void(size_t)>& work) {
  for (size_t i = 0; i < count; ++i) work(i);
}

std::vector<std::unique_ptr<Kernel>> Backend::make(const std::vector<Tactic>& tactics) {
  std::vector<std::unique_ptr<Kernel>> kernels(tactics.size());
  for_each(tactics.size(), [&](size_t i) { kernels[i] = try_to_make(tactics[i]); });
  return kernels;
}

}  // namespace ingot
