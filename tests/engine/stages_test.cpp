// Models that run as several stages.
#include <future>

#include "backend/cpu/backend.h"
#include "engine/engine_state.h"
#include "ops/evaluate.h"
#include "runtime/execution.h"
#include "support/engines.h"
#include "support/errors.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;

Node node_of(const std::string& op, Names inputs, const std::string& output) {
  return {{op, output, std::move(inputs), {output}}};
}

std::shared_ptr<const Graph> body_of(std::vector<GraphInput> inputs, std::vector<Node> nodes,
                                     Names outputs) {
  return std::make_shared<Graph>(Graph{std::move(inputs), std::move(outputs), std::move(nodes)});
}

/// y = flag ? x * weights : -x
Graph branching_graph() {
  Node choice = node_of("If", {"flag"}, "y");
  choice.bodies["then_branch"] =
      body_of({}, {node_of("MatMul", {"x", "weights"}, "product")}, {"product"});
  choice.bodies["else_branch"] = body_of({}, {node_of("Neg", {"x"}, "negated")}, {"negated"});
  return {{{"x", DataType::float32, {3, 8}}, {"flag", DataType::boolean}},
          {"y"},
          {choice},
          {{"weights", random_tensor({8, 8}, 7)}}};
}

/// Applies `step` to "state" `trips` times, giving "last", and stacks each "next" as "history".
Graph looping_graph(std::vector<Node> step) {
  Node loop{{"Loop", "loop", {"trips", "", "x"}, {"last", "history"}}};
  loop.bodies["body"] =
      body_of({{"i", DataType::int64}, {"go", DataType::boolean}, {"state", {}, {3, 8}}},
              std::move(step), {"go", "next", "next"});
  return {{{"x", DataType::float32, {3, 8}}, {"trips", DataType::int64}},
          {"last", "history"},
          {loop},
          {{"weights", random_tensor({8, 8}, 7, 0.3f)}}};
}

/// Unique has no bound, so what follows it has no shapes before the run.
Graph graph_of_distinct_values() {
  GraphBuilder g;
  const std::string distinct = g.add("Unique", {g.add("Floor", {g.input({6})})});
  return g.finish({g.add("ReduceSum", {g.add("Exp", {distinct})})});
}

/// The last, as a GPU converts the input first.
StepInfo step_named(Context& context, const std::string& layer) {
  const std::vector<StepInfo> steps = context.steps();
  for (auto step = steps.rbegin(); step != steps.rend(); ++step)
    if (step->name.find(layer) != std::string::npos) return *step;
  fail("no step runs '{}'", layer);
}

class Stages : public OnEachDevice {
 protected:
  static void expect_as_reference(Context& context, const Graph& graph, const Tensors& inputs) {
    const Tensors got = context.run(inputs);
    const std::vector<Tensor> expected = evaluate(graph, inputs);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LE(relative_error(got.at(graph.outputs[i]), expected[i]), tolerance());
  }

  Buffer bind(Context& context, const std::string& name, const Tensor& value) {
    const Buffer buffer(options().device, MemoryKind::mapped, value.bytes());
    std::memcpy(buffer.data(), value.data(), value.bytes());
    context.bind(name, buffer.data());
    return buffers_.emplace_back(buffer);
  }

  std::vector<Buffer> buffers_;
};

TEST_P(Stages, BothBranchesAreLoweredAndEitherRuns) {
  const Graph graph = branching_graph();
  Options strict = options();
  strict.allow_fallback = false;
  Context context = Engine::State::build(graph, strict).create_context();
  EXPECT_THAT(step_named(context, "product").kind, testing::HasSubstr("convolution"));
  EXPECT_EQ(step_named(context, "negated").output.shape, (Shape{3, 8}));
  for (const bool flag : {true, false, true})
    expect_as_reference(context, graph,
                        {{"x", random_tensor({3, 8}, flag)}, {"flag", make_scalar(flag)}});
}

TEST_P(Stages, ABranchForOtherShapesIsNoFallback) {
  Graph graph = branching_graph();
  graph.constants["weights"] = random_tensor({5, 8}, 7);
  graph.inputs[0].shape = {3, kFree};
  Options strict = options();
  strict.allow_fallback = false;
  strict.shapes = {{{"x", {3, 8}}}};
  Context context = Engine::State::build(graph, strict).create_context();
  expect_as_reference(context, graph,
                      {{"x", random_tensor({3, 8}, 1)}, {"flag", make_scalar(false)}});
  expect_as_reference(context, graph,
                      {{"x", random_tensor({3, 5}, 1)}, {"flag", make_scalar(true)}});
}

