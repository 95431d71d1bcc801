// The work of a build grows in step with the model. It is counted in allocations, which unlike time
// are the same on every machine.
#include <gmock/gmock.h>

#include "engine/engine_state.h"
#include "ops/evaluate.h"
#include "support/allocations.h"
#include "support/graph_builder.h"

namespace ingot {
namespace {

using test::GraphBuilder;
using Names = std::vector<std::string>;

const Attributes kOnColumns{{"axis", int64_t{1}}};
const Options kOptions{.device = Device::parse("cpu"), .tune = false, .use_cache = false};

/// `define` adds so many parts to a graph, and gives its output.
void expect_linear(const std::function<std::string(GraphBuilder&, int64_t parts)>& define) {
  auto allocations_for = [&](int64_t parts) {
    GraphBuilder g;
    Graph graph = g.finish({define(g, parts)});
    const int64_t before = test::allocations_so_far();
    Engine::State::build(std::move(graph), kOptions).serialize();
    return test::allocations_so_far() - before;
  };
  EXPECT_LE(allocations_for(2000), 5 * allocations_for(500));
}

Names columns(GraphBuilder& g, int64_t count) {
  const Attributes attributes{{"axis", int64_t{1}}, {"num_outputs", count}};
  return g.add_many("Split", {g.input({2, count})}, attributes, count);
}

TEST(Growth, OfAChainOfConcatenations) {
  expect_linear([](GraphBuilder& g, int64_t parts) {
    const std::string x = g.input({1, 4});
    std::string y = x;
    for (int64_t i = 0; i < parts; ++i)
      y = g.add("Concat", {y, g.add("Add", {x, g.scalar(1)})}, kOnColumns);
    return y;
  });
}

TEST(Growth, OfAWideSum) {
  expect_linear([](GraphBuilder& g, int64_t parts) { return g.add("Sum", columns(g, parts)); });
}

TEST(WideNodes, RunInStepsOfAFewInputsAndGiveTheReferencesResult) {
  for (const char* op : {"Sum", "Mean", "Max", "Min"}) {
    for (const int64_t count : {1, 8, 9, 15, 16, 100}) {
      SCOPED_TRACE(fmt::format("{} of {}", op, count));
      GraphBuilder g;
      const Graph graph = g.finish({g.add(op, columns(g, count))});
      const Tensors inputs{{"x", test::random_tensor({2, count}, 1)}};
      Context context = Engine::State::build(graph, kOptions).create_context();
      const Tensor result = context.run(inputs).begin()->second;
      EXPECT_LT(test::relative_error(result, evaluate(graph, inputs)[0]), 1e-5);
      for (const StepInfo& step : context.steps()) EXPECT_NE(step.tactic, "reference");
    }
  }
}

}  // namespace
}  // namespace ingot
