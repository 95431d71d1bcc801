// Choosing has three phases. Promising tactics are timed alone, and the cheapest cover of the steps
// is recorded. Those that lost narrowly are then tried in the whole program. Last, the recorded
// choices are made into kernels.
#include "tune/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include "ingot/log.h"
#include "tune/contenders.h"
#include "tune/kernel_timer.h"
#include "tune/program_timer.h"
#include "tune/step_tactics.h"
#include "tune/tactic_offers.h"

namespace ingot {
namespace {

using Identity = StepTactics::Identity;

struct Timing {
  std::string tactic;
  size_t covers = 1;
  double ms = 0;
};

/// A tactic that lost narrowly.
struct CloseTactic {
  Identity steps;
  std::string name;
  /// Roughly the milliseconds that it could save, in all those steps.
  double gain = 0;
};

class Tuner {
 public:
  Tuner(const StepList& step_list, Backend& backend, TuningRecords& records,
        const TunerSettings& settings)
      : step_list_(step_list), backend_(backend), records_(records), settings_(settings) {
    std::vector<std::optional<StepTactics>> listed(step_list.steps.size());
    backend.for_each(listed.size(), [&](size_t i) {
      listed[i].emplace(step_list, i, backend, settings.workspace_limit);
    });
    for (size_t i = 0; i < listed.size(); ++i) {
      steps_.push_back(std::move(*listed[i]));
      alike_[steps_.back().identity()].push_back(i);
    }
  }

  void tune() {
    const std::vector<size_t> undecided = find_undecided_steps();
    if (undecided.empty()) return;
    time_alone(undecided);
    record_cheapest_cover(undecided);
    const bool has_host_step =
        std::ranges::any_of(step_list_.steps, [](const Step& step) { return step.as<Opaque>(); });
    if (backend_.tunes_in_place() && !has_host_step && !close_tactics_.empty()) time_in_program();
  }

  /// From the first step on, as a pick settles which step comes next.
  void defer_to(const TacticChooser& chooser) {
    TacticOffers offers(step_list_, steps_, backend_, chooser);
    for (size_t i = 0; i < steps_.size(); i += recorded_choice(steps_[i]).covers) {
      if (step_list_.steps[i].as<Opaque>()) continue;
      const auto& [key, batch] = steps_[i].identity();
      records_.impose(key, batch, offers.ask(i, recorded_choice(steps_[i])).name);
    }
  }

  ChosenTactics make_kernels() {
    while (true) {
      find_compiled_choices();
      const Cover cover = recorded_cover();
      compile_tactics(cover, backend_, settings_.progress);
      ChosenTactics chosen;
      for (const Tactic* tactic : cover) chosen.tactics.push_back(*tactic);
      chosen.kernels = backend_.make(chosen.tactics);
      if (!drop_refused(chosen)) return chosen;
    }
  }

 private:
  /// Those with a choice to make and no record of it, and those that their longer tactics compete
  /// with.
  std::vector<size_t> find_undecided_steps() {
    std::vector<size_t> undecided;
    size_t contested_until = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const StepTactics& step = steps_[i];
      const bool is_contested = i < contested_until;
      if (!is_contested && (step.promising().size() == 1 || timed_choice(step))) continue;
      undecided.push_back(i);
      contested_until = std::max(contested_until, i + step.reach());
    }
    return undecided;
  }

  void time_alone(const std::vector<size_t>& undecided) {
    std::map<Identity, size_t> representatives;
    for (const size_t index : undecided) representatives.emplace(steps_[index].identity(), index);
    std::vector<Contest> contests;
    for (const auto& [identity, index] : representatives)
      contests.push_back({steps_[index].promising(), alike_.at(identity).size()});
    // Only a model with many large and unlike layers needs more.
    constexpr double kMostCompileSeconds = 120;
    fit_to_compile_budget(contests, kMostCompileSeconds);

    std::vector<const Tactic*> contenders;
    for (const Contest& contest : contests)
      std::ranges::copy(contest.tactics, std::back_inserter(contenders));
    compile_tactics(contenders, backend_, settings_.progress);

    KernelTimer timer(step_list_, backend_);
    auto contest = contests.begin();
    for (const auto& [identity, index] : representatives) {
      const std::vector<const Tactic*>& tactics = contest++->tactics;
      note_times(identity, tactics, timer.time(index, tactics));
      report({"tuning", timings_.size(), representatives.size()});
    }
  }

