#include <cstring>

#include "backend/cpu/backend.h"
#include "backend/cpu/runnable.h"
#include "support/allocations.h"
#include "support/errors.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;

KernelCase convolution(const std::string& name, const Shape& input, const Shape& weights,
                       const Ints& pads, int64_t stride = 1) {
  const Attributes attributes{
      {"pads", pads}, {"strides", Ints{stride, stride}}, {"group", input[1] / weights[1]}};
  return {name, [=](GraphBuilder& g) {
            const std::string y = g.conv(g.input(input), weights, attributes);
            return Names{inside(g, g.add("Clip", {y, g.scalar(-1), g.scalar(2)}))};
          }};
}

/// A convolution that widens an image, an activation, and a depthwise convolution.
KernelCase expansion(const std::string& name, const Shape& input, const Shape& weights,
                     const std::string& activation, int64_t size, const Ints& pads,
                     int64_t stride) {
  const Attributes attributes{
      {"pads", pads}, {"strides", Ints{stride, stride}}, {"group", weights[0]}};
  return {name, [=](GraphBuilder& g) {
            const std::string wide = g.add(activation, {g.conv(g.input(input), weights)});
            return Names{inside(
                g, g.add(activation, {g.conv(wide, {weights[0], 1, size, size}, attributes)}))};
          }};
}

/// The results of the first three layers may replace their operands. The last reads its operand as
/// its input too.
Names residuals_in_place(GraphBuilder& g) {
  const Attributes padded{{"pads", Ints{1, 1, 1, 1}}};
  const std::string x = inside(g, g.input({2, 9, 7, 6}));
  std::string y = inside(g, g.input({2, 37, 7, 6}));
  y = g.add("Relu", {g.add("Add", {g.conv(x, {37, 9, 1, 1}), y})});
  y = g.add("Add", {g.conv(x, {37, 9, 3, 3}, padded), y});
  y = g.add("Mul", {g.add("Sigmoid", {g.conv(x, {37, 9, 3, 3}, padded)}), y});
  return {inside(g, g.add("Add", {g.conv(y, {37, 37, 3, 3}, padded), y}))};
}

/// Quantises and dequantises. Scales are powers of two, so the results must equal the reference's,
/// ties and all.
std::string on_grid(GraphBuilder& g, const std::string& x, DataType type, float scale,
                    int zero_point, bool as_integers = false) {
  const std::string step = g.scalar(scale), zero = g.constant(make_scalar(zero_point).cast(type));
  const std::string integers = g.add("QuantizeLinear", {x, step, zero});
  return as_integers ? integers : g.add("DequantizeLinear", {integers, step, zero});
}

Names chains_of_roundings(GraphBuilder& g) {
  constexpr DataType kSigned = DataType::int8, kUnsigned = DataType::uint8;
  auto bytes = [&](DataType type, const Shape& shape) {
    return g.add("DequantizeLinear",
                 {g.input(shape, type), g.scalar(0.25f), g.constant(make_scalar(9).cast(type))});
  };
  auto x = [&] { return bytes(kSigned, {7, 83}); };
  auto clipped = [&](const std::string& y) {
    return g.add("Clip", {y, g.scalar(-3.25f), g.scalar(6)});
  };
  auto sum = [&](const std::string& a, const std::string& b) { return g.add("Add", {a, b}); };
  return {on_grid(g, clipped(on_grid(g, x(), kUnsigned, 0.5f, 20)), kSigned, 1, -5, true),
          on_grid(g, on_grid(g, x(), kSigned, 0.5f, 0), kUnsigned, 0.5f, 128, true),
          on_grid(g, on_grid(g, x(), kSigned, 0.5f, 0), kUnsigned, 0.5f, 127, true),
          on_grid(g, clipped(sum(on_grid(g, x(), kSigned, 1, 3), bytes(kUnsigned, {7, 83}))),
                  kUnsigned, 0.5f, 7, true),
          on_grid(g, sum(clipped(x()), bytes(kSigned, {7, 1})), kSigned, 0.5f, 0, true),
          on_grid(g, g.add("Mul", {clipped(x()), g.scalar(-2)}), kSigned, 1, 2, true),
          g.add("Abs", {on_grid(g, on_grid(g, on_grid(g, x(), kUnsigned, 0.5f, 4), kSigned, 1, 0),
                                kSigned, 2, 1)})};
}

