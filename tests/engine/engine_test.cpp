#include "engine/engine_state.h"
#include "ingot/ingot.h"
#include "support/engines.h"
#include "support/errors.h"
#include "support/resources.h"
#include "support/scratch_folder.h"

namespace ingot {
namespace {

using test::GraphBuilder;
using test::Ints;
using test::random_tensor;
using test::relative_error;

/// A small residual classifier with a free batch, from "x" to "Softmax".
Graph classifier() {
  GraphBuilder g;
  const Attributes same{{"pads", Ints{1, 1, 1, 1}}};
  const std::string stem =
      g.add("Relu", {g.conv(g.input({kFree, 3, 20, 20}), {16, 3, 3, 3}, same)});
  const std::string block =
      g.add("Relu", {g.add("Add", {g.conv(stem, {16, 16, 3, 3}, same), stem})});
  const std::string features = g.add("Flatten", {g.add("GlobalAveragePool", {block})});
  return g.finish(
      {g.add("Softmax", {g.add("Gemm", {features, g.random({16, 10}), g.random({10})})})});
}

Tensor images(int64_t batch, unsigned seed = 1) { return random_tensor({batch, 3, 20, 20}, seed); }

Tensor expected(const Tensor& input) { return evaluate(classifier(), {{"x", input}}).front(); }

class Runtime : public test::OnEachDevice {
 protected:
  Engine build() const { return Engine::State::build(classifier(), options()); }
};

INSTANTIATE_ON_EACH_DEVICE(Runtime);

TEST_P(Runtime, DescribesItsBindings) {
  Options wanted = options();
  wanted.batch = 4;
  const Engine engine = Engine::State::build(classifier(), wanted);
  const Binding &input = engine.inputs().at(0), &output = engine.outputs().at(0);
  EXPECT_EQ(std::tie(input.name, input.shape, input.bytes),
            std::tuple("x", Shape{kFree, 3, 20, 20}, size_t{4} * 1200 * 4));
  EXPECT_EQ(std::tie(output.shape, output.default_shape, output.bytes),
            std::tuple(Shape{kFree, 10}, Shape{4, 10}, size_t{160}));
  EXPECT_EQ(output.type, DataType::float32);
}

TEST_P(Runtime, RunsAnyBatchWithoutCompiling) {
  Context context = build().create_context();
  std::string messages;
  const ScopedLogSink sink([&](Severity, std::string_view message) { messages += message; });
  for (const int64_t batch : {1, 7, 2, 300, 1})
    EXPECT_LT(
        relative_error(context.run({{"x", images(batch)}}).at("Softmax"), expected(images(batch))),
        tolerance());
  EXPECT_EQ(messages, "");
}

TEST_P(Runtime, RunsOnEveryKindOfMemoryAndFollowsNewAddresses) {
  const Engine engine = build();
  Context context = engine.create_context();
  const Stream stream(engine.device());
  unsigned seed = 0;
  for (const MemoryKind kind :
       {MemoryKind::device, MemoryKind::pinned, MemoryKind::mapped, MemoryKind::device}) {
    const Tensor input = images(3, ++seed), output(DataType::float32, {3, 10});
    const Buffer in(engine.device(), kind, input.bytes()),
        out(engine.device(), kind, output.bytes());
    context.bind("x", in.data(), input.shape());
    context.bind("Softmax", out.data());
    ASSERT_EQ(context.bytes("Softmax"), output.bytes());
    stream.copy(in.data(), input.data(), input.bytes());
    if (seed % 2 == 0) {
      stream.synchronize();
      context.execute();
    } else {
      context.enqueue(stream.handle());
    }
    stream.copy(output.data(), out.data(), output.bytes());
    stream.synchronize();
    EXPECT_LT(relative_error(output, expected(input)), tolerance());
    EXPECT_EQ(context.profile().size(), context.steps().size());
  }
}

TEST_P(Runtime, MemoryStaysBoundedOverManyShapes) {
  GraphBuilder g;
  const std::string features =
      g.add("Relu", {g.add("MatMul", {g.input({1, kFree, 64}), g.random({64, 512}, 0.1f)})});
  const Graph graph = g.finish({g.add("MatMul", {features, g.random({512, 8}, 0.1f)})});
  Context context = Engine::State::build(graph, options()).create_context();
  auto run_lengths = [&](int64_t longest, int64_t shortest) {
    for (int64_t length = longest; length >= shortest; --length) {
      const Tensors inputs{{"x", random_tensor({1, length, 64}, 1)}};
      const Tensor output = context.run(inputs).begin()->second;
      if (length % 250 != 0) continue;
      EXPECT_LT(relative_error(output, evaluate(graph, inputs)[0]), tolerance());
    }
    return test::heap_bytes();
  };
  // Each new shape compiles on a GPU and is slow under a sanitizer, so those get fewer.
  const int64_t before = run_lengths(1040, 1001),
                after = run_lengths(1000, is_gpu() || test::is_sanitized() ? 960 : 1);
  EXPECT_LT(after - before, 4 << 20);
}

TEST_P(Runtime, UsesTheCallersArena) {
  const Engine engine = build();
  Context context = engine.create_context();
  const Buffer arena(engine.device(), MemoryKind::device, context.arena_bytes());
  context.set_arena(arena.data(), arena.bytes());
  EXPECT_LT(relative_error(context.run({{"x", images(1)}}).at("Softmax"), expected(images(1))),
            tolerance());
  EXPECT_ERROR(context.run({{"x", images(9)}}), "these shapes need");
}

TEST_P(Runtime, APlanLoadsWithoutTuningAndRunsOnTheCpuToo) {
  const test::ScratchFolder folder;
  Options building = options();
  building.metadata = {{"labels", "cat"}};
  building.tune = true;
  const Engine built = Engine::State::build(classifier(), building);
  built.save(folder / "plan");

  Options loading = options();
  loading.tune = true;
  loading.progress = [](const Progress& progress) { ADD_FAILURE() << "it is " << progress.stage; };
  const Engine loaded = Engine::open(folder / "plan", loading);
  EXPECT_EQ(loaded.metadata().at("labels"), "cat");
  const Tensors inputs{{"x", images(1)}};
  EXPECT_EQ(relative_error(loaded.create_context().run(inputs).at("Softmax"),
                           built.create_context().run(inputs).at("Softmax")),
            0);

  const Engine on_cpu =
      Engine::open(folder / "plan", {.device = {Device::Kind::cpu}, .use_cache = false});
  EXPECT_LT(relative_error(on_cpu.create_context().run(inputs).at("Softmax"), expected(images(1))),
            1e-5);
}

TEST_P(Runtime, TheSecondOpenBuildsNothingUntilTheContentOrOptionsChange) {
  const test::ScratchFolder folder;
  // The folder's name makes the model new to the cache.
  auto write_model = [&](const std::string& file, int outputs) {
    write_file(
        folder / file,
        fmt::format("input: 'data' input_shape {{ dim: [1, 8, 9, 9] }} layer {{ name: 'c' type: "
                    "'Convolution' bottom: 'data' top: '{}' "
                    "convolution_param {{ num_output: {} kernel_size: 3 }} }}",
                    folder.path().filename().string(), outputs));
    return folder / file;
  };
  Options wanted = options();
  wanted.use_cache = wanted.random_weights = wanted.tune = true;
  EXPECT_FALSE(Engine::open(write_model("a", 8), wanted).from_cache());

  Options again = wanted;
  again.progress = [](const Progress& progress) { ADD_FAILURE() << "it is " << progress.stage; };
  EXPECT_TRUE(Engine::open(write_model("moved", 8), again).from_cache());
  EXPECT_FALSE(Engine::open(write_model("a", 9), wanted).from_cache());
  wanted.batch = 2;
  EXPECT_FALSE(Engine::open(write_model("a", 8), wanted).from_cache());
}

TEST_P(Runtime, AnyTensorCanBeAnOutput) {
  Options wanted = options();
  wanted.outputs = {"Conv", "Softmax", "x"};
  Graph graph = classifier();
  const Tensors outputs =
      Engine::State::build(graph, wanted).create_context().run({{"x", images(2)}});
  graph.outputs = wanted.outputs;
  const std::vector<Tensor> references = evaluate(graph, {{"x", images(2)}});
  for (size_t i = 0; i < references.size(); ++i)
    EXPECT_LT(relative_error(outputs.at(graph.outputs[i]), references[i]), tolerance());
  wanted.outputs = {"prob"};
  EXPECT_ERROR(Engine::State::build(graph, wanted), "there is no tensor 'prob'");
}

TEST_P(Runtime, RefusesWrongCalls) {
  Context context = build().create_context();
  EXPECT_ERROR(context.run({}), "input 'x' is missing");
  EXPECT_ERROR(context.run({{"data", images(1)}}), "there is no input 'data'; the inputs are 'x'");
  EXPECT_ERROR(context.run({{"x", images(1).cast(DataType::float16)}}),
               "is float16, but the model takes float32");
  EXPECT_ERROR(context.set_shape("x", {1, 3, 20, 21}), "1x3x20x21, but the model takes ?x3x20x20");
  EXPECT_ERROR(context.execute(), "input 'x' is not bound");
  EXPECT_ERROR(context.bind("x", images(1).data<char>() + 2), "not a multiple of");
}

TEST_P(Runtime, ShapesMayDependOnInputsAndOnData) {
  GraphBuilder g;
  const std::string x = g.input({kFree, 6}), shape = g.input({2}, DataType::int64);
  const std::string positive = g.add("NonZero", {g.add("Relu", {g.add("Reshape", {x, shape})})});
  const Graph graph = g.finish(
      {g.add("Mul", {g.add("Cast", {positive}, {{"to", int64_t{1}}}), g.scalar(2)}), positive});
  const Engine engine = Engine::State::build(graph, options());
  EXPECT_EQ(engine.outputs()[1].type, DataType::int64);
  EXPECT_EQ(engine.outputs()[1].shape, (Shape{2, kFree}));
  Context context = engine.create_context();
  for (const int64_t rows : {2, 5, 2}) {
    const Tensors inputs{{x, random_tensor({rows, 6}, rows)},
                         {shape, make_vector<int64_t>({3, -1})}};
    EXPECT_EQ(relative_error(context.run(inputs).at("Mul"), evaluate(graph, inputs)[0]), 0);
  }
  EXPECT_ERROR(context.execute(), "depend on the data");
}

TEST_P(Runtime, AModelWithStagesWritesFixedOutputsToBoundMemory) {
  GraphBuilder g;
  const std::string x = g.input({kFree, 3}), positive = g.add("Relu", {x});
  const std::string found = g.add("Size", {g.add("NonZero", {positive})});
  const Engine engine = Engine::State::build(g.finish({positive, found}), options());
  const Buffer in(engine.device(), MemoryKind::mapped, 24),
      out(engine.device(), MemoryKind::mapped, 24), count(engine.device(), MemoryKind::mapped, 8);
  std::ranges::copy(std::array<float, 6>{1, -2, 3, -4, -5, 6}, static_cast<float*>(in.data()));
  Context context = engine.create_context();
  context.bind(x, in.data(), {2, 3});
  context.bind(positive, out.data());
  EXPECT_EQ(context.shape(positive), (Shape{2, 3}));
  EXPECT_ERROR(context.execute(), "output 'Size' is not bound");
  context.bind(found, count.data());
  context.execute();
  const float* written = static_cast<float*>(out.data());
  EXPECT_THAT(std::vector(written, written + 6), testing::ElementsAre(1, 0, 3, 0, 0, 6));
  EXPECT_EQ(*static_cast<int64_t*>(count.data()), 2 * 3);
  EXPECT_EQ(context.profile().size(), context.steps().size());
}

TEST_P(Runtime, AnIndexOutOfRangeIsAnErrorOnceAndNamesItsLayer) {
  GraphBuilder g;
  const std::string ids = g.input({3}, DataType::int64), places = g.input({3, 2}, DataType::int32);
  const std::string rows = g.add("Gather", {g.random({5, 8}), ids});
  const Graph graph = g.finish({g.add("GatherElements", {rows, places}, {{"axis", int64_t{1}}})});
  const Engine engine = Engine::State::build(graph, options());
  const auto inputs = [&](int64_t id, int32_t place) {
    return Tensors{{ids, make_vector<int64_t>({0, id, 1})},
                   {places, make_tensor<int32_t>({3, 2}, {0, 1, 2, 3, 4, place})}};
  };
  Context context = engine.create_context();
  EXPECT_ERROR(context.run(inputs(5, 8)), "Gather 'Gather': index 5 is outside an axis of size 5");
  EXPECT_ERROR(context.run(inputs(int64_t{1} << 32, 0)), "index 4294967296 is outside");
  EXPECT_ERROR(context.run(inputs(4, -9)),
               "GatherElements 'GatherElements': index -9 is outside an axis of size 8");
  EXPECT_LT(relative_error(context.run(inputs(-5, -8)).begin()->second,
                           evaluate(graph, inputs(-5, -8))[0]),
            tolerance());

  std::vector<Buffer> buffers;
  for (const std::string& name : {ids, places, graph.outputs[0]}) {
    context.bind(name, buffers.emplace_back(engine.device(), MemoryKind::mapped, 24).data());
    std::fill_n(static_cast<char*>(buffers.back().data()), 24, 0);
  }
  int64_t& id = *static_cast<int64_t*>(buffers[0].data());
  const Stream stream(engine.device());
  id = -6;
  EXPECT_ERROR(context.execute(), "index -6 is outside");
  EXPECT_ERROR((context.enqueue(stream.handle()), context.synchronize(stream.handle())),
               "index -6 is outside");
  EXPECT_ERROR(
      (context.enqueue(stream.handle()), stream.synchronize(), context.enqueue(stream.handle())),
      "index -6");
  id = 4;
  EXPECT_NO_THROW(context.execute());
}

TEST_P(Runtime, AStepWithoutAKernelFallsBackUnlessForbidden) {
  GraphBuilder g;
  const Graph graph =
      g.finish({g.add("Relu", {g.add("Det", {g.add("Neg", {g.input({8, 2, 2})})})})});
  const Tensors inputs{{"x", random_tensor({8, 2, 2}, 1)}};
  Context context = Engine::State::build(graph, options()).create_context();
  EXPECT_LT(relative_error(context.run(inputs).at("Relu"), evaluate(graph, inputs)[0]),
            tolerance());
  EXPECT_EQ(context.steps().at(1).falls_back, is_gpu());
  Options strict = options();
  strict.allow_fallback = false;
  if (!is_gpu()) return;
  EXPECT_ERROR(Engine::State::build(graph, strict), "Det 'Det'");
}

TEST_P(Runtime, LargeValuesDoNotOverflowFloat16) {
  GraphBuilder g;
  const std::string features = g.conv(g.input({1, 8, 40, 40}), {8, 8, 1, 1}),
                    scaled = g.add("Mul", {features, g.scalar(300)});
  const std::string energy =
      g.add("Sqrt", {g.add("ReduceSum", {g.add("Pow", {scaled, g.scalar(2)})})});
  const std::string huge = g.add("Conv", {features, g.random({4, 8, 1, 1}, 1e6f)});
  const Graph graph = g.finish({energy, g.add("Softmax", {g.add("Mul", {huge, g.scalar(1e-7f)})})});
  const Tensors inputs{{"x", random_tensor({1, 8, 40, 40}, 1)}},
      outputs = Engine::State::build(graph, options()).create_context().run(inputs);
  const std::vector<Tensor> references = evaluate(graph, inputs);
  for (size_t i = 0; i < references.size(); ++i)
    EXPECT_LT(relative_error(outputs.at(graph.outputs[i]), references[i]), tolerance());
}

TEST(Devices, AreParsedAndRefusedByName) {
  EXPECT_EQ(to_string(Device::parse("cuda:3")), "cuda:3");
  EXPECT_ERROR(Device::parse("cuda:x"), "unknown device 'cuda:x'");
  EXPECT_THROW(Engine::State::build(classifier(), {.device = {Device::Kind::cuda, 99}}), Error);
}

}  // namespace
}  // namespace ingot
