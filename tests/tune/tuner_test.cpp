#include "tune/tuner.h"

#include <gmock/gmock.h>

#include "backend/cpu/backend.h"
#include "ingot/tactic_chooser.h"

namespace ingot {
namespace {

using testing::ElementsAre;

/// Its tactics take the times that a test gives them.
class ScriptedBackend final : public Backend {
 public:
  struct Script {
    std::string name;
    double ms;
    size_t covers = 1, workspace_bytes = 0;
    /// What it loses in the whole program.
    double hindrance = 0;
    bool is_refused = false;
  };
  struct TimedKernel final : Kernel {
    explicit TimedKernel(const Script& script)
        : ms(script.ms), ms_in_place(ms + script.hindrance) {}
    void launch(const Addresses&, StreamHandle) const override {}
    double ms, ms_in_place;
  };

  std::vector<std::vector<Script>> scripts;
  int timed = 0;
  bool has_playoff = true;

  const std::shared_ptr<Processor>& processor() const override { return processor_; }
  std::string identity() const override { return "scripted"; }
  int64_t channel_alignment(DataType) const override { return 1; }
  bool convolution_input(const Convolution&, const View&) const override { return true; }
  bool accepts(const Step&) const override { return true; }
  Replay record(std::vector<const Kernel*>, Predecessors) override { return nullptr; }

  std::vector<Tactic> tactics(const StepList&, size_t first) override {
    std::vector<Tactic> list;
    for (const Script& script : scripts[first])
      list.push_back({script.name, script.covers, script.workspace_bytes, true, nullptr, [=] {
                        if (script.is_refused) throw TacticRefused("no room");
                        return std::make_unique<TimedKernel>(script);
                      }});
    return list;
  }
  Stopwatch stopwatch(const Kernel& kernel, const Addresses&, StreamHandle) override {
    ++timed;
    return [&] { return static_cast<const TimedKernel&>(kernel).ms; };
  }

  bool tunes_in_place() const override { return has_playoff; }
  Stopwatch program_stopwatch(const std::vector<const Kernel*>& kernels, const Predecessors&,
                              const Addresses&, StreamHandle) override {
    ++timed;
    double ms = 0;
    for (const Kernel* kernel : kernels) ms += static_cast<const TimedKernel*>(kernel)->ms_in_place;
    return [=] { return ms; };
  }

  /// For a step list of copies, each of another width.
  std::vector<std::string> choose(TuningRecords& records, int64_t batch,
                                  const TunerSettings& settings) {
    StepList step_list{.storage = {{.bytes = 4096}, {.bytes = 4096}}};
    for (int64_t width = 1; width <= scripts.size(); ++width)
      step_list.steps.push_back(copy_step({0, DataType::float32, 0, {batch, width}, {width, 1}},
                                          {1, DataType::float32, 0, {batch, width}, {width, 1}}));
    std::vector<std::string> names;
    for (const Tactic& tactic : choose_tactics(step_list, *this, records, settings).tactics)
      names.push_back(tactic.name);
    return names;
  }

