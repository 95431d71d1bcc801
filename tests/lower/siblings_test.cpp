// Only a GPU's lowering merges siblings. The CPU's kernels show that doing so changes no result.
#include <gtest/gtest.h>

#include <random>

#include "backend/cpu/backend.h"
#include "backend/harness.h"
#include "lower/fusion/fusion.h"
#include "schedule/support.h"

namespace ingot::test {
namespace {

/// Blocks of up to five branches from one tensor. They differ in window and activation, some go
/// deeper, and they are concatenated in any order.
Graph branching_graph(unsigned seed) {
  std::mt19937 random(seed);
  GraphBuilder g;
  int64_t channels = 16;
  std::string x = g.conv(g.input({2, 5, 6, 7}), {channels, 5, 1, 1});
  for (int block = 0; block < 3; ++block) {
    std::vector<std::string> parts;
    int64_t total = 0;
    for (size_t branch = 2 + random() % 4; branch > 0; --branch) {
      const int64_t width = std::array{16, 32, 48, 5}[random() % 4];
      const int64_t pad = random() % 4 == 0 ? 1 : 0;
      std::string y = g.conv(x, {width, channels, 2 * pad + 1, 2 * pad + 1},
                             {{"pads", Ints{pad, pad, pad, pad}}});
      y = g.add(random() % 4 == 0 ? "Tanh" : "Relu", {y});
      if (random() % 2 == 0) y = g.conv(y, {width, width, 1, 1});
      parts.push_back(y);
      total += width;
    }
    std::ranges::shuffle(parts, random);
    x = g.add("Concat", parts, {{"axis", kOne}});
    channels = total;
  }
  return g.finish({g.conv(x, {4, channels, 1, 1})});
}

TEST(Siblings, GiveTheSameResultsMerged) {
  const std::unique_ptr<Backend> backend = cpu::create_backend(1);
  size_t merged_steps = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Graph graph = branching_graph(seed);
    StepList step_list = lower_case(graph, *backend, kFloat32);
    const size_t steps_before = step_list.steps.size();
    DerivedConstants derived;
    merge_siblings(step_list, *backend, derived);
    step_list.note_uses();
    merged_steps += steps_before - step_list.steps.size();

    const Tensor input = random_tensor(graph.inputs[0].shape, seed);
    const Tensor expected = evaluate(graph, {{graph.inputs[0].name, input}})[0];
    EXPECT_LT(relative_error(run_guesses(step_list, *backend, input), expected), 1e-5) << seed;
  }
  EXPECT_GT(merged_steps, 15);
}

}  // namespace
}  // namespace ingot::test
