#include "tactic_control.h"

#include <numeric>

namespace ingot::trt {
namespace {

bool is_editable(const Config& config) {
  return config.uses_cache() && config.getFlag(nv::BuilderFlag::kEDITABLE_TIMING_CACHE);
}

/// Programs learn the keys and the hashes by parsing these lines, so their form is fixed.
void log_tactics(const TacticChoice& choice, const std::string& name, size_t pick) {
  const auto say = [](const std::string& line) { log(Severity::detail, line); };
  const double fastest =
      std::ranges::min(choice.tactics, {}, &TacticChoice::Tactic::milliseconds).milliseconds;
  say(fmt::format("Autotuning op {}(key: 0x{}):", name, choice.key));
  say("tactic_id, cost(in ms), cost/fastest_cost, cost/chosen_cost, kernel_name, tactic_hash");
  const TacticChoice::Tactic& chosen = choice.tactics[pick];
  for (const TacticChoice::Tactic& tactic : choice.tactics) {
    const auto relative_to = [&](double ms) { return ms > 0 ? tactic.milliseconds / ms : 1; };
    say(fmt::format("{}, {:.6f}, {:.3f}, {:.3f}, {}, {:#x},", &tactic - choice.tactics.data(),
                    tactic.milliseconds, relative_to(fastest), relative_to(chosen.milliseconds),
                    tactic.name, hash_of(tactic)));
  }
  say(fmt::format("Chosen (tactic hash, cost(in ms)):{:#x}, {:.6f}", hash_of(chosen),
                  chosen.milliseconds));
}

}  // namespace

TacticControl::TacticControl(const Config& config)
    : config_(config), chooser_(std::bind_front(&TacticControl::choose, this)) {}

bool TacticControl::is_wanted(const Config& config) {
  const bool has_entries = config.uses_cache() && !config.cache->entries().empty();
  return config.getAlgorithmSelector() || is_editable(config) || has_entries;
}

/// Programs keep their choices by it, and one layer may become several steps.
std::string TacticControl::unique_name(const TacticChoice& choice) {
  const std::string name = choice.kind == "copy" ? "copy for " + choice.step : choice.step;
  const int uses = ++name_uses_[name];
  return uses == 1 ? name : fmt::format("{} #{}", name, uses);
}

std::vector<size_t> TacticControl::ask_selector(const AlgorithmContext& context) const {
  std::vector<const nv::IAlgorithm*> offered;
  for (const Algorithm& algorithm : context.algorithms) offered.push_back(&algorithm);
  const auto most = static_cast<int32_t>(offered.size());
  std::vector<int32_t> selection(most);
  nv::IAlgorithmSelector* selector = config_.getAlgorithmSelector();
  const int32_t count =
      selector ? selector->selectAlgorithms(context, offered.data(), most, selection.data()) : 0;
  if (count < 0 || count > most)
    fail("the IAlgorithmSelector chose {} of the {} for '{}'", count, most, context.getName());
  if (count == 0 && selector && config_.getFlag(nv::BuilderFlag::kREJECT_EMPTY_ALGORITHMS))
    fail("the IAlgorithmSelector chose no algorithm for '{}'", context.getName());

  if (count == 0)
    std::iota(selection.begin(), selection.end(), 0);
  else
    selection.resize(count);
  for (const int32_t position : selection) element(offered, position, "algorithm");
  std::ranges::sort(selection);
  return {selection.begin(), selection.end()};
}

std::optional<size_t> TacticControl::cached_tactic(const TacticChoice& choice,
                                                   const std::string& name) const {
  if (!config_.uses_cache() || !config_.cache->entries().contains(choice.key)) return std::nullopt;
  const uint64_t hash = config_.cache->entries().at(choice.key).tacticHash;
  const auto found = std::ranges::find(choice.tactics, hash, hash_of);
  if (found != choice.tactics.end()) return found - choice.tactics.begin();
  log(Severity::warning,
      fmt::format("the timing cache names tactic {:#x}, which '{}' does not have", hash, name));
  return std::nullopt;
}

size_t TacticControl::choose(const TacticChoice& choice) {
  const AlgorithmContext& context = contexts_.emplace_back(unique_name(choice), choice);
  const std::vector<size_t> allowed = ask_selector(context);
  // The tuner's own choice also weighs the steps that a tactic spares, so it beats a faster one.
  size_t pick = cached_tactic(choice, context.getName()).value_or(0);
  if (!std::ranges::binary_search(allowed, pick))
    pick = std::ranges::min(allowed, {}, [&](size_t i) { return choice.tactics[i].milliseconds; });

  chosen_.push_back(&context.algorithms[pick]);
  if (is_editable(config_)) {
    log_tactics(choice, context.getName(), pick);
    const TacticChoice::Tactic& tactic = choice.tactics[pick];
    config_.cache->entries()[choice.key] = {hash_of(tactic),
                                            static_cast<float>(tactic.milliseconds)};
  }
  return pick;
}

void TacticControl::report() const {
  nv::IAlgorithmSelector* selector = config_.getAlgorithmSelector();
  if (!selector) return;
  std::vector<const nv::IAlgorithmContext*> contexts;
  for (const AlgorithmContext& context : contexts_) contexts.push_back(&context);
  selector->reportAlgorithms(contexts.data(), chosen_.data(), static_cast<int32_t>(chosen_.size()));
}

}  // namespace ingot::trt
