#include <cmath>
#include <numeric>

#include "engine/engine_state.h"
#include "ingot/log.h"
#include "ops/arrays.h"
#include "passes/simplify.h"
#include "quantize/calibration.h"
#include "support/engines.h"
#include "support/errors.h"

namespace ingot {
namespace {

using test::GraphBuilder;
using test::Ints;
using test::random_tensor;
using test::relative_error;
using testing::ElementsAre;
using testing::IsEmpty;

/// A stem, a pooling, a residual block with a shortcut, two branches that are concatenated, and a
/// dense layer.
Graph classifier() {
  GraphBuilder g;
  const Attributes same{{"pads", Ints{1, 1, 1, 1}}};
  const auto relu = [&](const std::string& x) { return g.add("Relu", {x}); };
  const std::string stem = relu(g.conv(g.input({kFree, 3, 16, 16}), {32, 3, 1, 1}));
  const std::string x =
      g.add("MaxPool", {stem}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  const std::string branch = g.conv(g.conv(x, {32, 32, 3, 3}, same), {32, 32, 3, 3}, same);
  const std::string block = relu(g.add("Add", {branch, g.conv(x, {32, 32, 1, 1})}));
  const std::string left = relu(g.conv(block, {16, 32, 1, 1})),
                    right = relu(g.conv(block, {16, 32, 3, 3}, same));
  const std::string mixed =
      g.conv(g.add("Concat", {left, right}, {{"axis", int64_t{1}}}), {16, 32, 1, 1});
  return g.finish({g.add("Gemm", {g.add("Flatten", {mixed}), g.random({1024, 10}, 0.03f)})});
}

/// The second layer's input has one channel 1000 times the others, which its weights then all but
/// ignore.
Graph with_an_outlier() {
  GraphBuilder g;
  std::vector<float> gains(16, 1);
  gains[0] = 1000;
  const Tensor gain = make_tensor({16, 1, 1}, gains);
  const std::string first =
      g.add("Conv", {g.input({kFree, 16, 4, 4}), g.random({16, 16, 1, 1}, 0.25f)});
  const std::string uneven = g.add("Mul", {g.add("Relu", {first}), g.constant(gain)});
  const Tensor weights = ops::compute("Div", {random_tensor({16, 16, 1, 1}, 7, 0.25f), gain});
  return g.finish(
      {g.conv(g.add("Relu", {g.add("Conv", {uneven, g.constant(weights)})}), {16, 16, 1, 1})});
}

auto in_batches(const Tensor& samples, int64_t size) {
  return [=](size_t batch, const std::map<std::string, TensorType>&) -> Tensors {
    const int64_t first = static_cast<int64_t>(batch) * size, left = samples.shape()[0] - first;
    if (left <= 0) return {};
    return {{"x", ops::sliced(samples, 0, first, std::min(size, left))}};
  };
}

class Int8 : public test::OnEachDevice {
 protected:
  static Engine build(const Graph& graph, const Int8Options& int8) {
    Options wanted = options();
    wanted.precision = Precision::int8;
    wanted.int8 = int8;
    return Engine::State::build(graph, wanted);
  }
  static Tensor run(const Engine& engine, const Tensor& x) {
    return engine.create_context().run({{"x", x}}).begin()->second;
  }

  const Tensor images_ = random_tensor({12, 3, 16, 16}, 1),
               unseen_ = random_tensor({4, 3, 16, 16}, 2);
  const Int8Options calibrated_{.calibration = in_batches(images_, 4)};
};

INSTANTIATE_ON_EACH_DEVICE(Int8);

TEST_P(Int8, StaysCloseToFloat32WithEachMethod) {
  using enum Int8Options::Method;
  for (const auto method : {min_max, percentile, entropy}) {
    const Engine engine =
        build(classifier(), {.calibration = calibrated_.calibration, .method = method});
    EXPECT_EQ(engine.precision(), Precision::int8);
    EXPECT_THAT(engine.quantization().float_layers, ElementsAre("Conv"));
    EXPECT_EQ(engine.quantization().samples, 12);
    // Eight roundings in a row, each of about 1% of a typical value.
    EXPECT_LT(relative_error(run(engine, unseen_), evaluate(classifier(), {{"x", unseen_}})[0]),
              0.05);
  }
}

TEST_P(Int8, Float8IsGuardedAndRunsWhereTheDeviceHasIt) {
  Options wanted = options();
  wanted.precision = Precision::fp8;
  EXPECT_ERROR(Engine::State::build(classifier(), wanted), "fp8 needs ranges");
  wanted.int8 = calibrated_;
  wanted.int8.error_budget = 0.06;
  const Engine engine = Engine::State::build(classifier(), wanted);
  const Quantization& chosen = engine.quantization();
  EXPECT_THAT(chosen.guarded_layers, testing::Not(IsEmpty()));
  EXPECT_THAT(chosen.error, testing::AllOf(testing::Gt(0.02), testing::Le(0.06)));
  const double error =
      relative_error(run(engine, unseen_), evaluate(classifier(), {{"x", unseen_}})[0]);
  const bool is_float8 = engine.precision() == Precision::fp8;
  EXPECT_EQ(error > 0.02, is_float8);
  EXPECT_LT(error, 0.08);

  const std::string plan = engine.serialize();
  Options reopening = options();
  reopening.precision = Precision::automatic;
  EXPECT_EQ(Engine::deserialize(plan.data(), plan.size(), reopening).precision(),
            engine.precision());
  reopening.precision = Precision::int8;
  EXPECT_ERROR(Engine::deserialize(plan.data(), plan.size(), reopening), "int8 needs ranges");
}

TEST_P(Int8, KeepsActivationsInBytesBetweenLayers) {
  const std::vector<StepInfo> steps = build(classifier(), calibrated_).create_context().steps();
  EXPECT_EQ(std::ranges::count_if(
                steps, [](const StepInfo& step) { return step.kind.starts_with("int8 "); }),
            7);
  for (const StepInfo& step : std::span(steps).first(steps.size() - 1))
    if ((step.kind.starts_with("int8 ") && !step.name.starts_with("Gemm")) ||
        step.name.find("MaxPool") != std::string::npos) {
      EXPECT_EQ(size_of(step.output.type), 1) << step.name;
    }
}

TEST_P(Int8, LayersThatAreSetToFloat32HoldWhatFloat16CannotEvenThroughAPlan) {
  GraphBuilder g;
  const std::string large =
      g.add("Relu", {g.add("Conv", {g.input({2, 16, 4, 4}), g.random({16, 16, 1, 1}, 1e4f)})});
  const Graph graph = g.finish({g.add("Conv", {large, g.random({16, 16, 1, 1}, 1e-3f)})});
  const Tensor x = random_tensor({2, 16, 4, 4}, 3, 100);
  for (const Precision precision : {Precision::fp16, Precision::int8}) {
    Options wanted = options();
    wanted.precision = precision;
    wanted.int8.stand_in_ranges = precision == Precision::int8;
    EXPECT_EQ(relative_error(run(Engine::State::build(graph, wanted), x),
                             evaluate(graph, {{"x", x}})[0]) < 1e-5,
              precision == Precision::fp16 && !is_gpu());
    wanted.float32_layers = {"Conv", "Conv#2"};
    const std::string plan = Engine::State::build(graph, wanted).serialize();
    const Engine loaded = Engine::deserialize(plan.data(), plan.size(), options());
    EXPECT_LT(relative_error(run(loaded, x), evaluate(graph, {{"x", x}})[0]), 1e-5);
    wanted.float32_layers = {"Cnov"};
    EXPECT_ERROR(Engine::State::build(graph, wanted), "there is no layer 'Cnov'");
  }
}

TEST_P(Int8, DependsOnNeitherBatchSizeNorOrder) {
  Ints backwards(12);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  const Engine one = build(classifier(), calibrated_);
  const Engine other =
      build(classifier(), {.calibration = in_batches(ops::taken(images_, 0, backwards), 5)});
  EXPECT_EQ(one.quantization().table.ranges, other.quantization().table.ranges);
  EXPECT_EQ(one.quantization().error, other.quantization().error);
}

TEST_P(Int8, ComesBackFromAPlanOrATable) {
  const Engine engine = build(classifier(), calibrated_);
  const Tensor expected = run(engine, unseen_);
  const std::string plan = engine.serialize();
  const Engine loaded = Engine::deserialize(plan.data(), plan.size(), options());
  EXPECT_EQ(relative_error(run(loaded, unseen_), expected), 0);
  EXPECT_EQ(loaded.quantization().error, engine.quantization().error);
  const CalibrationTable table = CalibrationTable::parse(loaded.quantization().table.text());
  EXPECT_EQ(relative_error(run(build(classifier(), {.table = table}), unseen_), expected), 0);
  EXPECT_ERROR(build(with_an_outlier(), {.table = table}), "is for another model");

  Options exact = options();
  exact.precision = Precision::fp32;
  EXPECT_LT(relative_error(run(Engine::deserialize(plan.data(), plan.size(), exact), unseen_),
                           evaluate(classifier(), {{"x", unseen_}})[0]),
            1e-5);
}

TEST_P(Int8, GuardKeepsTheHarmfulLayerInFloatingPoint) {
  Int8Options int8{.calibration = in_batches(random_tensor({8, 16, 4, 4}, 3), 8)};
  const Quantization guarded = build(with_an_outlier(), int8).quantization();
  EXPECT_THAT(guarded.guarded_layers, ElementsAre("Conv#2"));
  EXPECT_LT(guarded.error, 0.05);

  int8.int8_layers = {"Conv#2"};
  EXPECT_GT(build(with_an_outlier(), int8).quantization().error, 0.3);
  int8.int8_layers = {};
  int8.float_layers = {"Conv#2"};
  EXPECT_THAT(build(with_an_outlier(), int8).quantization().guarded_layers, IsEmpty());
}

TEST_P(Int8, GuardSeesScoresBesideBoxesAndBehindASelection) {
  const Int8Options int8{.calibration = in_batches(random_tensor({8, 16, 4, 4}, 3), 8)};
  Graph graph = with_an_outlier();
  graph.constants["pixels"] = make_scalar(640.0f);
  graph.constants["k"] = make_vector<int64_t>({3});
  graph.nodes.push_back({{"Sigmoid", "", {graph.outputs[0]}, {"scores"}}});
  graph.nodes.push_back({{"Mul", "", {graph.nodes[0].outputs[0], "pixels"}, {"boxes"}}});
  graph.nodes.push_back({{"Concat", "", {"boxes", "scores"}, {"both"}, {{"axis", int64_t{1}}}}});
  graph.nodes.push_back({{"TopK", "", {"both", "k"}, {"best", "positions"}}});
  for (const char* output : {"both", "positions"}) {
    graph.outputs = {output};
    const Quantization chosen = build(graph, int8).quantization();
    EXPECT_THAT(chosen.guarded_layers, ElementsAre("Conv#2")) << output;
    EXPECT_EQ(chosen.agreement, 1 - chosen.error) << output;
  }
}

TEST_P(Int8, OnlyAClassifiersAgreementIsLogged) {
  std::string messages;
  const ScopedLogSink sink([&](Severity, std::string_view message) { messages += message; });
  build(with_an_outlier(), {.calibration = in_batches(random_tensor({2, 16, 4, 4}, 3), 2)});
  EXPECT_THAT(messages, testing::HasSubstr("the error against float32"));
  EXPECT_THAT(messages, testing::Not(testing::HasSubstr("agreement")));
  build(classifier(), calibrated_);
  EXPECT_THAT(messages, testing::HasSubstr("top-1 agreement"));
}

TEST_P(Int8, GuardGoesByAJudgeIfThatHasResults) {
  Int8Options int8{.calibration = in_batches(random_tensor({8, 16, 4, 4}, 3), 8)};
  int8.judge = [](const Tensors&, const Tensors&, const Tensors&) { return 0.0625; };
  const Quantization judged = build(with_an_outlier(), int8).quantization();
  EXPECT_THAT(judged.guarded_layers, IsEmpty());
  EXPECT_EQ(judged.error, 0.0625);
  int8.judge = [](const Tensors&, const Tensors&, const Tensors&) { return std::nullopt; };
  EXPECT_THAT(build(with_an_outlier(), int8).quantization().guarded_layers, ElementsAre("Conv#2"));
}

TEST_P(Int8, AJudgedTaskAimsAtHalfItsBudgetWhereThatIsCheap) {
  Int8Options int8{.calibration = in_batches(random_tensor({8, 16, 4, 4}, 3), 8)};
  const auto guarded = [&](const Graph& graph) {
    int8.judge = [&](const Tensors&, const Tensors& got, const Tensors& expected) {
      const std::string& output = graph.outputs[0];
      return relative_error(got.at(output), expected.at(output)) > 0.2 ? 0.08 : 0.01;
    };
    return build(graph, int8).quantization().guarded_layers;
  };
  Graph graph = with_an_outlier();
  EXPECT_THAT(guarded(graph), IsEmpty());  // the layer is a third of the work

  graph.constants["wide"] = random_tensor({256, 16, 1, 1}, 5, 0.25f);
  graph.nodes.push_back({{"Conv", "last", {graph.outputs[0], "wide"}, {"widened"}}});
  graph.outputs = {"widened"};
  EXPECT_THAT(guarded(graph), ElementsAre("Conv#2"));
}

TEST_P(Int8, AShortcutBesideAProductIsNotRounded) {
  GraphBuilder g;
  const std::string x = g.input({kFree, 64});
  const std::string update = g.add("MatMul", {x, g.random({64, 64}, 1e-3f)});
  const Graph graph = g.finish({g.add("Add", {x, update})});
  // On this grid, all of the input rounds to 0.
  const Engine engine = build(graph, {.ranges = {{"x", 10'000}}});
  const Tensor small = random_tensor({4, 64}, 3);
  EXPECT_THAT(engine.quantization().float_layers, IsEmpty());
  EXPECT_LT(relative_error(run(engine, small), small), 1e-3);
}

TEST(Spool, GivesBackWhatIsInMemoryAndWhatIsInItsFile) {
  quantize::Spool spool(/*memory_bytes=*/16);
  const std::vector<Ints> values = {{1}, {2, 3, 4}, {5}, {6, 7}};
  for (Ints each : values) {
    const Tensor tensor(DataType::int64, {std::ssize(each)}, each.data());
    spool.push_back({{"x", tensor}, {"empty", Tensor(DataType::int8, {0})}});
    each[0] = 0;
  }
  spool.reorder({3, 2, 1, 0});
  for (size_t i = 0; i < values.size(); ++i)
    EXPECT_EQ(to_vector<int64_t>(spool[i].at("x")), values[3 - i]);
}

TEST_P(Int8, AModelInFloat16IsQuantisedAndKeepsItsTypes) {
  Graph graph = classifier();
  const Tensor expected = run(Engine::State::build(graph, options()), unseen_);
  graph.inputs[0].type = DataType::float16;
  for (auto& [name, tensor] : graph.constants) tensor = tensor.cast(DataType::float16);
  const Engine engine =
      build(graph, {.calibration = in_batches(images_.cast(DataType::float16), 4)});
  EXPECT_EQ(engine.quantization().float_layers,
            build(classifier(), calibrated_).quantization().float_layers);
  EXPECT_GT(engine.quantization().error, 0);
  const Tensor got = run(engine, unseen_.cast(DataType::float16));
  EXPECT_EQ(got.type(), DataType::float16);
  EXPECT_LT(relative_error(got.cast(DataType::float32), expected), 0.05);
}

TEST_P(Int8, CompareFindsWhereTheErrorBegins) {
  const Tensor x = random_tensor({8, 16, 4, 4}, 3);
  const Engine engine =
      build(with_an_outlier(), {.calibration = in_batches(x, 8), .error_budget = INFINITY});
  const std::vector<LayerError> errors = engine.compare({{"x", x}});
  const auto first =
      std::ranges::find_if(errors, [](const LayerError& layer) { return layer.error > 0.1; });
  ASSERT_NE(first, errors.end());
  EXPECT_EQ(first->layer, "Conv#2");
}

TEST_P(Int8, CompareFindsWhatIsNotFinite) {
  GraphBuilder g;
  const Graph graph = g.finish({g.add("Neg", {g.add("Sqrt", {g.add("Neg", {g.input({1})})})})});
  const auto errors =
      Engine::State::build(graph, options()).compare({{"x", make_vector<float>({1})}});
  EXPECT_EQ(std::ranges::find(errors, false, &LayerError::is_finite) - errors.begin(), 1);
}

TEST_P(Int8, NeedsRangesThatFit) {
  EXPECT_ERROR(build(classifier(), {}), "int8 needs ranges");
  EXPECT_ERROR(build(classifier(), {.table = {"", {{"other", 1}}}}),
               "the table is of another model");
  EXPECT_ERROR(build(classifier(), {.calibration = in_batches(ops::sliced(images_, 0, 0, 0), 1)}),
               "data is empty");
  EXPECT_ERROR(
      build(classifier(), {.calibration = in_batches(random_tensor({1, 3, 8, 8}, 1), 1)}),
      "calibration batch 0: input 'x' is float32 1x3x8x8, but the model takes float32 ?x3x16x16");
  EXPECT_ERROR(build(classifier(), {.calibration = in_batches(ops::compute("Log", {images_}), 4)}),
               "is not finite");
  EXPECT_ERROR(build(classifier(), {.ranges = {{"Rleu", 1}}}), "no such tensor");
  EXPECT_ERROR(build(classifier(), {.stand_in_ranges = true, .float_layers = {"Cnov"}}),
               "there is no layer 'Cnov'");
  EXPECT_TRUE(build(classifier(), {.stand_in_ranges = true}).quantization().has_stand_in_ranges);
}

TEST(CalibrationTables, ReadAndWriteTensorRtsCache) {
  const CalibrationTable table =
      CalibrationTable::parse("TRT-7000-EntropyCalibration2\r\nfc:0: 3f000000\r\n\r\n");
  EXPECT_EQ(table.ranges, (Ranges{{"fc:0", 63.5}}));
  EXPECT_THAT(table.text(CalibrationTable::Format::tensorrt),
              testing::EndsWith("\nfc:0: 3f000000\n"));
  EXPECT_ERROR(CalibrationTable::parse("TRT-7000-EntropyCalibration2\ndata: 3f00"), "line 2");
  EXPECT_ERROR(CalibrationTable::parse("<html>"), "neither");
}

TEST(Calibration, ClipsRareOutliersButNotAnEvenSpread) {
  const std::vector<int64_t> even(2048, 1000);
  std::vector<int64_t> peaked(2048);
  for (int bin = 0; bin < 300; ++bin) peaked[bin] = std::llround(1e5 * std::exp(-bin * bin / 1e4));
  peaked.back() = 1;
  EXPECT_EQ(quantize::percentile_bins(even, 75), 1536);
  EXPECT_EQ(quantize::percentile_bins(peaked, 100), 2048);
  EXPECT_LE(quantize::percentile_bins(peaked, 99.99), 300);
  EXPECT_EQ(quantize::entropy_bins(even, 128), 2048);
  EXPECT_LE(quantize::entropy_bins(peaked, 128), 400);
}

TEST(HoistQuantization, MovesAboveNestedConcatenations) {
  GraphBuilder g;
  const Attributes axis = {{"axis", int64_t{0}}};
  const std::string x = g.input({5}), inner = g.add("Concat", {x, g.add("Neg", {x})}, axis);
  const Graph graph =
      g.finish({g.add("QuantizeLinear", {g.add("Concat", {inner, x}, axis), g.scalar(0.1f)})});
  Graph hoisted = graph;
  simplify(hoisted);
  EXPECT_EQ(std::ranges::count(hoisted.nodes, "QuantizeLinear", &Node::op), 3);
  const Tensors inputs = {{"x", random_tensor({5}, 1)}};
  EXPECT_EQ(relative_error(evaluate(hoisted, inputs)[0], evaluate(graph, inputs)[0]), 0);
}

}  // namespace
}  // namespace ingot
