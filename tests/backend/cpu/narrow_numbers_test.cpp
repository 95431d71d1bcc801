// The CPU's kernels for 8-bit integers and for reals of 16 bits, on each instruction set.
#include <gmock/gmock.h>

#include <random>

#include "backend/cpu/backend.h"
#include "backend/harness.h"

namespace ingot::test {
namespace {

using Outputs = std::vector<std::string>;

struct Layer {
  std::string name;
  Shape input;
  Shape weights;
  int64_t pad = 0;
  int64_t stride = 1;

  Attributes attributes() const {
    return {{"pads", Ints(4, pad)}, {"strides", Ints(2, stride)}, {"group", input[1] / weights[1]}};
  }
};

/// They leave tails on every multiplier's tiles, in rows, columns and depth.
const std::vector<Layer> kLayers = {
    {"pointwise", {1, 132, 7, 7}, {75, 132, 1, 1}},
    {"many_blocks", {2, 20, 15, 14}, {33, 20, 1, 1}},
    {"one_pixel", {1, 203, 1, 1}, {150, 203, 1, 1}},
    {"padded", {2, 37, 9, 10}, {43, 37, 3, 3}, 1},
    {"many_tiles", {1, 32, 11, 62}, {70, 32, 3, 3}, 2},
    {"padded_whole_vectors", {2, 64, 9, 13}, {75, 64, 3, 3}, 1},
    {"tall_whole_vectors", {1, 64, 40, 9}, {5, 64, 2, 5}, 3},
    {"pointwise_whole_vectors", {1, 128, 11, 13}, {35, 128, 1, 1}},
    {"joined_columns", {1, 24, 8, 9}, {17, 24, 3, 3}},
    {"stem", {1, 3, 21, 19}, {40, 3, 7, 7}, 3, 2},
    {"groups", {1, 40, 6, 7}, {70, 20, 3, 3}, 1},
    {"strided_depthwise", {1, 35, 9, 41}, {35, 1, 3, 3}, 1, 2},
    {"depthwise_of_five", {2, 32, 6, 21}, {32, 1, 5, 5}, 2},
    {"wide_depthwise", {1, 790, 3, 4}, {790, 1, 3, 3}, 1},
};

/// One in `rarity` is drawn from the ends of the range, and the others are small.
Tensor weights_with_extremes(const Shape& shape, unsigned rarity) {
  constexpr std::array kExtremes = {-128, -127, -65, -64, 64, 65, 127};
  std::mt19937 generator(rarity);
  std::vector<int32_t> values(element_count(shape));
  for (int32_t& value : values) {
    const bool is_extreme = generator() % rarity == 0;
    value = is_extreme ? kExtremes[generator() % kExtremes.size()]
                       : static_cast<int>(generator() % 9) - 4;
  }
  return make_tensor(shape, values).cast(DataType::int8);
}

class CpuNarrowLayers : public testing::TestWithParam<Layer> {};

TEST_P(CpuNarrowLayers, GiveExactSumsOfBytes) {
  const Layer& layer = GetParam();
  GraphBuilder g;
  Outputs sums;
  // A zero point at the end of the range is that of a ReLU's results.
  for (const auto& [type, zero_point, rarity] :
       {std::tuple(DataType::uint8, 3, 1), {DataType::int8, -9, 9}, {DataType::uint8, 0, 1}}) {
    const std::string weights = g.constant(weights_with_extremes(layer.weights, rarity));
    const std::string zero = g.constant(make_scalar(zero_point).cast(type));
    sums.push_back(
        g.add("ConvInteger", {g.input(layer.input, type), weights, zero}, layer.attributes()));
  }
  const Graph graph = g.finish(sums);
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    SCOPED_TRACE(instruction_set);
    check_every_tactic(graph, *cpu::create_backend(3, instruction_set), kFloat32);
  }
}

void check_in_narrow_reals(const Layer& layer, const Arithmetic& arithmetic,
                           const std::string& tactic_pattern) {
  GraphBuilder g;
  const std::string y = g.conv(g.input(layer.input), layer.weights, layer.attributes());
  const Graph graph = g.finish({inside(g, g.add("Relu", {y}))});
  bool has_run = false;
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    SCOPED_TRACE(instruction_set);
    const std::unique_ptr<Backend> backend = cpu::create_backend(3, instruction_set);
    if (!backend->computes_in(arithmetic)) continue;
    const auto tactics = check_every_tactic(graph, *backend, arithmetic);
    EXPECT_THAT(tactics, testing::Contains(testing::ContainsRegex(tactic_pattern)));
    has_run = true;
  }
  if (!has_run) GTEST_SKIP() << "this processor does not multiply " << arithmetic.name;
}

TEST_P(CpuNarrowLayers, MatchTheReferenceInBrainFloats) {
  check_in_narrow_reals(GetParam(), cpu::kBrainFloat16Factors, "^(bf16|amx|depthwise)");
}

TEST_P(CpuNarrowLayers, MatchTheReferenceInHalves) {
  check_in_narrow_reals(GetParam(), cpu::kFloat16Factors, "^(fp16|depthwise)");
}

INSTANTIATE_TEST_SUITE_P(, CpuNarrowLayers, testing::ValuesIn(kLayers),
                         [](const auto& info) { return info.param.name; });