/// Layers that round once or twice, with a residual or without, on whole and short panels.
Names quantized_layers(GraphBuilder& g) {
  const auto layer = [&](const std::string& x) {
    const Tensor weights = random_tensor({75, 75, 1, 1}, 1);
    std::for_each_n(weights.data<float>(), weights.size(), [](float& weight) { weight *= 20; });
    const std::string whole = g.constant(weights.cast(DataType::int8));
    return g.add("Conv", {x, g.add("DequantizeLinear", {whole, g.scalar(0x1p-8f)})});
  };
  const auto rounded = [&](const std::string& y, DataType type, int zero_point) {
    return on_grid(g, y, type, 0x1p-5f, zero_point);
  };
  constexpr DataType kSigned = DataType::int8, kUnsigned = DataType::uint8;
  std::string y = rounded(layer(rounded(g.input({1, 75, 7, 11}), kUnsigned, 101)), kUnsigned, 77);
  y = rounded(g.add("Add", {rounded(layer(y), kSigned, 3), y}), kUnsigned, 20);
  y = rounded(g.add("Add", {layer(y), y}), kSigned, -7);
  y = rounded(on_grid(g, layer(y), kSigned, 0x1p-4f, 5), kUnsigned, 0);
  return {rounded(layer(y), kUnsigned, 128)};
}

/// A row or two on either side, against a matrix in either layout.
Names thin_products(GraphBuilder& g) {
  const auto turned = [&](const Shape& shape) {
    return g.add("Transpose", {g.input(shape)}, {{"perm", Ints{0, 2, 1}}});
  };
  return {
      g.add("MatMul", {g.input({2, 1, 2100}), g.input({2, 2100, 70})}),
      g.add("MatMul", {turned({3, 21, 2}), turned({3, 90, 21})}),
      g.add("Add", {g.add("MatMul", {g.input({2, 75, 33}), g.input({33, 2})}), g.input({75, 1})}),
      g.add("MatMul", {turned({2, 9, 40}), g.input({9})}),
      g.add("MatMul", {g.input({3, 1, 1}), turned({3, 20, 1})})};
}

/// Some rows span several regions.
Names resampling_of_long_rows(GraphBuilder& g) {
  const auto resized = [&](const Shape& shape, float down, float across) {
    const std::string scales = g.constant(make_vector<float>({1, down, across}));
    return g.add("Resize", {g.input(shape), "", scales}, {{"mode", std::string("linear")}});
  };
  return {resized({1, 2, 2500}, 1.5f, 3), resized({2, 3, 900}, 2, 0.05f),
          g.add("Pad", {g.input({3, 7000}), g.ints({1, 5, 0, 9}), g.scalar(2)}),
          g.add("Tile", {g.input({2, 33}, DataType::int64), g.ints({2, 3})})};
}

