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

std::vector<std::unique_ptr<Kernel>> Backend::make(const std::vector<Tactic>& tactics) {
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (const Tactic& tactic : tactics) kernels.push_back(try_to_make(tactic));
  return kernels;
}

}  // namespace ingot
