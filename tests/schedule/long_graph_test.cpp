#include "schedule/long_graph.h"

#include <cstring>

#include "engine/engine_state.h"
#include "support/engines.h"

namespace ingot::test {
namespace {

class LongGraphs : public OnEachDevice {};

TEST_P(LongGraphs, GiveTheReferencesAnswerAndRepeatToTheBit) {
  for (const unsigned seed : {1, 2}) {
    const Graph graph = long_graph(seed, 400);
    Options exact = options();
    exact.precision = Precision::fp32;
    Context context = Engine::State::build(graph, exact).create_context();
    // Two inputs take turns, so that a stale value is a wrong one.
    std::vector<Tensors> first_results;
    for (unsigned round = 0; round < 20; ++round) {
      const Tensors inputs{{"x", random_tensor(graph.inputs[0].shape, round % 2)}};
      const Tensors results = context.run(inputs);
      if (round < 2) first_results.push_back(results);
      const std::vector<Tensor> expected =
          round < 2 ? evaluate(graph, inputs) : std::vector<Tensor>{};
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_LT(relative_error(results.at(graph.outputs[i]), expected[i]), 1e-4);
      for (const auto& [name, first] : first_results[round % 2])
        ASSERT_EQ(std::memcmp(results.at(name).data(), first.data(), first.bytes()), 0) << name;
    }
  }
}

INSTANTIATE_ON_EACH_DEVICE(LongGraphs);

}  // namespace
}  // namespace ingot::test