/// Those of every backend, then those that reach the branches and limits of this one's kernels.
const std::vector<KernelCase>& cases() {
  static const std::vector<KernelCase> all = [] {
    std::vector<KernelCase> list = {
        convolution("five_by_five", {1, 19, 11, 14}, {35, 19, 5, 5}, {2, 2, 2, 2}),
        convolution("one_by_seven", {2, 20, 5, 17}, {17, 20, 1, 7}, {0, 3, 0, 3}),
        convolution("seven_by_one", {1, 20, 17, 5}, {17, 20, 7, 1}, {3, 0, 3, 0}),
        convolution("one_by_three", {1, 9, 4, 9}, {70, 9, 1, 3}, {1, 1, 1, 1}),
        convolution("five_by_one", {1, 9, 9, 4}, {8, 9, 5, 1}, {0, 0, 0, 0}),
        convolution("padding_beyond_the_window", {1, 3, 2, 3}, {5, 3, 3, 3}, {9, 9, 9, 9}),
        convolution("padded_pointwise", {1, 8, 3, 3}, {5, 8, 1, 1}, {0, 0, 1, 1}),
        convolution("several_rounds_of_tiles", {2, 2, 140, 150}, {2, 2, 3, 3}, {1, 0, 0, 1}),
        convolution("strided_tiles", {2, 70, 33, 30}, {37, 70, 3, 3}, {1, 0, 1, 1}, 2),
        {"residuals_in_place", residuals_in_place},
        convolution("deep_pointwise", {1, 1610, 3, 7}, {33, 1610, 1, 1}, {0, 0, 0, 0}),
        convolution("one_pixel", {1, 203, 1, 1}, {150, 203, 1, 1}, {0, 0, 0, 0}),
        convolution("wide_depthwise", {1, 790, 3, 11}, {790, 1, 3, 3}, {1, 1, 1, 1}),
        convolution("long_depthwise_rows", {1, 17, 4, 45}, {17, 1, 3, 3}, {0, 0, 1, 1}, 2),
        convolution("depthwise_of_five", {1, 32, 6, 29}, {32, 1, 5, 5}, {2, 2, 2, 2}),
        convolution("depthwise_of_seven", {1, 33, 5, 27}, {33, 1, 7, 7}, {3, 3, 3, 3}),
        convolution("depthwise_along_a_signal", {1, 21, 1, 70}, {21, 1, 1, 15}, {0, 7, 0, 7}),
        convolution("one_output", {2, 37, 6, 21}, {1, 37, 3, 3}, {1, 1, 1, 1}),
        convolution("few_outputs_of_a_long_window", {1, 8, 4, 50}, {7, 8, 3, 39}, {1, 19, 1, 19},
                    3),
        convolution("two_outputs_in_a_group", {1, 57, 5, 9}, {6, 19, 3, 3}, {1, 4, 1, 4}),
        convolution("filter_on_a_signal", {1, 1, 1, 1300}, {1, 1, 1, 60}, {0, 0, 0, 0}, 2),
        {"transpositions_of_each_width",
         [](GraphBuilder& g) {
           Names outputs;
           for (const DataType type :
                {DataType::uint8, DataType::float16, DataType::int32, DataType::int64})
             outputs.push_back(g.add("Transpose", {g.input({35, 83}, type)}));
           return outputs;
         }},
        convolution("groups_of_two", {2, 22, 5, 19}, {22, 2, 3, 3}, {1, 1, 1, 1}),
        convolution("groups_of_eight", {1, 40, 7, 30}, {40, 8, 3, 3}, {1, 0, 0, 1}, 2),
        {"channel_shuffles",
         [](GraphBuilder& g) {
           Names outputs;
           for (const int64_t half : {3, 24, 29}) {
             const std::string x = inside(g, g.input({2, 2 * half, 5, 7}));
             const std::string groups = g.add("Reshape", {x, g.ints({2, 2, half, 5, 7})});
             const std::string turned = g.add("Transpose", {groups}, {{"perm", Ints{0, 2, 1, 3, 4}}});
             outputs.push_back(inside(g, g.add("Reshape", {turned, g.ints({2, 2 * half, 5, 7})})));
           }
           return outputs;
         }},
        {"pooling_of_many_bytes",
         [](GraphBuilder& g) {
           Names outputs;
           const Attributes window{{"kernel_shape", Ints{3, 2}}, {"pads", Ints{1, 1, 1, 0}}, {"strides", Ints{2, 2}}};
           for (const DataType type : {DataType::int8, DataType::uint8}) {
             const std::string x = on_grid(g, g.input({1, 150, 5, 6}), type, 0x1p-6f, 9);
             outputs.push_back(on_grid(g, g.add("MaxPool", {x}, window), type, 0x1p-6f, 9));
           }
           return outputs;
         }},
        {"thin_products", thin_products},
        {"attention_of_one_token",
         [](GraphBuilder& g) {
           const Tensor mask(DataType::float32, {2, 2300});
           std::fill_n(mask.data<float>(), 2100, -INFINITY);
           const std::string scores = g.add("MatMul", {g.input({1, 3, 2, 19}), g.input({1, 3, 19, 2300})});
           const std::string weights = g.add("Softmax", {g.add("Add", {scores, g.constant(mask)})});
           return Names{g.add("MatMul", {weights, g.input({1, 3, 2300, 70})})};
         }},
        {"pooling_of_few_channels",
         [](GraphBuilder& g) {
           const Attributes window{{"kernel_shape", Ints{3, 5}}, {"pads", Ints{1, 2, 1, 3}}};
           return Names{g.add("MaxPool", {g.input({2, 1, 9, 45})}, window),
                        inside(g, g.add("AveragePool", {g.input({1, 3, 4, 23})}, window))};
         }},
        {"resampling_of_long_rows", resampling_of_long_rows},
        expansion("expansion_in_bands", {2, 5, 61, 70}, {75, 5, 1, 1}, "Relu", 3, {1, 1, 1, 1}, 1),
        expansion("strided_expansion", {1, 3, 90, 83}, {40, 3, 3, 3}, "Swish", 5, {2, 2, 1, 1}, 2),
        expansion("expansion_of_a_small_image", {1, 9, 2, 3}, {600, 9, 1, 1}, "Relu", 3,
                  {5, 1, 5, 1}, 4),
        {"int8_quantized_layers", quantized_layers},
        {"int8_chains_of_roundings", chains_of_roundings},
        {"two_addends",
         [](GraphBuilder& g) {
           const std::string x = inside(g, g.input({1, 70, 7, 6}));
           const std::string y =
               g.add("Add", {g.conv(x, {70, 70, 3, 3}, {{"pads", Ints{1, 1, 1, 1}}}), x});
           return Names{
               inside(g, g.add("Relu", {g.add("Add", {y, inside(g, g.input({1, 70, 7, 6}))})}))};
         }},
        {"long_epilogue",
         [](GraphBuilder& g) {
           std::string y = g.input({7, 333});
           for (int i = 0; i < 40; ++i)
             y = g.add("Tanh", {g.add("Add", {y, g.random({i % 2 ? 7 : 1, i % 2 ? 1 : 333})})});
           return Names{y};
         }},
        {"attention_with_an_empty_row",
         [](GraphBuilder& g) {
           const std::string scores =
               g.add("MatMul", {g.input({1, 2, 3, 5}), g.input({1, 2, 5, 9})});
           const std::string mask = g.constant(make_tensor<float>({3, 1}, {0, -INFINITY, 0}));
           const std::string weights = g.add("Softmax", {g.add("Add", {scores, mask})});
           const std::string guarded =
               g.add("Where", {g.add("IsNaN", {weights}), g.scalar(0), weights});
           return Names{g.add("MatMul", {guarded, g.input({1, 2, 9, 7})})};
         }},
        {"many_keys_with_the_first_masked_out",
         [](GraphBuilder& g) {
           const Tensor mask(DataType::float32, {900});
           std::fill_n(mask.data<float>(), 500, -INFINITY);
           const std::string scores =
               g.add("MatMul", {g.input({1, 2, 21, 5}), g.input({1, 2, 5, 900})});
           return Names{
               g.add("MatMul", {g.add("Softmax", {g.add("Add", {scores, g.constant(mask)})}),
                                g.input({1, 2, 900, 7})})};
         }},
    };
    list.insert(list.begin(), kernel_cases().begin(), kernel_cases().end());
    return list;
  }();
  return all;
}

