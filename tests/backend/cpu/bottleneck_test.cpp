// The CPU's tactics that run several layers of a mobile network as one.
#include <gmock/gmock.h>

#include "backend/cpu/backend.h"
#include "backend/harness.h"

namespace ingot::test {
namespace {

struct MobileBlock {
  std::string name;
  Shape input;
  /// With no expansion if it is the input's channels.
  int64_t channels;
  int64_t outputs;
  int64_t window = 3;
  int64_t stride = 1;
  std::string activation = "Relu";
  bool is_gated = false;
  /// Beyond half the window.
  int64_t extra_padding = 0;

  bool expands() const { return channels != input[1]; }

  std::string activated(GraphBuilder& g, const std::string& x) const {
    if (activation == "PRelu") return g.add("PRelu", {x, g.random({channels, 1, 1})});
    return g.add(activation, {x});
  }

  std::string gated(GraphBuilder& g, const std::string& x) const {
    const std::string squeezed = g.conv(g.add("GlobalAveragePool", {x}), {5, channels, 1, 1});
    return g.add("Mul", {x, g.add("Sigmoid", {g.conv(squeezed, {channels, 5, 1, 1})})});
  }

  Graph graph() const {
    GraphBuilder g;
    const std::string x = inside(g, g.input(input));
    std::string y = expands() ? activated(g, g.conv(x, {channels, input[1], 1, 1})) : x;
    const Attributes attributes{{"pads", Ints(4, window / 2 + extra_padding)},
                                {"strides", Ints(2, stride)},
                                {"group", channels}};
    y = activated(g, g.conv(y, {channels, 1, window, window}, attributes));
    y = g.conv(is_gated ? gated(g, y) : y, {outputs, channels, 1, 1});
    const bool has_residual = outputs == input[1] && stride == 1 && extra_padding == 0;
    return g.finish({inside(g, has_residual ? g.add("Add", {y, x}) : g.add("Tanh", {y}))});
  }

  std::vector<std::string> fused_tactics() const {
    const std::string front = expands() ? "gemm + depthwise" : "depthwise";
    if (is_gated) return {front + " + mean", "map + gemm"};
    return {front + " + gemm"};
  }
};

const std::vector<MobileBlock> kMobileBlocks = {
    {"in_bands", {1, 5, 47, 41}, 37, 5},
    {"in_slabs", {1, 9, 7, 7}, 200, 9},
    {"strided_batch", {2, 6, 23, 18}, 52, 70, 5, 2, "Swish"},
    {"with_slopes", {1, 4, 9, 14}, 83, 21, 3, 1, "PRelu"},
    {"too_wide_for_one_slab", {1, 3, 2, 3}, 800, 3},
    {"sliding_buffer", {1, 2, 30, 120}, 48, 2},
    {"rows_of_padding", {1, 3, 4, 50}, 20, 3, 3, 2, "Relu", false, 6},
    {"separable", {1, 35, 19, 11}, 35, 35},
    {"gated", {2, 7, 17, 13}, 44, 7, 3, 1, "Swish", true},
    {"gated_in_slabs", {1, 8, 8, 7}, 270, 19, 5, 2, "HardSwish", true},
    {"gated_and_separable", {1, 20, 21, 30}, 20, 9, 3, 1, "Relu", true},
};

class CpuBottlenecks : public testing::TestWithParam<MobileBlock> {};

TEST_P(CpuBottlenecks, MatchTheReference) {
  const Graph graph = GetParam().graph();
  const auto check = [&](int threads, const std::string& instruction_set) {
    SCOPED_TRACE(instruction_set + " on " + std::to_string(threads));
    EXPECT_THAT(check_every_tactic(graph, *cpu::create_backend(threads, instruction_set), kFloat32),
                testing::IsSupersetOf(GetParam().fused_tactics()));
  };
  for (const std::string& instruction_set : cpu::instruction_sets()) check(2, instruction_set);
  for (const int threads : {1, 6}) check(threads, cpu::instruction_sets().front());
}

INSTANTIATE_TEST_SUITE_P(, CpuBottlenecks, testing::ValuesIn(kMobileBlocks),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace ingot::test