 private:
  std::shared_ptr<Processor> processor_ = cpu::open_processor();
};

TEST(Tuner, PicksTheCheapestCover) {
  ScriptedBackend backend;
  backend.scripts = {{{"a+b", 5, 2}, {"a", 2}}, {{"b", 4}, {"b+c", 4, 2}}, {{"c", 3}}};
  TuningRecords records(false);
  EXPECT_THAT(backend.choose(records, 1, {}), ElementsAre("a", "b+c"));
}

TEST(Tuner, SettlesCloseRacesInTheWholeProgram) {
  ScriptedBackend backend;
  backend.scripts = {{{"selfish", 10, 1, 0, 3}, {"modest", 11}, {"slower", 12}},
                     {{"winner", 10}, {"runner-up", 11}},
                     {{"c+d", 20, 2, 0, 2}, {"c", 10}},
                     {{"d", 11}}};
  TuningRecords records(false);
  EXPECT_THAT(backend.choose(records, 1, {}), ElementsAre("modest", "winner", "c", "d"));
  backend.timed = 0;
  EXPECT_THAT(backend.choose(records, 1, {}), ElementsAre("modest", "winner", "c", "d"));
  EXPECT_EQ(backend.timed, 0);
}

TEST(Tuner, WithoutAPlayoffTheGuessKeepsACloseRace) {
  ScriptedBackend backend;
  backend.has_playoff = false;
  backend.scripts = {{{"guess", 100}, {"close", 95}},
                     {{"poor guess", 100}, {"clear", 85}},
                     {{"c+d", 100, 2}, {"c", 67}},
                     {{"d", 30}}};
  TuningRecords records(false);
  EXPECT_THAT(backend.choose(records, 1, {}), ElementsAre("guess", "clear", "c+d"));
}

TEST(Tuner, KeepsWithinTheWorkspaceLimit) {
  ScriptedBackend backend;
  backend.scripts = {{{"slow", 9}, {"roomy", 2, 1, 100}, {"greedy", 1, 1, 101}}};
  TuningRecords records(false);
  EXPECT_THAT(backend.choose(records, 1, {.workspace_limit = 100}), ElementsAre("roomy"));
}

TEST(Tuner, ATacticThatTheDeviceRefusesGivesWayToTheNext) {
  ScriptedBackend backend;
  backend.scripts = {
      {{.name = "a+b", .ms = 1, .covers = 2, .is_refused = true}, {"a", 5}, {"fast a", 2}},
      {{.name = "large b", .ms = 1, .is_refused = true}, {"b", 4}}};
  TuningRecords tuned(false), untuned(false);
  EXPECT_THAT(backend.choose(tuned, 1, {}), ElementsAre("fast a", "b"));
  EXPECT_THAT(backend.choose(untuned, 1, {.time_tactics = false}), ElementsAre("a", "b"));

  backend.scripts[1][1].is_refused = true;
  EXPECT_THAT(
      [&] { backend.choose(tuned, 1, {}); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("can launch none of the 2 tactics")));
}

TEST(Tuner, AChooserHasTheLastWordAndTheRecordsKeepIt) {
  ScriptedBackend backend;
  backend.scripts = {{{.name = "a+b", .ms = 1, .covers = 2}, {"a", 5}}, {{"b", 4}, {"fast b", 3}}};
  TuningRecords records(false);
  std::vector<std::string> favourites;
  {
    const ScopedTacticChooser slowest([&](const TacticChoice& choice) {
      favourites.push_back(choice.tactics[0].name);
      return std::ranges::max_element(choice.tactics, {}, &TacticChoice::Tactic::milliseconds) -
             choice.tactics.begin();
    });
    EXPECT_THAT(backend.choose(records, 1, {}), ElementsAre("a", "b"));
  }
  EXPECT_THAT(favourites, ElementsAre("a+b", "fast b"));
  EXPECT_THAT(backend.choose(records, 1, {}), ElementsAre("a", "b"));

  const ScopedTacticChooser mistaken([](const TacticChoice&) { return 2; });
  EXPECT_THAT([&] { backend.choose(records, 1, {}); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("but there are 2")));
}

TEST(Tuner, RecordsSpareTimingAndServeOtherBatchSizes) {
  ScriptedBackend backend;
  backend.scripts = {{{"guess", 9}, {"best", 2}}};
  TuningRecords first(false), second(false);
  EXPECT_THAT(backend.choose(first, 1, {.time_tactics = false}), ElementsAre("guess"));
  EXPECT_THAT(backend.choose(first, 1, {}), ElementsAre("best"));

  second.read("nonsense\n" + first.write());
  backend.timed = 0;
  EXPECT_THAT(backend.choose(second, 1, {}), ElementsAre("best"));
  EXPECT_THAT(backend.choose(second, 5, {.time_tactics = false}), ElementsAre("best"));
  EXPECT_EQ(backend.timed, 0);
}

}  // namespace
}  // namespace ingot
