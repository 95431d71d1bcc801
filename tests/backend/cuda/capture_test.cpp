// Ingot among the captures of a program's own CUDA graphs.
#include <future>
#include <list>

#include "backend/cuda/small_model.h"
#include "support/errors.h"

namespace ingot::test {
namespace {

class DriverCapture : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    use_primary_context();
    stream_.emplace(on_gpu().device);
  }

  static Context new_context(const Graph& graph = small_graph()) {
    return Engine::State::build(graph, on_gpu()).create_context();
  }
  CallerGraph capture(Context& context) {
    return {*stream_, [&] { context.enqueue(stream_->handle()); }};
  }

  /// The capture must go on whole after the refusal.
  void expect_refused(const Graph& graph, const std::string& cause) {
    Context refused = new_context(graph);
    const Buffer memory(on_gpu().device, MemoryKind::mapped, 4096);
    for (const GraphInput& input : graph.inputs) refused.bind(input.name, memory.data());
    refused.bind(graph.outputs[0], static_cast<char*>(memory.data()) + 2048);
    Context context = new_context();
    BoundRun bound(context, {1, 3, 12, 12});
    const CallerGraph captured(*stream_, [&] {
      EXPECT_ERROR(refused.enqueue(stream_->handle()),
                   "cannot be captured, as it waits for the GPU: " + cause);
      context.enqueue(stream_->handle());
      EXPECT_ERROR(context.synchronize(stream_->handle()), "while it is being captured");
    });
    bound.expect_right_after([&] { captured.replay(); });
  }

  std::optional<Stream> stream_;
};

TEST_F(DriverCapture, EvenTheFirstRunCanBeCaptured) {
  Context context = new_context();
  BoundRun bound(context, {1, 3, 12, 12});
  const CallerGraph captured = capture(context);
  bound.expect_right_after([&] { captured.replay(); });
  bound.expect_right_after([&] { captured.replay(); });
}

TEST_F(DriverCapture, GraphsOutliveTheGrowthOfTheArena) {
  Context context = new_context();
  std::list<BoundRun> runs;
  std::list<CallerGraph> graphs;
  for (const int64_t batch : {1, 2, 600}) {
    runs.emplace_back(context, Shape{batch, 3, 12, 12});
    context.execute();
    graphs.emplace_back(*stream_, [&] { context.enqueue(stream_->handle()); });
  }
  auto graph = graphs.begin();
  for (BoundRun& run : runs) run.expect_right_after([&] { graph++->replay(); });
}

TEST_F(DriverCapture, AGraphOutlivesAnyNumberOfOtherShapes) {
  Context context = new_context();
  BoundRun bound(context, {1, 3, 12, 40});
  const CallerGraph captured = capture(context);
  for (int64_t batch = 2; batch < 30; ++batch)
    context.run({{"x", random_tensor({batch, 3, 12, 12}, 0)}});
  bound.expect_right_after([&] { captured.replay(); });
}

TEST_F(DriverCapture, TheArenaMayGrowDuringACapture) {
  Context context = new_context();
  context.run({{"x", random_tensor({1, 3, 12, 12}, 0)}});
  BoundRun bound(context, {600, 3, 12, 12});
  const CallerGraph captured = capture(context);
  bound.expect_right_after([&] { captured.replay(); });
}

TEST_F(DriverCapture, AnotherThreadMayTuneRunAndDropAnEngine) {
  Context context = new_context();
  BoundRun bound(context, {1, 3, 12, 12});
  auto use_another_engine = [] {
    expect_right(Engine::State::build(small_graph(), on_gpu(true)), small_graph());
  };
  const CallerGraph captured(*stream_, [&] {
    context.enqueue(stream_->handle());
    EXPECT_NO_THROW(std::async(std::launch::async, use_another_engine).get());
  });
  bound.expect_right_after([&] { captured.replay(); });
}

TEST_F(DriverCapture, AnEngineThatIsDroppedFinishesItsQueuedRuns) {
  std::optional<Context> context = new_context();
  BoundRun bound(*context, {600, 3, 12, 12});
  bound.expect_right_after([&] {
    for (int i = 0; i < 20; ++i) context->enqueue(stream_->handle());
    context.reset();
  });
}

TEST_F(DriverCapture, AHostStepIsRefusedByName) {
  GraphBuilder g;
  expect_refused(g.finish({g.add("Det", {g.input({3, 3})})}), "Det 'Det' runs on the host");
}

TEST_F(DriverCapture, AShapeThatTheDataDecidesIsRefused) {
  GraphBuilder g;
  const std::string distinct = g.add("Unique", {g.input({6})});
  expect_refused(g.finish({g.add("ReduceSum", {distinct})}), "the data decides a shape");
}

TEST_F(DriverCapture, AnOutputThatHasABoundCanBeCaptured) {
  GraphBuilder g;
  const Graph graph = g.finish({g.add("NonZero", {g.input({2, 3})})});
  Context context = new_context(graph);
  EXPECT_EQ(context.max_shape("NonZero"), (Shape{2, 6}));
  for (const StepInfo& step : context.steps()) EXPECT_FALSE(step.falls_back) << step.name;
  const Buffer input(on_gpu().device, MemoryKind::mapped, 6 * sizeof(float));
  const Buffer output(on_gpu().device, MemoryKind::mapped, 12 * sizeof(int64_t));
  context.bind("x", input.data());
  context.bind("NonZero", output.data());
  const CallerGraph captured = capture(context);

  const Tensor x = make_tensor<float>({2, 3}, {0, 1, 0, 2, 0, 3});
  std::memcpy(input.data(), x.data(), x.bytes());
  captured.replay();
  if (is_stand_in_driver()) return;  // it runs no kernels, so it counts nothing
  const Tensor found(DataType::int64, context.result_shape("NonZero"), output.data());
  EXPECT_EQ(relative_error(found, evaluate(graph, {{"x", x}})[0]), 0);
}

TEST_F(DriverCapture, AnInputThatDecidesAShapeIsRefusedByName) {
  GraphBuilder g;
  const std::string sizes = g.input({2}, DataType::int64);
  expect_refused(g.finish({g.add("Reshape", {g.input({6}), sizes})}),
                 "the values of input 'x' decide a shape");
}

}  // namespace
}  // namespace ingot::test