/// As after a ReLU, most bytes are small, but runs of them are as large as any can be.
TEST(CpuSmallBytes, GiveExactSumsDespiteRareLargeOnes) {
  const Shape shape{1, 150, 9, 11};
  std::mt19937 generator;
  std::vector<int32_t> caps(element_count(shape), 40);
  for (size_t at = 0; at + 8 * 99 < caps.size(); at += generator() % 1500)
    for (size_t channel = 0; channel < 8; ++channel)
      caps[at + channel * 99] = 100 + 31 * (generator() % 6);
  GraphBuilder g;
  const std::string large = g.add("Max", {g.input(shape), g.scalar(255)});
  const std::string capped =
      g.add("Min", {large, g.constant(make_tensor(shape, caps).cast(DataType::float32))});
  const std::string bytes =
      g.add("QuantizeLinear", {capped, g.scalar(1), g.constant(make_scalar<uint8_t>(0))});
  Outputs sums;
  for (const auto& [side, rarity] : {std::pair(1, 1), {1, 5}, {3, 2}})
    sums.push_back(g.add(
        "ConvInteger", {bytes, g.constant(weights_with_extremes({27, 150, side, side}, rarity))}));
  const Graph graph = g.finish(sums);
  if (std::ranges::count(cpu::instruction_sets(), "avx2") == 0) GTEST_SKIP() << "it is for AVX2";
  EXPECT_THAT(check_every_tactic(graph, *cpu::create_backend(2, "avx2"), kFloat32),
              testing::Contains(testing::StartsWith("tame rows")));
}

/// A 3 x 3 layer whose weights are all -128, on bytes that are all 255. Its sums are as large as
/// any can be.
Graph layer_of_extremes(int64_t channels) {
  GraphBuilder g;
  const std::string zero = g.constant(make_scalar<uint8_t>(0));
  const std::string large = g.add("Max", {g.input({1, channels, 6, 7}), g.scalar(255)});
  const std::string bytes = g.add("QuantizeLinear", {large, g.scalar(1), zero});
  const std::string x = g.add("DequantizeLinear", {bytes, g.scalar(1), zero});
  const Tensor weights(DataType::int8, {3, channels, 3, 3});
  std::fill_n(weights.data<int8_t>(), weights.size(), INT8_MIN);
  return g.finish(
      {g.add("Conv", {x, g.add("DequantizeLinear", {g.constant(weights), g.scalar(1)})})});
}

TEST(CpuIntegerWinograd, IsExactUpToItsLimitAndRefusedBeyond) {
  constexpr int64_t kMostChannels = (1 << 25) / (9 * 255 * 128);
  int refusals = 0;
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    SCOPED_TRACE(instruction_set);
    const std::unique_ptr<Backend> backend = cpu::create_backend(2, instruction_set);
    check_every_tactic(layer_of_extremes(kMostChannels), *backend, kFloat32);

    const Graph beyond = layer_of_extremes(kMostChannels + 1);
    const StepList step_list = lower_case(beyond, *backend, kFloat32);
    for (size_t i = 0; i < step_list.steps.size(); ++i)
      for (const Tactic& tactic : backend->tactics(step_list, i)) {
        if (!tactic.name.starts_with("winograd")) continue;
        EXPECT_THROW(tactic.make(), TacticRefused);
        ++refusals;
      }
  }
  if (cpu::instruction_sets().front() != "scalar") {
    EXPECT_GT(refusals, 0);
  }
}

/// Scales are powers of two, so the results must equal the reference's.
TEST(CpuByteFunctions, EqualTheirChainsOfOperators) {
  GraphBuilder g;
  const auto bytes = [&](const std::string& x, DataType type, float scale, int zero_point) {
    return g.add("QuantizeLinear",
                 {x, g.scalar(scale), g.constant(make_scalar(zero_point).cast(type))});
  };
  const auto rounded = [&](const std::string& x, DataType type, float scale, int zero_point) {
    const std::string zero = g.constant(make_scalar(zero_point).cast(type));
    return g.add("DequantizeLinear", {bytes(x, type, scale, zero_point), g.scalar(scale), zero});
  };
  Outputs outputs;
  for (const DataType from : {DataType::int8, DataType::uint8})
    for (const DataType to : {DataType::int8, DataType::uint8}) {
      const auto x = [&] { return rounded(g.input({9, 203}), from, 0x1p-6f, 71); };
      const std::string capped = rounded(g.add("Min", {x(), g.scalar(0.7f)}), from, 0x1p-6f, 71);
      outputs.push_back(bytes(g.add("Relu", {capped}), to, 0x1p-6f, 100));
      const std::string y = x();
      const std::string gate = rounded(g.add("Abs", {y}), to, 0x1p-4f, 5);
      outputs.push_back(bytes(g.add("Mul", {y, gate}), to, 0x1p-5f, 90));
      const std::string by_row = rounded(g.input({9, 1}), to, 0x1p-5f, 33);
      outputs.push_back(bytes(g.add("Max", {x(), by_row}), to, 0x1p-6f, 60));
      outputs.push_back(bytes(g.add("Neg", {x()}), to, 0x1p-6f, 60));
      outputs.push_back(bytes(g.add("Max", {x(), g.scalar(50)}), to, 1, 0));
    }
  const Graph graph = g.finish(outputs);
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    SCOPED_TRACE(instruction_set);
    check_every_tactic(graph, *cpu::create_backend(2, instruction_set), kFloat32);
  }
}

}  // namespace
}  // namespace ingot::test
