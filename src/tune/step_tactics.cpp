#include "tune/step_tactics.h"

#include <algorithm>

#include "core/digest.h"
#include "steps/describe.h"

namespace ingot {

StepTactics::StepTactics(const StepList& step_list, size_t index, Backend& backend,
                         size_t workspace_limit)
    : step_(&step_list.steps[index]) {
  if (const auto* opaque = step_->as<Opaque>()) {
    tactics_ = {{.name = opaque->on_device ? "custom" : "reference",
                 .workspace_bytes = opaque->workspace_bytes}};
    return;
  }
  tactics_ = backend.tactics(step_list, index);
  std::erase_if(tactics_,
                [&](const Tactic& tactic) { return tactic.workspace_bytes > workspace_limit; });
  // A longer tactic must be timed against the steps run one by one.
  const auto plain = std::ranges::find(tactics_, 1, &Tactic::covers);
  if (plain == tactics_.end()) fail("no tactic can run '{}'", describe({step_, 1}).name);
  plain->promising = true;
  for (const Tactic& tactic : tactics_) reach_ = std::max(reach_, tactic.covers);

  Digest digest;
  digest.add(INGOT_VERSION).add(backend.identity());
  for (const Step& step : std::span(step_, reach_)) digest.add(signature(step));
  const Shape& shape = step_->output().shape;
  identity_ = {digest.hex(), shape.empty() ? 1 : shape[0]};
}

const Tactic* StepTactics::named(const std::optional<std::string>& name) const {
  if (!name || dropped_.contains(*name)) return nullptr;
  const auto found = std::ranges::find(tactics_, *name, &Tactic::name);
  return found == tactics_.end() ? nullptr : &*found;
}

std::vector<const Tactic*> StepTactics::promising() const {
  std::vector<const Tactic*> list;
  for (const Tactic& tactic : tactics_)
    if (tactic.promising && !dropped_.contains(tactic.name)) list.push_back(&tactic);
  return list;
}

const Tactic& StepTactics::best_guess() const {
  const std::vector<const Tactic*> hopeful = promising();
  if (!hopeful.empty()) return *hopeful.front();
  for (const Tactic& tactic : tactics_)
    if (!dropped_.contains(tactic.name)) return tactic;
  fail("the device can launch none of the {} tactics for '{}'", tactics_.size(),
       describe({step_, 1}).name);
}

}  // namespace ingot
