// Scans on the device, and loops that would not end.
#include "engine/engine_state.h"
#include "ops/evaluate.h"
#include "ops/loop_limits.h"
#include "support/engines.h"
#include "support/errors.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;

Node named_node(const std::string& op, Names inputs, const std::string& output) {
  return {{op, output, std::move(inputs), {output}}};
}

/// next = tanh(state * weights + x) * y, for slices x and y of 3x8, which is also stacked twice.
Graph scanning_graph(const Shape& x, const Shape& y, Attributes attributes) {
  attributes["num_scan_inputs"] = int64_t{2};
  Node scan{{"Scan", "scan", {"first", "x", "y"}, {"last", "history", "again"}, attributes}};
  // The body's "x" hides the one that is scanned.
  scan.bodies["body"] = std::make_shared<Graph>(
      Graph{{{"state"}, {"x"}, {"y_slice"}},
            {"next", "next", "sum"},
            {named_node("MatMul", {"state", "weights"}, "mixed"),
             named_node("Add", {"mixed", "x"}, "sum"), named_node("Tanh", {"sum"}, "bounded"),
             named_node("Mul", {"bounded", "y_slice"}, "next")}});
  return {{{"first", DataType::float32, {3, 8}},
           {"x", DataType::float32, x},
           {"y", DataType::float32, y}},
          scan.outputs,
          {scan},
          {{"weights", random_tensor({8, 8}, 7, 0.2f)}}};
}

/// Negates and stacks "x" while the body's `condition` holds, for at most "trips" iterations.
Graph negating_loop(const Shape& shape, const std::string& condition) {
  Node loop{{"Loop", "loop", {"trips", "", "x"}, {"last", "history"}}};
  loop.bodies["body"] = std::make_shared<Graph>(
      Graph{{{"i", DataType::int64}, {"go", DataType::boolean}, {"state"}},
            {condition, "next", "next"},
            {named_node("Neg", {"state"}, "next"), named_node("Identity", {"go"}, "passed_on"),
             named_node("Less", {"i", "last_iteration"}, "is_early")}});
  return {{{"x", DataType::float32, shape},
           {"trips", DataType::int64},
           {"last_iteration", DataType::int64}},
          loop.outputs,
          {loop}};
}

Tensors loop_inputs(const Shape& shape, int64_t trips, int64_t last_iteration = 0) {
  return {{"x", random_tensor(shape, 1)},
          {"trips", make_scalar(trips)},
          {"last_iteration", make_scalar(last_iteration)}};
}

class Loops : public OnEachDevice {
 protected:
  Context context_of(const Graph& graph) {
    return Engine::State::build(graph, options()).create_context();
  }

  static void expect_as_reference(Context& context, const Graph& graph, const Tensors& inputs) {
    const Tensors got = context.run(inputs);
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LE(relative_error(got.at(graph.outputs[i]), expected[i]), tolerance());
  }

  static Tensors scan_inputs(const Shape& x, const Shape& y) {
    return {{"first", random_tensor({3, 8}, 1)},
            {"x", random_tensor(x, 2)},
            {"y", random_tensor(y, 3, 0.5f)}};
  }
};

TEST_P(Loops, AScansBodyIsLoweredAndListed) {
  const Graph graph = scanning_graph({kFree, 3, 8}, {kFree, 3, 8}, {});
  Context context = context_of(graph);
  for (const int64_t length : {4, 1, 131})
    expect_as_reference(context, graph, scan_inputs({length, 3, 8}, {length, 3, 8}));
  std::string kinds;
  for (const StepInfo& step : context.steps()) {
    EXPECT_NE(step.tactic, "reference") << step.name;
    kinds += step.kind;
  }
  EXPECT_THAT(kinds, testing::HasSubstr("convolution"));
}

TEST_P(Loops, AScanGoesAlongAnyAxisInEitherDirection) {
  const Graph graph = scanning_graph({3, 5, 8}, {3, 8, 5},
                                     {{"scan_input_axes", Ints{1, -1}},
                                      {"scan_input_directions", Ints{1, 0}},
                                      {"scan_output_axes", Ints{2, -2}},
                                      {"scan_output_directions", Ints{0, 1}}});
  Context context = context_of(graph);
  expect_as_reference(context, graph, scan_inputs({3, 5, 8}, {3, 8, 5}));
}

TEST_P(Loops, AScanOfUnequalLengthsIsAnError) {
  Context context = context_of(scanning_graph({kFree, 3, 8}, {kFree, 3, 8}, {}));
  EXPECT_ERROR(context.run(scan_inputs({2, 3, 8}, {3, 3, 8})), "scan");
  EXPECT_ERROR(context.run(scan_inputs({3, 3, 8}, {2, 3, 8})), "scan");
}

TEST_P(Loops, OneThatNothingCanEndIsRefusedAtOnce) {
  const Graph graph = negating_loop({2}, "passed_on");
  Context context = context_of(graph);
  EXPECT_ERROR(context.run(loop_inputs({2}, INT64_MAX)), "its condition never changes");
  EXPECT_ERROR(evaluate(graph, loop_inputs({2}, INT64_MAX)), "its condition never changes");
  expect_as_reference(context, graph, loop_inputs({2}, 5));
}

TEST_P(Loops, OneWithNoTripCountRunsUntilItsConditionFails) {
  const Graph graph = negating_loop({2}, "is_early");
  Context context = context_of(graph);
  EXPECT_EQ(context.run(loop_inputs({2}, INT64_MAX, 200)).at("history").shape(), (Shape{201, 2}));
}

TEST_P(Loops, AStackBeyondMemoryIsRefusedAtOnce) {
  const Shape shape{1 << 17};
  const Graph graph = negating_loop(shape, "passed_on");
  EXPECT_ERROR(context_of(graph).run(loop_inputs(shape, 1 << 24)), "beyond any memory");
  EXPECT_ERROR(evaluate(graph, loop_inputs(shape, 1 << 24)), "beyond any memory");
}

INSTANTIATE_ON_EACH_DEVICE(Loops);

TEST(LoopLimits, AConditionThatGoesOnHoldingIsAnError) {
  const Graph body = *negating_loop({2}, "is_early").nodes[0].bodies.at("body");
  constexpr int64_t kLimit = ops::LoopLimits::kMostUncountedIterations;
  EXPECT_NO_THROW(ops::LoopLimits(body, INT32_MAX).admit(kLimit - 1));
  EXPECT_ERROR(ops::LoopLimits(body, INT32_MAX).admit(kLimit), "its condition still holds");
  EXPECT_NO_THROW(ops::LoopLimits(body, 2 * kLimit).admit(kLimit));
}

}  // namespace
}  // namespace ingot::test