class CpuKernels : public testing::TestWithParam<size_t> {};

TEST_P(CpuKernels, MatchTheReferenceOnEachInstructionSet) {
  const Graph graph = cases()[GetParam()].graph();
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    SCOPED_TRACE(instruction_set);
    check_every_tactic(graph, *cpu::create_backend(3, instruction_set), kFloat32);
  }
}

TEST_P(CpuKernels, RepeatExactlyAndAllocateNothing) {
  const Graph graph = cases()[GetParam()].graph();
  std::vector<Tensor> inputs, first;
  for (const GraphInput& input : graph.inputs)
    inputs.push_back(random_tensor(input.shape, inputs.size()).cast(input.type));
  const std::unique_ptr<Backend> backend = cpu::create_backend(2);
  const Runnable runnable(graph, *backend, inputs);
  runnable.run();
  for (const Tensor& output : runnable.outputs) first.push_back(output.clone());

  const int64_t before = allocations_so_far();
  for (int i = 0; i < 3; ++i) runnable.run();
  EXPECT_EQ(allocations_so_far(), before);
  for (size_t i = 0; i < first.size(); ++i)
    EXPECT_EQ(std::memcmp(runnable.outputs[i].data(), first[i].data(), first[i].bytes()), 0);
}

INSTANTIATE_TEST_SUITE_P(, CpuKernels, testing::Range<size_t>(0, cases().size()),
                         [](const auto& info) { return cases()[info.param].name; });