TEST_P(Stages, ALoopCarriesAndStacks) {
  const Graph graph = looping_graph(
      {node_of("MatMul", {"state", "weights"}, "mixed"), node_of("Tanh", {"mixed"}, "next")});
  Context context = Engine::State::build(graph, options()).create_context();
  EXPECT_THAT(step_named(context, "mixed").kind, testing::HasSubstr("convolution"));
  for (const int64_t trips : {5, 0, 1, 3})
    expect_as_reference(context, graph,
                        {{"x", random_tensor({3, 8}, 1)}, {"trips", make_scalar(trips)}});
}

TEST_P(Stages, ALoopWhoseShapesFollowItsCounterStaysOnTheHost) {
  Graph graph = looping_graph(
      {node_of("Reshape", {"i", "one"}, "start"), node_of("Add", {"start", "one"}, "end"),
       node_of("Slice", {"x", "start", "end"}, "row"), node_of("Add", {"state", "row"}, "next")});
  graph.constants["one"] = make_vector<int64_t>({1});
  Context context = Engine::State::build(graph, options()).create_context();
  EXPECT_EQ(step_named(context, "loop").tactic, "reference");
  expect_as_reference(context, graph,
                      {{"x", random_tensor({3, 8}, 1)}, {"trips", make_scalar(int64_t{3})}});
}

TEST_P(Stages, ABranchThatDidNotRunTakesNoTime) {
  Context context = Engine::State::build(branching_graph(), options()).create_context();
  bind(context, "x", random_tensor({3, 8}, 1));
  bind(context, "flag", make_scalar(false));
  bind(context, "y", Tensor(DataType::float32, {3, 8}));
  const std::vector<double> times = context.profile();
  const std::vector<StepInfo> steps = context.steps();
  ASSERT_EQ(times.size(), steps.size());
  EXPECT_EQ(steps.back().name, "negated");
  EXPECT_GT(times.back(), 0);
  EXPECT_EQ(times[1], 0);
}

TEST_P(Stages, ThereIsATimeForEachStepWhicheverIsAskedFirst) {
  const Engine engine = Engine::State::build(graph_of_distinct_values(), options());
  for (const bool lists_first : {true, false}) {
    Context context = engine.create_context();
    bind(context, "x", make_vector<float>({1, 1, 2, 2, 3, 3}));
    bind(context, "ReduceSum", Tensor(DataType::float32, {1}));
    const size_t count = lists_first ? context.steps().size() : context.profile().size();
    bind(context, "x", make_vector<float>({1, 1, 1, 1, 1, 1}));
    EXPECT_EQ(context.profile().size(), count);
    EXPECT_EQ(context.steps().size(), count);
    EXPECT_FALSE(step_named(context, "Exp").falls_back);
    for (const StepInfo& step : context.steps())
      EXPECT_THAT(step.writes, testing::Each(testing::Lt(context.blocks().size())));
  }
}

TEST_P(Stages, TheLayersOfABodyAreTunedIntoThePlan) {
  GraphBuilder g;
  Graph then_body = g.finish({g.conv("image", {32, 32, 3, 3}, {{"pads", Ints{1, 1, 1, 1}}})});
  Node choice = node_of("If", {"flag"}, "y");
  choice.bodies["then_branch"] = std::make_shared<Graph>(then_body);
  choice.bodies["else_branch"] = body_of({}, {}, {"image"});
  const Graph graph{{{"image", DataType::float32, {1, 32, 16, 16}}, {"flag", DataType::boolean}},
                    {"y"},
                    {choice}};
  Options tuning = options();
  tuning.tune = true;
  EXPECT_NE(Engine::State::build(graph, tuning).tuning_records(), "");
}

