#include "tune/general_kernels.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "tune/tuner.h"

namespace ingot {
namespace {

std::string key_of(const Step& step) {
  return fmt::format("{} {}", step.anchor.index(), fmt::join(step.layers, "\n"));
}

const Tactic* named(const std::vector<Tactic>& tactics, const std::string& name) {
  const auto found = std::ranges::find(tactics, name, &Tactic::name);
  return found == tactics.end() ? nullptr : &*found;
}

const Tactic* best_for_any_size(const std::vector<Tactic>& tactics) {
  for (const Tactic& tactic : tactics)
    if (tactic.fits_any_size && tactic.covers == 1) return &tactic;
  return nullptr;
}

}  // namespace

void GeneralKernels::prefer(const Step& step, const std::string& tactic) {
  std::vector<std::string>& names = tactic_names_[key_of(step)];
  if (std::ranges::count(names, tactic) == 0) names.push_back(tactic);
}

void GeneralKernels::add(const StepList& step_list, const std::vector<Tactic>& chosen,
                         Backend& backend, const ProgressCallback& progress) {
  std::map<size_t, const Tactic*> winner_by_step;
  size_t first_step = 0;
  for (const Tactic& tactic : chosen) {
    if (tactic.source) winner_by_step[first_step] = &tactic;
    first_step += tactic.covers;
  }

  std::vector<Tactic> wanted;
  for (size_t index = 0; index < step_list.steps.size(); ++index) {
    const Step& step = step_list.steps[index];
    if (step.as<Opaque>()) continue;
    const std::vector<Tactic> general = backend.general_tactics(step_list, index);
    const Tactic* winner = nullptr;
    if (winner_by_step.contains(index)) {
      const Tactic& fixed = *winner_by_step.at(index);
      compiled_.insert(fixed.source());
      prefer(step, fixed.name);
      winner = named(general, fixed.name);
    }
    if (winner) wanted.push_back(*winner);
    const bool winner_suffices = winner && winner->fits_any_size && winner->covers == 1;
    const Tactic* plain = winner_suffices ? nullptr : best_for_any_size(general);
    if (!plain) continue;
    wanted.push_back(*plain);
    prefer(step, plain->name);
  }

  std::vector<const Tactic*> pointers;
  for (const Tactic& tactic : wanted) pointers.push_back(&tactic);
  compile_tactics(pointers, backend, progress);
  std::vector<std::unique_ptr<Kernel>> made = backend.make(wanted);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!made[i]) continue;
    kernels_.push_back(std::move(made[i]));
    const std::string source = wanted[i].source();
    if (compiled_.insert(source).second) sources_.push_back(source);
  }
}

bool GeneralKernels::is_compiled(const Tactic& tactic) const {
  return !tactic.source || compiled_.contains(tactic.source());
}

std::optional<Tactic> GeneralKernels::find(const StepList& step_list, size_t index,
                                           const StepTactics& fixed, Backend& backend,
                                           size_t workspace_limit) const {
  const auto names = tactic_names_.find(key_of(step_list.steps[index]));
  if (names == tactic_names_.end()) return std::nullopt;
  std::vector<Tactic> general;
  for (const std::string& name : names->second) {
    const Tactic* tactic = fixed.named(name);
    if (tactic && is_compiled(*tactic)) return *tactic;
    if (general.empty()) general = backend.general_tactics(step_list, index);
    tactic = named(general, name);
    const bool is_allowed =
        tactic && tactic->workspace_bytes <= workspace_limit && !fixed.was_dropped(name);
    if (is_allowed && is_compiled(*tactic)) return *tactic;
  }
  return std::nullopt;
}

}  // namespace ingot