  void note_times(const Identity& identity, const std::vector<const Tactic*>& tactics,
                  const std::vector<double>& ms) {
    // A kernel alone meets other caches than in its program. Where that is not tried too, the guess
    // keeps close races.
    const double handicap = backend_.tunes_in_place() ? 1 : 1.1;
    std::vector<Timing>& timings = timings_[identity];
    for (size_t i = 0; i < tactics.size(); ++i) {
      if (std::isinf(ms[i]))
        drop(identity, *tactics[i]);
      else
        timings.push_back(
            {tactics[i]->name, tactics[i]->covers, i == 0 ? ms[i] : ms[i] * handicap});
    }
  }

  /// Works backwards, so that the cost of all that follows a tactic is known when it is weighed.
  void record_cheapest_cover(const std::vector<size_t>& undecided) {
    std::vector<double> cost_from(steps_.size() + 1);
    for (size_t i = steps_.size(); i-- > 0;) {
      cost_from[i] = cost_from[i + 1];
      if (!std::ranges::binary_search(undecided, i)) continue;
      const Identity& identity = steps_[i].identity();
      const std::vector<Timing>& timings = timings_.at(identity);
      if (timings.empty()) continue;

      // Steps that are timed apart find their inputs in every core's cache, so those too must win
      // clearly against a guess that covers them.
      const double doubt = backend_.tunes_in_place() ? 0 : 0.3;
      const double after_guess = cost_from[i + timings.front().covers];
      auto cost_of = [&](const Timing& timing) {
        const double rest = cost_from[i + timing.covers];
        const bool splits_guess = timing.covers < timings.front().covers;
        return timing.ms + rest + (splits_guess ? doubt * (timing.ms + rest - after_guess) : 0);
      };
      const Timing& best = *std::ranges::min_element(timings, {}, cost_of);
      cost_from[i] = cost_of(best);
      records_.add_timed(identity.key, identity.batch, best.tactic);

      constexpr double kCloseFraction = 0.3;
      const double close_cost = cost_from[i] + kCloseFraction * best.ms;
      const auto repeats = static_cast<double>(alike_.at(identity).size());
      std::vector<CloseTactic>& close = close_tactics_[identity];
      close.clear();
      for (const Timing& timing : timings)
        if (&timing != &best && cost_of(timing) < close_cost)
          close.push_back({identity, timing.tactic, repeats * (close_cost - cost_of(timing))});
      if (close.empty()) close_tactics_.erase(identity);
    }
  }

  /// Tries the close tactics one by one, the most hopeful first, for as long as that is quick.
  void time_in_program() {
    using Clock = std::chrono::steady_clock;
    constexpr auto kMostTime = std::chrono::seconds(2);
    std::vector<CloseTactic> trials;
    for (const auto& [identity, close] : close_tactics_)
      std::ranges::copy(close, std::back_inserter(trials));
    std::ranges::stable_sort(trials, std::greater{}, &CloseTactic::gain);
    compile_for(trials);

    try {
      ProgramTimer timer(step_list_, backend_, recorded_cover());
      const Clock::time_point end = Clock::now() + kMostTime;
      for (size_t i = 0; i < trials.size() && Clock::now() < end; ++i) {
        if (timer.improves_with(recorded_cover(&trials[i]))) adopt(trials[i]);
        report({"tuning in place", i, trials.size()});
      }
    } catch (const TacticRefused&) {
      // It is one that had no rival to be timed against. Making the kernels will replace it.
    }
    report({"tuning in place", trials.size(), trials.size()});
  }

  void compile_for(const std::vector<CloseTactic>& trials) {
    std::vector<const Tactic*> needed;
    for (const CloseTactic& trial : trials)
      for (const size_t index : alike_.at(trial.steps))
        if (const Tactic* tactic = steps_[index].named(trial.name)) needed.push_back(tactic);
    for (const StepTactics& step : steps_) needed.push_back(&recorded_choice(step));
    compile_tactics(needed, backend_, nullptr);
  }