TEST_P(Stages, AnOutputWhoseSizeTheDataDecidesGoesToMemoryOfItsLargestShape) {
  GraphBuilder g;
  const Graph graph = g.finish({g.add("NonZero", {g.input({kFree, 3})})});
  Context context = Engine::State::build(graph, options()).create_context();
  context.set_shape("x", {2, 3});
  bind(context, "x", make_vector<float>({0, 1, 0, 2, 0, 3, 0, 0, 0}));
  const Buffer found = bind(context, "NonZero", make_vector(Ints(12 + 1, -1)));
  EXPECT_ERROR(context.execute(), "ask max_shape()");
  EXPECT_ERROR(context.result_shape("NonZero"), "has no result yet");

  EXPECT_EQ(context.shape("NonZero"), (Shape{2, kFree}));
  EXPECT_EQ(context.max_shape("NonZero"), (Shape{2, 6}));
  context.execute();
  EXPECT_EQ(context.result_shape("NonZero"), (Shape{2, 3}));
  const int64_t* written = static_cast<int64_t*>(found.data());
  EXPECT_THAT(std::vector(written, written + 6), testing::ElementsAre(0, 1, 1, 1, 0, 2));
  EXPECT_EQ(written[12], -1);

  context.set_shape("x", {3, 3});
  EXPECT_ERROR(context.execute(), "may reach 2x9");
}

TEST_P(Stages, AnOutputWithNoBoundStaysOffBoundMemory) {
  GraphBuilder g;
  const Graph graph = g.finish({g.add("Unique", {g.input({6})})});
  Context context = Engine::State::build(graph, options()).create_context();
  EXPECT_EQ(context.max_shape("Unique"), (Shape{kFree}));
  EXPECT_ERROR(context.execute(), "cannot go to bound memory");
}

TEST_P(Stages, ScatteringNothingNeedsNoFallback) {
  GraphBuilder g;
  const Tensors inputs{{g.input({4, 3}), random_tensor({4, 3}, 1)}};
  const std::string x = inputs.begin()->first;
  const std::string none = g.add("Slice", {x, g.ints({0}), g.ints({0})});
  const std::string places = g.constant(Tensor(DataType::int64, {0, 1}));
  const Graph graph =
      g.finish({g.add("ScatterND", {x, places, none}), g.add("ReduceSum", {none, g.ints({0})})});
  Options strict = options();
  strict.allow_fallback = false;
  Context context = Engine::State::build(graph, strict).create_context();
  for (const StepInfo& step : context.steps()) EXPECT_NE(step.tactic, "reference") << step.name;
  expect_as_reference(context, graph, inputs);
}

TEST_P(Stages, AHeadRunsOnTheRowsThatAMaskKeeps) {
  GraphBuilder g;
  const std::string x = g.input({40, 8}), mask = g.input({40}, DataType::boolean);
  const std::string kept = g.add("Compress", {x, mask}, {{"axis", int64_t{0}}});
  const std::string head = g.add("Sigmoid", {g.add("MatMul", {kept, g.random({8, 4})})});
  const Graph graph = g.finish({head, g.add("Transpose", {head}), g.add("NonZero", {mask})});
  Options strict = options();
  strict.allow_fallback = false;
  Context context = Engine::State::build(graph, strict).create_context();
  for (const int count : {0, 1, 17, 40}) {
    const Tensor flags(DataType::boolean, {40});
    for (int i = 0; i < count; ++i) flags.data<bool>()[i * 7 % 40] = true;
    expect_as_reference(context, graph, {{x, random_tensor({40, 8}, count)}, {mask, flags}});
  }
}

INSTANTIATE_ON_EACH_DEVICE(Stages);

TEST(Executable, AProgramThatExistsRunsWhileAnotherIsBeingMade) {
  GraphBuilder g;
  const Graph graph = g.finish({g.conv(g.input({kFree, 32, 16, 16}), {32, 32, 3, 3})});
  Executable executable(graph, cpu::create_backend(1), {.workspace_limit = 1 << 28});
  executable.prepare({{"x", {1, 32, 16, 16}}}, false, nullptr);

  const Tensors inputs{{"x", random_tensor({1, 32, 16, 16}, 1)}};
  std::future<Tensors> other_run;
  // The tuner reports its progress with the lock held.
  executable.prepare({{"x", {2, 32, 16, 16}}}, true, [&](const Progress&) {
    if (other_run.valid()) return;
    other_run = std::async(std::launch::async,
                           [&] { return Execution(executable, {{1, 32, 16, 16}}).run(inputs); });
    EXPECT_EQ(other_run.wait_for(std::chrono::seconds(30)), std::future_status::ready);
  });
  ASSERT_TRUE(other_run.valid());
  EXPECT_LT(relative_error(other_run.get().at("Conv"), evaluate(graph, inputs)[0]), 1e-5);
}

}  // namespace
}  // namespace ingot::test