TEST(CpuFunctions, HoldOverTheWholeRange) {
  std::vector<float> values = {NAN, INFINITY, -INFINITY, 0, 88.7f, -100, 0.5f, 2.5f, -3.5f};
  for (float magnitude = 1e-42f; magnitude < 3e38f; magnitude *= 1.07f)
    values.insert(values.end(), {magnitude, -magnitude});
  const Tensor x = make_vector(values);
  // Results that only approach 0 are judged by their absolute error.
  const std::map<std::string, double> floors = {
      {"Ceil", 0}, {"Erf", 1e-44},  {"Exp", 1e-44},     {"Floor", 0}, {"Log", 0},
      {"Relu", 0}, {"Round", 0},    {"Sigmoid", 1e-37}, {"Sin", 0},   {"Softplus", 1e-37},
      {"Sqrt", 0}, {"Tanh", 1e-37}, {"Gelu", 2e-7},     {"Cos", 0},   {"Swish", 1e-35}};
  for (const std::string& instruction_set : cpu::instruction_sets())
    for (const auto& [op, floor] : floors) {
      GraphBuilder g;
      const Graph graph = g.finish({g.add(op, {g.input(x.shape())})});
      const std::unique_ptr<Backend> backend = cpu::create_backend(1, instruction_set);
      const Runnable runnable(graph, *backend, {x});
      runnable.run();
      const std::vector<double> got = to_vector<double>(runnable.outputs[0]);
      const std::vector<double> expected =
          to_vector<double>(evaluate(graph, {{graph.inputs[0].name, x}})[0]);
      for (size_t i = 0; i < got.size(); ++i) {
        const bool is_close = std::isfinite(expected[i]) ? std::abs(got[i] - expected[i]) <=
                                                               1e-6 * std::abs(expected[i]) + floor
                              : std::isnan(expected[i]) ? std::isnan(got[i])
                                                        : got[i] == expected[i];
        EXPECT_TRUE(is_close) << instruction_set << ": " << op << "(" << values[i] << ") is "
                              << got[i] << ", not " << expected[i];
        if (!is_close) break;
      }
    }
}

TEST(CpuFunctions, RankNanAboveAllAndBothZerosAlike) {
  std::vector<float> values(300, -1);
  values[7] = -0.0f;
  values[40] = 0;
  values[41] = -0.0f;
  values[100] = INFINITY;
  values[170] = -NAN;
  values[200] = -INFINITY;
  values[299] = NAN;
  const Tensor x = make_vector(values);
  const auto best = [&](const std::string& instruction_set, int64_t k, int64_t largest) {
    GraphBuilder g;
    const Names inputs{g.input(x.shape()), g.ints({k})};
    const Graph graph = g.finish(g.add_many("TopK", inputs, {{"largest", largest}}, 2));
    const std::unique_ptr<Backend> backend = cpu::create_backend(1, instruction_set);
    const Runnable runnable(graph, *backend, {x});
    runnable.run();
    return to_vector<int64_t>(runnable.outputs[1]);
  };
  for (const std::string& instruction_set : cpu::instruction_sets()) {
    EXPECT_EQ(best(instruction_set, 6, 1), (Ints{170, 299, 100, 7, 40, 41})) << instruction_set;
    EXPECT_EQ(best(instruction_set, 1, 1), Ints{170}) << instruction_set;
    EXPECT_EQ(best(instruction_set, 3, 0), (Ints{200, 0, 1})) << instruction_set;
  }
}

TEST(CpuBackend, NamesTheInstructionSetsThatItHas) {
  EXPECT_ERROR(cpu::create_backend(1, "mmx"), cpu::instruction_sets().front());
}

}  // namespace
}  // namespace ingot::test