  void adopt(const CloseTactic& trial) {
    records_.add_timed(trial.steps.key, trial.steps.batch, trial.name);
    log(Severity::detail, fmt::format("in place, step {} is faster as {}",
                                      alike_.at(trial.steps).front(), trial.name));
  }

  const Tactic* timed_choice(const StepTactics& step) {
    return step.named(records_.find_timed(step.identity().key, step.identity().batch));
  }

  const Tactic& recorded_choice(const StepTactics& step) {
    if (!step.has_choice()) return step.best_guess();
    const auto& [key, batch] = step.identity();
    const Tactic* recorded =
        settings_.time_tactics ? timed_choice(step) : step.named(records_.find_nearest(key, batch));
    if (recorded) return *recorded;
    const Tactic& guess = step.best_guess();
    records_.add_guess(key, batch, guess.name);
    return guess;
  }

  /// A tactic that needs no compiler, if the step has one.
  std::optional<Tactic> compiled_choice(size_t index, const GeneralKernels& general) const {
    const StepTactics& step = steps_[index];
    // A new batch size needs no general kernel.
    const Tactic* nearest =
        step.named(records_.find_nearest(step.identity().key, step.identity().batch));
    if (nearest && general.is_compiled(*nearest)) return *nearest;
    return general.find(step_list_, index, step, backend_, settings_.workspace_limit);
  }

  void find_compiled_choices() {
    const GeneralKernels* general = settings_.general_kernels;
    if (!general || general->is_empty()) return;
    backend_.for_each(steps_.size(),
                      [&](size_t i) { compiled_choices_[i] = compiled_choice(i, *general); });
  }

  const Tactic& choice_at(size_t index) {
    const std::optional<Tactic>& compiled = compiled_choices_[index];
    return compiled ? *compiled : recorded_choice(steps_[index]);
  }

  /// What the records say, except for the steps of `trial`.
  Cover recorded_cover(const CloseTactic* trial = nullptr) {
    Cover cover;
    for (size_t i = 0; i < steps_.size(); i += cover.back()->covers) {
      const bool is_on_trial = trial && steps_[i].identity() == trial->steps;
      const Tactic* tried = is_on_trial ? steps_[i].named(trial->name) : nullptr;
      cover.push_back(tried ? tried : &choice_at(i));
    }
    return cover;
  }

  /// Gives whether there was any.
  bool drop_refused(const ChosenTactics& chosen) {
    bool found = false;
    size_t first_step = 0;
    for (size_t i = 0; i < chosen.tactics.size(); ++i) {
      const Tactic& tactic = chosen.tactics[i];
      if (tactic.make && !chosen.kernels[i]) {
        drop(steps_[first_step].identity(), tactic);
        found = true;
      }
      first_step += tactic.covers;
    }
    return found;
  }

  void drop(const Identity& identity, const Tactic& tactic) {
    for (const size_t index : alike_.at(identity)) steps_[index].drop(tactic);
  }

  void report(const Progress& progress) const {
    if (settings_.progress) settings_.progress(progress);
  }

  const StepList& step_list_;
  Backend& backend_;
  TuningRecords& records_;
  const TunerSettings& settings_;
  std::vector<StepTactics> steps_;
  /// By step.
  std::vector<std::optional<Tactic>> compiled_choices_{step_list_.steps.size()};
  std::map<Identity, std::vector<size_t>> alike_;
  std::map<Identity, std::vector<Timing>> timings_;
  std::map<Identity, std::vector<CloseTactic>> close_tactics_;
};

}  // namespace

void compile_tactics(const std::vector<const Tactic*>& tactics, Backend& backend,
                     const ProgressCallback& progress) {
  std::vector<std::string> sources;
  for (const Tactic* tactic : tactics)
    if (tactic->source) sources.push_back(tactic->source());
  backend.compile(sources, progress);
}

ChosenTactics choose_tactics(const StepList& step_list, Backend& backend, TuningRecords& records,
                             const TunerSettings& settings) {
  Tuner tuner(step_list, backend, records, settings);
  if (settings.time_tactics) tuner.tune();
  if (settings.time_tactics && current_tactic_chooser()) tuner.defer_to(*current_tactic_chooser());
  return tuner.make_kernels();
}

}  // namespace ingot
