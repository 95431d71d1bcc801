#include "tune/tuner.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>

#include "core/digest.h"
#include "ingot/log.h"
#include "steps/describe.h"
#include "tune/kernel_timer.h"
#include "tune/program_timer.h"

namespace ingot {
namespace {

/// The tactics that begin at one step.
struct Menu {
  std::vector<Tactic> tactics;
  /// The most steps that one of them covers.
  size_t reach = 1;
  std::string key;
  int64_t batch = 1;
  bool is_timed = false;

  const Tactic* named(const std::optional<std::string>& name) const {
    const auto found = std::ranges::find(tactics, name.value_or(""), &Tactic::name);
    return found == tactics.end() ? nullptr : &*found;
  }
  std::vector<const Tactic*> promising() const {
    std::vector<const Tactic*> list;
    for (const Tactic& tactic : tactics)
      if (tactic.promising) list.push_back(&tactic);
    return list;
  }
};

Menu menu_at(const StepList& step_list, size_t index, Backend& backend, size_t workspace_limit) {
  const Step& step = step_list.steps[index];
  if (const auto* opaque = step.as<Opaque>())
    return {{{.name = opaque->on_device ? "custom" : "reference", .workspace_bytes = opaque->workspace_bytes}}};

  Menu menu{backend.tactics(step_list, index)};
  std::erase_if(menu.tactics, [&](const Tactic& tactic) { return tactic.workspace_bytes > workspace_limit; });
  const auto plain = std::ranges::find(menu.tactics, 1, &Tactic::covers);
  if (plain == menu.tactics.end()) fail("no tactic can run '{}'", describe({&step, 1}).name);
  plain->promising = true;

  for (const Tactic& tactic : menu.tactics) menu.reach = std::max(menu.reach, tactic.covers);
  Digest digest;
  digest.add(INGOT_VERSION).add(backend.identity());
  for (size_t i = 0; i < menu.reach; ++i) digest.add(signature(step_list.steps[index + i]));
  menu.key = digest.hex();
  menu.batch = step.output().shape.empty() ? 1 : step.output().shape[0];
  return menu;
}

/// Marks the steps that have a choice to make and no record of it, and those that their longer tactics compete with.
void mark_for_timing(std::vector<Menu>& steps, TuningRecords& records) {
  size_t contested_until = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    Menu& step = steps[i];
    step.is_timed =
        i < contested_until || (step.promising().size() > 1 && !step.named(records.find_timed(step.key, step.batch)));
    if (step.is_timed) contested_until = std::max(contested_until, i + step.reach);
  }
}

/// A tactic that lost its race narrowly.
struct RunnerUp {
  const Menu* step;
  const Tactic* tactic;
  /// Roughly the milliseconds that it could save, in all the steps alike.
  double stake;

