// The schedules that GPUs get, made from the CUDA backend's own tactics, with no GPU.
#include <gmock/gmock.h>

#include "backend/cuda/backend.h"
#include "backend/harness.h"
#include "engine/random_graph.h"
#include "ops/evaluate.h"
#include "schedule/long_graph.h"
#include "schedule/placement.h"
#include "schedule/support.h"
#include "schedule/verify.h"
#include "support/gpu_targets.h"

namespace ingot::test {
namespace {

void expect_no_hazard(const StepList& step_list, const std::vector<Tactic>& cover) {
  const std::vector<Hazard> hazards =
      verify(step_list, cover, make_schedule(step_list, cover, true));
  EXPECT_TRUE(hazards.empty()) << to_string(hazards.front());
}

class GpuSchedules : public testing::TestWithParam<cuda::Target> {
 protected:
  const std::unique_ptr<Backend> backend_ = cuda::create_backend(GetParam());
};

TEST_P(GpuSchedules, EveryTacticOfEveryKernelCaseIsSafe) {
  for (const KernelCase& each : kernel_cases())
    for (const Arithmetic& arithmetic : kRealArithmetics) {
      if (!backend_->computes_in(arithmetic)) continue;
      SCOPED_TRACE(each.name);
      const StepList step_list = lower_case(each.graph(), *backend_, arithmetic);
      for (const std::vector<Tactic>& cover : every_cover(step_list, *backend_))
        expect_no_hazard(step_list, cover);
    }
}

TEST_P(GpuSchedules, RandomGraphsOfEveryOperatorAreSafe) {
  int checked = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph = random_graph(seed);
    for (GraphInput& input : graph.inputs) input.shape = input.default_shape;
    if (std::ranges::any_of(graph.nodes, has_data_dependent_shape)) continue;
    const StepList step_list = lower_case(graph, *backend_, kFloat16);
    if (std::ranges::any_of(step_list.steps, [](const Step& step) { return step.as<Opaque>(); }))
      continue;
    std::mt19937 random(seed);
    expect_no_hazard(step_list, random_cover(step_list, *backend_, &random));
    ++checked;
  }
  EXPECT_GT(checked, 100);
}

TEST_P(GpuSchedules, LongGraphsAreSafeUnderAnyTactics) {
  size_t workspace_users = 0;
  size_t longer_tactics = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const Arithmetic& arithmetic = seed % 3 == 2 ? kFloat32 : kFloat16;
    const StepList step_list = lower_case(long_graph(seed, 600), *backend_, arithmetic);
    ASSERT_GT(step_list.steps.size(), 500);
    expect_no_hazard(step_list, random_cover(step_list, *backend_, nullptr));
    std::mt19937 random(seed);
    for (int round = 0; round < 3; ++round) {
      const std::vector<Tactic> cover = random_cover(step_list, *backend_, &random);
      expect_no_hazard(step_list, cover);
      for (const Tactic& tactic : cover) {
        workspace_users += tactic.workspace_bytes > 0;
        longer_tactics += tactic.covers > 1;
      }
    }
  }
  EXPECT_GT(workspace_users, 0);
  EXPECT_GT(longer_tactics, 0);
}

TEST_P(GpuSchedules, OneDistantWaitIsRejected) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const StepList step_list = lower_case(long_graph(seed, 600), *backend_, kFloat16);
    const std::vector<Tactic> cover = random_cover(step_list, *backend_, nullptr);
    const Schedule faulty =
        place_memory(step_list, cover, order_with_one_distant_wait(step_list, cover));
    EXPECT_THAT(verify(step_list, cover, faulty),
                testing::Contains(testing::Field(&Hazard::kind, Hazard::Kind::race)));
  }
}

INSTANTIATE_TEST_SUITE_P(For, GpuSchedules, testing::ValuesIn(kGpuTargets), target_name);

/// Whether `reader` reads a byte that `writer` wrote.
bool reads_from(const Step& reader, const Step& writer) {
  const std::set<int64_t> written = bytes_of(writer.output());
  bool found = false;
  Step::each_read(reader, [&](const View& view) {
    if (view.storage != writer.output().storage) return;
    found |=
        std::ranges::any_of(bytes_of(view), [&](int64_t byte) { return written.contains(byte); });
  });
  return found;
}

TEST(NeededWaits, DroppingAnyOneIsAHazard) {
  const auto backend = cuda::create_backend(kGpuTargets[0]);
  const StepList step_list = lower_case(long_graph(7, 200), *backend, kFloat16);
  const std::vector<Tactic> cover(step_list.steps.size());
  const Schedule schedule = make_schedule(step_list, cover, true);
  int dropped = 0;
  for (size_t later = 0; later < cover.size(); ++later)
    for (const size_t earlier : schedule.waits[later]) {
      const Step& step = step_list.steps[later];
      const size_t place = schedule.offsets[step.output().storage];
      bool is_needed = reads_from(step, step_list.steps[earlier]);
      Step::each_read(step_list.steps[earlier], [&](const View& view) {
        const bool is_another_block = view.storage != step.output().storage;
        is_needed |= is_another_block && place != Schedule::kNowhere &&
                     schedule.offsets[view.storage] == place;
      });
      if (!is_needed) continue;
      Schedule weakened = schedule;
      std::erase(weakened.waits[later], earlier);
      EXPECT_FALSE(verify(step_list, cover, weakened).empty()) << later << " after " << earlier;
      ++dropped;
    }
  EXPECT_GT(dropped, 150);
}

}  // namespace
}  // namespace ingot::test
