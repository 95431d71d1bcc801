// Runs the CPU's kernels under a schedule for branches side by side, in orders that it permits but
// a GPU would seldom show. The bits must not change.
#include <gtest/gtest.h>

#include <cstring>

#include "backend/cpu/backend.h"
#include "backend/harness.h"
#include "runtime/program.h"
#include "schedule/long_graph.h"
#include "schedule/placement.h"
#include "schedule/support.h"

namespace ingot::test {
namespace {

/// Gives a position in a list of the tactics that are ready, which is in the program's order.
using Pick = std::function<size_t(size_t ready)>;

size_t earliest(size_t) { return 0; }
size_t latest(size_t ready) { return ready - 1; }

std::vector<size_t> permitted_order(const Predecessors& waits, const Pick& pick) {
  std::vector<size_t> order;
  std::vector<bool> has_run(waits.size());
  while (order.size() < waits.size()) {
    std::vector<size_t> ready;
    for (size_t tactic = 0; tactic < waits.size(); ++tactic)
      if (!has_run[tactic] &&
          std::ranges::all_of(waits[tactic], [&](size_t other) { return has_run[other]; }))
        ready.push_back(tactic);
    order.push_back(ready[pick(ready.size())]);
    has_run[order.back()] = true;
  }
  return order;
}

class HostileOrder : public testing::TestWithParam<unsigned> {
 protected:
  /// The bytes of all outputs. Every byte of the arena and the outputs starts as part of a NaN.
  std::string run(const Schedule& schedule, const Pick& pick) const {
    constexpr int kPoison = 0xFF;
    const Memory arena = allocate_host(schedule.arena_bytes);
    std::memset(arena.get(), kPoison, schedule.arena_bytes);
    std::vector<Tensor> outputs;
    std::vector<void*> output_addresses;
    for (const TensorType& type : step_list_.outputs) {
      const Tensor& output = outputs.emplace_back(type.type, type.shape);
      output_addresses.push_back(std::memset(output.data(), kPoison, output.bytes()));
    }
    Addresses addresses;
    program_.locate(addresses, arena.get(), std::vector{input_.data()}, output_addresses);
    schedule.locate(addresses, arena.get());

    for (const size_t tactic : permitted_order(schedule.waits, pick))
      program_.tasks[tactic].kernel->launch(addresses, nullptr);
    std::string bytes;
    for (const Tensor& output : outputs) bytes.append(output.data<char>(), output.bytes());
    return bytes;
  }

  std::mt19937 random_{GetParam()};
  const Graph graph_ = long_graph(GetParam(), 400);
  const Tensor input_ = random_tensor(graph_.inputs[0].shape, GetParam());
  const std::unique_ptr<Backend> backend_ = cpu::create_backend(1);
  const StepList step_list_ = lower_case(graph_, *backend_, kFloat32);
  const std::vector<Tactic> cover_ = random_cover(step_list_, *backend_, &random_);
  WeightCache constants_;
  const Program program_{step_list_, {cover_, backend_->make(cover_)}, *backend_, constants_};
  const std::string in_listed_order_ = run(program_.schedule, earliest);
};

TEST_P(HostileOrder, ChangesNoBit) {
  const Tensor first_output = evaluate(graph_, {{"x", input_}})[0];
  std::string bytes = in_listed_order_;
  ASSERT_LT(
      relative_error(Tensor(DataType::float32, first_output.shape(), bytes.data()), first_output),
      1e-4);

  const Schedule schedule = make_schedule(step_list_, cover_, true);
  ASSERT_NE(permitted_order(schedule.waits, latest), permitted_order(schedule.waits, earliest));
  EXPECT_TRUE(run(schedule, latest) == in_listed_order_);
  for (int round = 0; round < 4; ++round)
    EXPECT_TRUE(run(schedule, [&](size_t ready) { return random_() % ready; }) == in_listed_order_);
}

TEST_P(HostileOrder, ShowsTheFaultOfOneDistantWait) {
  const Schedule faulty =
      place_memory(step_list_, cover_, order_with_one_distant_wait(step_list_, cover_));
  EXPECT_TRUE(run(faulty, earliest) == in_listed_order_);
  EXPECT_FALSE(run(faulty, latest) == in_listed_order_);
}

INSTANTIATE_TEST_SUITE_P(Seed, HostileOrder, testing::Range(0u, 8u));

}  // namespace
}  // namespace ingot::test