  /// Null unless the step is alike.
  const Tactic* tactic_for(const Menu& other) const {
    return other.key == step->key && other.batch == step->batch ? other.named(tactic->name) : nullptr;
  }
};

/// Times the marked steps, and records the cheapest cover.
std::vector<RunnerUp> time_tactics(const StepList& step_list, const std::vector<Menu>& steps, Backend& backend,
                                   TuningRecords& records, const TunerSettings& settings) {
  std::map<std::pair<std::string, int64_t>, size_t> first_alike;
  std::vector<const Tactic*> contenders;
  for (size_t i = 0; i < steps.size(); ++i)
    if (steps[i].is_timed && first_alike.emplace(std::pair(steps[i].key, steps[i].batch), i).second)
      std::ranges::copy(steps[i].promising(), std::back_inserter(contenders));
  if (contenders.empty()) return {};
  compile_tactics(contenders, backend, settings.progress);

  KernelTimer race(step_list, backend);
  std::map<size_t, std::vector<double>> times;
  for (const auto& [key, index] : first_alike) {
    std::vector<double>& ms = times[index] = race.run(index, steps[index].promising());
    // A kernel alone meets other caches than in its program. Where that is not tried too, the guess keeps close races.
    constexpr double kHandicap = 1.1;
    for (size_t rival = 1; rival < ms.size() && !backend.tunes_in_place(); ++rival) ms[rival] *= kHandicap;
    if (settings.progress) settings.progress({"tuning", times.size(), first_alike.size()});
  }

  std::vector<RunnerUp> runners_up;
  std::vector<double> cost_from(steps.size() + 1);
  for (size_t i = steps.size(); i-- > 0;) {
    cost_from[i] = cost_from[i + 1];
    if (!steps[i].is_timed) continue;
    const std::vector<const Tactic*> tactics = steps[i].promising();
    const size_t first = first_alike[{steps[i].key, steps[i].batch}];
    std::vector<double> costs = times[first];
    costs.resize(tactics.size(), std::numeric_limits<double>::infinity());
    for (size_t t = 0; t < tactics.size(); ++t) costs[t] += cost_from[i + tactics[t]->covers];
    const auto best = std::ranges::min_element(costs);
    cost_from[i] = *best;
    records.add_timed(steps[i].key, steps[i].batch, tactics[best - costs.begin()]->name);
    if (i != first) continue;

    constexpr double kCloseRace = 0.3;
    const auto alike = static_cast<double>(std::ranges::count(steps, steps[i].key, &Menu::key));
    const double margin = kCloseRace * times[i][best - costs.begin()];
    for (size_t t = 0; t < tactics.size(); ++t)
      if (&costs[t] != &*best && costs[t] < *best + margin)
        runners_up.push_back({&steps[i], tactics[t], alike * (*best + margin - costs[t])});
  }
  return runners_up;
}

const Tactic& choose(const Menu& step, TuningRecords& records, bool was_tuned) {
  if (step.tactics.size() == 1) return step.tactics.front();
  const Tactic* recorded =
      step.named(was_tuned ? records.find_timed(step.key, step.batch) : records.find_nearest(step.key, step.batch));
  if (recorded) return *recorded;
  const Tactic& guess = *step.promising().front();
  records.add_guess(step.key, step.batch, guess.name);
  return guess;
}

/// What the records say, except for the steps that are like that of `trial`.
Cover cover_of(const std::vector<Menu>& steps, TuningRecords& records, bool was_tuned,
               const RunnerUp* trial = nullptr) {
  Cover cover;
  for (size_t i = 0; i < steps.size(); i += cover.back()->covers) {
    const Tactic* tried = trial ? trial->tactic_for(steps[i]) : nullptr;
    cover.push_back(tried ? tried : &choose(steps[i], records, was_tuned));
  }
  return cover;
}

/// Tries the runners-up one by one in the whole program, the most hopeful first, for as long as that is quick.
void tune_in_place(const StepList& step_list, const std::vector<Menu>& steps, std::vector<RunnerUp> runners_up,
                   Backend& backend, TuningRecords& records, const TunerSettings& settings) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kMostTime = std::chrono::seconds(2);
  if (runners_up.empty() || std::ranges::any_of(step_list.steps, [](const Step& step) { return step.as<Opaque>(); }))
    return;
  std::ranges::stable_sort(runners_up, std::greater{}, &RunnerUp::stake);
  std::vector<const Tactic*> needed;
  for (const RunnerUp& trial : runners_up)
    for (const Menu& step : steps)
      if (const Tactic* tactic = trial.tactic_for(step)) needed.push_back(tactic);
  for (const Menu& step : steps) needed.push_back(&choose(step, records, true));
  compile_tactics(needed, backend, nullptr);

  ProgramTimer playoff(step_list, backend, cover_of(steps, records, true));
  const Clock::time_point end = Clock::now() + kMostTime;
  for (size_t i = 0; i < runners_up.size() && Clock::now() < end; ++i) {
    const RunnerUp& trial = runners_up[i];
    if (playoff.challenge(cover_of(steps, records, true, &trial))) {
      records.add_timed(trial.step->key, trial.step->batch, trial.tactic->name);
      log(Severity::detail,
          fmt::format("in place, step {} is faster as {}", trial.step - steps.data(), trial.tactic->name));
    }
    if (settings.progress) settings.progress({"tuning in place", i, runners_up.size()});
  }
  if (settings.progress) settings.progress({"tuning in place", runners_up.size(), runners_up.size()});
}

}  // namespace

void compile_tactics(const std::vector<const Tactic*>& tactics, Backend& backend,
                     const std::function<void(const Progress&)>& progress) {
  std::vector<std::string> sources;
  for (const Tactic* tactic : tactics)
    if (tactic->source) sources.push_back(tactic->source());
  backend.compile(sources, progress);
}

std::vector<Tactic> choose_tactics(const StepList& step_list, Backend& backend, TuningRecords& records,
                                   const TunerSettings& settings) {
  std::vector<Menu> steps;
  for (size_t i = 0; i < step_list.steps.size(); ++i)
    steps.push_back(menu_at(step_list, i, backend, settings.workspace_limit));
  if (settings.time_tactics) {
    mark_for_timing(steps, records);
    const std::vector<RunnerUp> runners_up = time_tactics(step_list, steps, backend, records, settings);
    if (backend.tunes_in_place()) tune_in_place(step_list, steps, runners_up, backend, records, settings);
  }
  std::vector<Tactic> chosen;
  for (const Tactic* tactic : cover_of(steps, records, settings.time_tactics)) chosen.push_back(*tactic);
  return chosen;
}

}  // namespace ingot
