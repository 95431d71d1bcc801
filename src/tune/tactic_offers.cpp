#include "tune/tactic_offers.h"

#include <cmath>
#include <utility>

#include "core/digest.h"
#include "steps/describe.h"
#include "tune/tuner.h"

namespace ingot {
namespace {

thread_local const TacticChooser* scoped_chooser = nullptr;

TacticChoice::Operand offered_operand(const View& view) {
  return {{view.type, view.shape}, view.strides};
}

}  // namespace

ScopedTacticChooser::ScopedTacticChooser(TacticChooser chooser)
    : chooser_(std::move(chooser)), outer_(std::exchange(scoped_chooser, &chooser_)) {}

ScopedTacticChooser::~ScopedTacticChooser() { scoped_chooser = outer_; }

const TacticChooser* current_tactic_chooser() { return scoped_chooser; }

TacticOffers::TacticOffers(const StepList& step_list, std::span<const StepTactics> steps,
                           Backend& backend, const TacticChooser& chooser)
    : step_list_(step_list),
      steps_(steps),
      backend_(backend),
      chooser_(chooser),
      timer_(step_list, backend) {}

TacticChoice TacticOffers::describe_step(size_t index) const {
  const Step& step = step_list_.steps[index];
  const auto& [key, batch] = steps_[index].identity();
  const StepInfo info = describe({&step, 1});
  TacticChoice choice{info.name, info.kind, Digest().add(key).add(batch).hex()};
  Step::each_read(step, [&](const View& view) {
    if (step_list_.storage[view.storage].kind != Storage::Kind::constant)
      choice.inputs.push_back(offered_operand(view));
  });
  for (const View& view : step.outputs) choice.outputs.push_back(offered_operand(view));
  return choice;
}

const Tactic& TacticOffers::ask(size_t index, const Tactic& favourite) {
  const auto [settled, is_first] = settled_.try_emplace(steps_[index].identity(), 0);
  std::vector<const Tactic*> rivals{&favourite};
  for (const Tactic* tactic : steps_[index].promising())
    if (is_first && tactic != &favourite) rivals.push_back(tactic);
  std::vector<double> times{settled->second};
  if (rivals.size() > 1) {
    compile_tactics(rivals, backend_, nullptr);
    times = timer_.time(index, rivals);
  }

  TacticChoice choice = describe_step(index);
  std::vector<const Tactic*> offered;
  for (size_t i = 0; i < rivals.size(); ++i) {
    const bool was_refused = i > 0 && std::isinf(times[i]);
    if (was_refused) continue;
    offered.push_back(rivals[i]);
    choice.tactics.push_back({rivals[i]->name, times[i], rivals[i]->workspace_bytes});
  }
  const size_t pick = chooser_(choice);
  if (pick >= offered.size())
    fail("tactic {} was chosen for '{}', but there are {}", pick, choice.step, offered.size());
  settled->second = choice.tactics[pick].milliseconds;
  return *offered[pick];
}

}  // namespace ingot
