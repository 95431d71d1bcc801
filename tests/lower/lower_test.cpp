// What lowering makes of a graph, on a GPU that need not be there.
#include <gmock/gmock.h>

#include "backend/cuda/backend.h"
#include "backend/harness.h"
#include "lower/lower.h"
#include "schedule/schedule.h"
#include "steps/describe.h"

namespace ingot {
namespace {

using test::GraphBuilder;
using test::Ints;
using testing::ElementsAre;

const Attributes kOnChannels{{"axis", int64_t{1}}};

StepList lowered(const Graph& graph) {
  return test::lower_case(graph, *cuda::create_backend({90, 132, 227 * 1024}), kFloat16);
}

std::vector<std::string> kinds(const Graph& graph) {
  std::vector<std::string> found;
  for (const Step& step : lowered(graph).steps) found.push_back(describe({&step, 1}).kind);
  return found;
}

Graph graph_of_case(const std::string& name) {
  return std::ranges::find(test::kernel_cases(), name, &test::KernelCase::name)->graph();
}

/// A channels-last activation.
std::string features(GraphBuilder& g) { return g.conv(g.input({2, 3, 9, 9}), {16, 3, 2, 2}); }

TEST(Fusion, BiasResidualActivationAndOutputConversionJoinTheConvolution) {
  GraphBuilder g;
  const std::string x = features(g), sum = g.add("Add", {g.conv(x, {16, 16, 1, 1}), x});
  EXPECT_THAT(kinds(g.finish({g.add("Mul", {sum, g.add("Sigmoid", {sum})})})),
              ElementsAre("convolution 2x2", "convolution 1x1"));
}

TEST(Precision, AFloat32LayerAndItsActivationAreNotNarrowed) {
  GraphBuilder g;
  const Graph graph =
      g.finish({g.conv(g.add("MaxPool", {g.add("Relu", {g.conv(features(g), {16, 16, 1, 1})})},
                             {{"kernel_shape", Ints{2, 2}}}),
                       {8, 16, 1, 1})});
  const auto backend = cuda::create_backend({90, 132, 227 * 1024});
  std::vector<std::string> types;
  for (const Step& step : lower(graph, {{{DataType::float32, {2, 3, 9, 9}}}}, *backend,
                                {kFloat16, {{"Conv#2", kFloat32}}})
                              .steps)
    if (const auto* convolution = step.as<Convolution>())
      types.push_back(
          fmt::format("{} to {}", convolution->arithmetic.name, to_string(step.output().type)));
  EXPECT_THAT(types, ElementsAre("float16 to float32", "float32 to float32", "float16 to float32"));
}

TEST(Fusion, NestedConcatenationsCopyNothingEvenOfPartsThatOthersRead) {
  GraphBuilder g;
  const std::string x = features(g),
                    inner = g.add("Concat", {x, g.add("Relu", {g.conv(x, {8, 16, 1, 1})})},
                                  kOnChannels);
  const std::string outer = g.add("Concat", {g.conv(inner, {8, 24, 1, 1}), inner}, kOnChannels);
  EXPECT_THAT(
      kinds(g.finish({g.conv(outer, {4, 32, 3, 3})})),
      ElementsAre("convolution 2x2", "convolution 1x1", "convolution 1x1", "convolution 3x3"));
}

TEST(Fusion, WorkOnAConcatenationJoinsTheMakersOfItsParts) {
  GraphBuilder g;
  const std::string x = features(g);
  const auto level = [&](int64_t size) {
    return g.add("Reshape", {g.conv(x, {8, 16, size, size}), g.ints({2, 8, -1})});
  };
  const std::string levels = g.add("Concat", {level(1), level(3)}, {{"axis", int64_t{2}}});
  EXPECT_THAT(kinds(g.finish({g.add("Sigmoid", {g.add("Mul", {levels, g.random({100})})})})),
              ElementsAre("convolution 2x2", "convolution 1x1", "convolution 3x3"));
}

TEST(Fusion, AttentionTakesABiasOnAGridAndDropsAMaskOfZeros) {
  EXPECT_EQ(lowered(graph_of_case("attention_on_a_grid")).steps.back().inputs.size(), 5);

  for (const float bias : {0.0f, 1.0f}) {
    GraphBuilder g;
    const std::string x = g.input({1, 2, 8, 8}, DataType::float16);
    std::vector<float> mask(8);
    mask.back() = bias;
    const std::string scores = g.add(
        "Add", {g.add("MatMul", {x, x}), g.constant(make_vector(mask).cast(DataType::float16))});
    const Step step =
        lowered(g.finish({g.add("MatMul", {g.add("Softmax", {scores}), x})})).steps.back();
    ASSERT_TRUE(step.as<Attention>());
    EXPECT_EQ(step.inputs.size(), bias == 0 ? 3 : 4);
  }
}

TEST(Fusion, AKnownMaskIsABandOnlyIfEveryElementSaysSo) {
  const auto band_of = [](const std::vector<float>& mask) -> Ints {
    GraphBuilder g;
    const std::string x = g.input({1, 2, 3, 3}, DataType::float16);
    const Tensor bias = make_vector(mask).reshaped({3, 3}).cast(DataType::float16);
    const std::string scores = g.add("Add", {g.add("MatMul", {x, x}), g.constant(bias)});
    const Step step =
        lowered(g.finish({g.add("MatMul", {g.add("Softmax", {scores}), x})})).steps.back();
    const std::optional<Attention::Band> band = std::get<Attention>(step.anchor).band;
    return band ? Ints{band->lowest, band->highest} : Ints{};
  };
  constexpr float kOut = -65504;
  EXPECT_EQ(band_of({0, kOut, kOut, 0, 0, kOut, 0, 0, 0}), (Ints{-2, 0}));
  EXPECT_EQ(band_of({0, 0, kOut, kOut, 0, 0, kOut, kOut, 0}), (Ints{0, 1}));
  EXPECT_EQ(band_of({0, kOut, kOut, 0, 0, 0, 0, 0, 0}), Ints{});
  EXPECT_EQ(band_of({0, kOut, kOut, 1, 0, kOut, 0, 0, 0}), Ints{});
  EXPECT_EQ(band_of({0, -5, kOut, 0, 0, kOut, 0, 0, 0}), Ints{});
  // The first query sees no key, and so weighs all alike.
  EXPECT_EQ(band_of({kOut, kOut, kOut, 0, kOut, kOut, 0, 0, kOut}), Ints{});
}

TEST(Fusion, AnExpandedMaskIsWorkedOutOnceForAllQueries) {
  const StepList step_list = lowered(graph_of_case("attention_of_padded_keys"));
  const Step& attention = step_list.steps.back();
  ASSERT_TRUE(attention.as<Attention>());
  EXPECT_EQ(step_list.storage[attention.inputs[3].storage].whole.size(), 3 * 450);
}

TEST(Fusion, ARotaryEmbeddingThatIsSpeltOutIsOneStep) {
  for (const char* name : {"rotary_halves", "rotary_neighbours"})
    EXPECT_THAT(kinds(graph_of_case(name)), ElementsAre("copy", "convolution 1x1", "elementwise"));
}

TEST(Fusion, RollsAndWindowsAreOneMove) {
  EXPECT_THAT(kinds(graph_of_case("rolled_windows")),
              ElementsAre("copy", "convolution 1x1", "resample", "convolution 1x1", "resample"));
}

TEST(Fusion, EachPhaseOfATransposedConvolutionWritesItsOwnPixels) {
  EXPECT_THAT(kinds(graph_of_case("transposed_in_phases")),
              ElementsAre("copy", "convolution 2x1", "convolution 2x2", "convolution 2x1",
                          "convolution 2x2", "max pooling 1x1"));
}

TEST(Fusion, AGroupNormKeepsTheLayoutOfItsImage) {
  EXPECT_THAT(kinds(graph_of_case("group_norm_as_pytorch_writes_it")),
              ElementsAre("elementwise", "max pooling 1x1", "norm", "max pooling 1x1"));
}

TEST(Fusion, ANormWritesItsRowsStraightIntoWindows) {
  EXPECT_THAT(kinds(graph_of_case("norm_into_windows")),
              ElementsAre("copy", "convolution 1x1", "norm"));
}

TEST(Precision, Float8IsWrittenByTheLayerBeforeIfTheGpuHasIt) {
  GraphBuilder g;
  const std::string x = g.add("RoundToFloat8", {g.add("Relu", {features(g)})}, {{"scale", 0.5f}});
  const std::string weights =
      g.constant(test::random_tensor({8, 16, 1, 1}, 1).cast(kFloat8.factor));
  const Graph graph =
      g.finish({g.add("Conv", {x, g.add("DequantizeLinear", {weights, g.scalar(2)})})});
  const auto arithmetic_on = [&](int capability, const Arithmetic& wanted) {
    const auto backend = cuda::create_backend({capability, 132, 99 * 1024});
    const StepList step_list = test::lower_case(graph, *backend, wanted);
    EXPECT_EQ(step_list.steps.size(), 2);
    return step_list.steps.back().as<Convolution>()->arithmetic.name;
  };
  EXPECT_EQ(arithmetic_on(89, kFloat16), "float8");
  EXPECT_EQ(arithmetic_on(87, kFloat16), "float16");
  EXPECT_EQ(arithmetic_on(89, kFloat32), "float32");
}

TEST(Fusion, TheTransposesOfAChannelsLastModelCancel) {
  GraphBuilder g;
  std::string x = g.input({1, 9, 9, 3});
  for (const int64_t channels : {3, 8})
    x = g.add(
        "Relu",
        {g.add("Transpose",
               {g.conv(g.add("Transpose", {x}, {{"perm", Ints{0, 3, 1, 2}}}), {8, channels, 3, 3})},
               {{"perm", Ints{0, 2, 3, 1}}})});
  EXPECT_THAT(kinds(g.finish({x})), ElementsAre("convolution 3x3", "convolution 3x3"));
}

TEST(Fusion, AKnownValueForEachColumnJoinsTheBias) {
  GraphBuilder g;
  const std::string product = g.add("MatMul", {g.input({2, 5, 8}), g.random({8, 3})});
  const Step step =
      lowered(g.finish({g.add("Add", {g.constant(make_vector<float>({1, 2, 3})), product})}))
          .steps.back();
  EXPECT_TRUE(step.epilogue.is_identity());
  EXPECT_THAT(to_vector<float>(step.as<Convolution>()->bias), ElementsAre(1, 2, 3));
}

TEST(Fusion, ShapeArithmeticLeavesNoSteps) {
  GraphBuilder g;
  const std::string x = features(g),
                    batch = g.add("Slice", {g.add("Shape", {x}), g.ints({0}), g.ints({1})});
  EXPECT_THAT(
      kinds(g.finish(
          {g.add("Reshape", {x, g.add("Concat", {batch, g.ints({-1})}, {{"axis", int64_t{0}}})})})),
      ElementsAre("convolution 2x2"));
}

/// Of a kernel case, without the steps that only bring tensors in and out.
std::vector<std::string> anchors_of(std::string_view name) {
  const auto& cases = test::kernel_cases();
  std::vector<std::string> found =
      kinds(std::ranges::find(cases, name, &test::KernelCase::name)->graph());
  std::erase_if(found,
                [](const std::string& kind) { return kind == "copy" || kind == "elementwise"; });
  return found;
}

TEST(Fusion, QueriesKeysAndValuesAreOneLayerWhateverTheirScales) {
  EXPECT_THAT(anchors_of("attention_of_three_layers"), ElementsAre("convolution 1x1", "attention"));
}

TEST(Fusion, AttentionMayHaveItsValuesOnTheLeftOrTwoMasks) {
  EXPECT_THAT(anchors_of("attention_of_pixels"),
              ElementsAre("convolution 1x1", "attention", "max pooling 1x1"));
  EXPECT_THAT(anchors_of("attention_in_shifted_windows"), ElementsAre("attention"));
  EXPECT_THAT(anchors_of("attention_in_shifted_windows_of_a_batch"), ElementsAre("attention"));
}

TEST(Fusion, TheHalvesOfASplitGoIntoAConcatenationWithNoCopy) {
  GraphBuilder g;
  std::vector<std::string> parts =
      g.add_many("Split", {features(g)}, {{"axis", int64_t{1}}, {"num_outputs", int64_t{2}}}, 2);
  parts.push_back(g.conv(parts[1], {8, 8, 1, 1}));
  EXPECT_THAT(kinds(g.finish({g.conv(g.add("Concat", parts, kOnChannels), {4, 24, 3, 3})})),
              ElementsAre("convolution 2x2", "convolution 1x1", "convolution 3x3"));
}

TEST(Fusion, NeighbouringPartsOfASplitAreConcatenatedWhereTheyLie) {
  GraphBuilder g;
  const std::vector<std::string> parts =
      g.add_many("Split", {g.conv(features(g), {24, 16, 1, 1})},
                 {{"axis", int64_t{1}}, {"num_outputs", int64_t{3}}}, 3);
  EXPECT_THAT(
      kinds(g.finish({g.conv(g.add("Concat", {parts[1], parts[2]}, kOnChannels), {4, 16, 3, 3})})),
      ElementsAre("convolution 2x2", "convolution 1x1", "convolution 3x3"));
}

TEST(Precision, OnlyAnActivationsGateIsApproximatedCoarsely) {
  const auto has_gate = [](auto define) {
    GraphBuilder g;
    const Graph graph = g.finish({g.conv(define(g, features(g)), {8, 16, 3, 3})});
    const auto backend = cuda::create_backend({90, 132, 227 * 1024});
    const StepList step_list = lowered(graph);
    return backend->tactics(step_list, 0).front().source().find("gate::") != std::string::npos;
  };
  using Name = const std::string&;
  EXPECT_TRUE(has_gate([](GraphBuilder& g, Name x) { return g.add("Gelu", {x}); }));
  EXPECT_TRUE(
      has_gate([](GraphBuilder& g, Name x) { return g.add("Mul", {x, g.add("Sigmoid", {x})}); }));
  EXPECT_FALSE(has_gate([](GraphBuilder& g, Name x) { return g.add("Sigmoid", {x}); }));
  EXPECT_FALSE(has_gate([](GraphBuilder& g, Name x) {
    const std::string erf = g.add("Erf", {g.add("Mul", {x, g.scalar(0.7f)})});
    return g.add("Log", {g.add("Add", {erf, g.scalar(1)})});
  }));
}

TEST(Fusion, ExportedAttentionBecomesOneStep) {
  GraphBuilder g;
  const std::string packed =
      g.add("MatMul", {g.input({2, 10, 16}, DataType::float16),
                       g.constant(test::random_tensor({16, 48}, 1).cast(DataType::float16))});
  const std::vector<std::string> parts =
      g.add_many("Split", {g.add("Reshape", {packed, g.ints({2, 10, 6, 8})})},
                 {{"axis", int64_t{2}}, {"num_outputs", int64_t{3}}}, 3);
  auto half = [&](float value) { return g.constant(make_scalar(value).cast(DataType::float16)); };
  auto heads = [&](size_t part, const Ints& order) {
    return g.add("Transpose", {parts[part]}, {{"perm", order}});
  };
  const std::string scores = g.add("MatMul", {g.add("Mul", {heads(0, {0, 2, 1, 3}), half(0.5f)}),
                                              g.add("Mul", {heads(1, {0, 2, 3, 1}), half(0.5f)})});
  const std::string p =
      g.add("Softmax", {g.add("Add", {scores, g.input({2, 1, 1, 10}, DataType::float16)})});
  const Graph graph = g.finish({g.add(
      "MatMul", {g.add("Where", {g.add("IsNaN", {p}), half(0), p}), heads(2, {0, 2, 1, 3})})});
  ASSERT_THAT(kinds(graph), ElementsAre("convolution 1x1", "attention"));
  EXPECT_EQ(lowered(graph).steps[1].as<Attention>()->scale, 0.25f);
}

TEST(Placement, AChainOfAnyLengthNeedsTwoActivations) {
  GraphBuilder g;
  std::string x = features(g);
  for (int i = 0; i < 9; ++i) x = g.conv(x, {16, 16, 1, 1});
  const StepList step_list = lowered(g.finish({x}));
  const std::vector<Tactic> tactics(step_list.steps.size());
  EXPECT_EQ(make_schedule(step_list, tactics, true).arena_bytes,
            2 * (sizeof(Half) * 2 * 16 * 8 * 8));
}

TEST(Placement, BranchesThatRunTogetherShareNoMemory) {
  GraphBuilder g;
  const std::string x = features(g);
  // With the same activation, their first layers would be merged.
  auto branch = [&](const char* activation) {
    const std::string first = g.add(activation, {g.conv(x, {16, 16, 1, 1})});
    return g.conv(g.conv(first, {16, 16, 1, 1}), {16, 16, 1, 1});
  };
  const std::string left = branch("Relu"), right = branch("Tanh");
  const StepList step_list =
      lowered(g.finish({g.conv(g.add("Concat", {left, right}, kOnChannels), {8, 32, 1, 1})}));
  const std::vector<Tactic> tactics(step_list.steps.size());
  auto middles_share = [&](bool side_by_side) {
    const Schedule schedule = make_schedule(step_list, tactics, side_by_side);
    return schedule.offsets[step_list.steps[1].output().storage] ==
           schedule.offsets[step_list.steps[3].output().storage];
  };
  EXPECT_EQ(make_schedule(step_list, tactics, true).waits,
            (Predecessors{{}, {0}, {1}, {0}, {3}, {2}, {4}, {6, 5}}));
  EXPECT_FALSE(middles_share(true));
  EXPECT_TRUE(middles_share(false));
}

TEST(Placement, AResultMayReplaceAnOperandThatNothingElseNeeds) {
  GraphBuilder g;
  const auto pointwise = [&](const std::string& x) { return g.conv(x, {16, 16, 1, 1}); };
  std::string y = features(g);
  y = g.add("Add", {pointwise(y), y});
  const std::string sum = g.add("Add", {pointwise(pointwise(y)), y});
  y = g.add("Add", {pointwise(sum), y});
  const StepList step_list = lowered(g.finish({pointwise(y)}));
  const std::vector<Tactic> tactics(step_list.steps.size(), {.works_in_place = true});
  const Schedule schedule = make_schedule(step_list, tactics, false);
  std::vector<bool> replaces;
  for (const Step& step : step_list.steps)
    for (const View& operand : step.operands)
      replaces.push_back(schedule.offsets[operand.storage] ==
                         schedule.offsets[step.output().storage]);
  EXPECT_THAT(replaces, ElementsAre(false, false, true));
}

TEST(Views, ReshapeOnlyWhereTheStridesAllow) {
  const View image{0, DataType::float32, 0, {2, 6, 3, 4}, {96, 1, 32, 8}};
  EXPECT_EQ(image.reshaped({2, 2, 3, 12})->strides, (Shape{96, 3, 1, 8}));
  EXPECT_FALSE(image.reshaped({2, 72}));
}

}  // namespace
}  // namespace ingot
