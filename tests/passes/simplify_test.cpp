#include "passes/simplify.h"

#include <gtest/gtest.h>

#include <functional>

#include "ops/evaluate.h"
#include "ops/onnx_types.h"
#include "plan/plan.h"
#include "support/graph_builder.h"

namespace ingot {
namespace {

using namespace std::string_literals;
using test::GraphBuilder;
using test::Ints;
using Name = std::string;
using Names = std::vector<Name>;

struct Case {
  std::string name;
  /// The operators that must be left, in order.
  std::string left;
  /// Gives the outputs. `x` is 2x4x5x4.
  std::function<Names(GraphBuilder& g, Name x)> build;
};

Name batch_norm(GraphBuilder& g, const Name& x, int64_t channels) {
  return g.add("BatchNormalization",
               {x, g.random({channels}), g.random({channels}), g.random({channels}),
                g.add("Exp", {g.random({channels})})},
               {{"epsilon", 0.1f}});
}

Name layer_norm(GraphBuilder& g, const Name& x, const Ints& mean_axes, const Ints& variance_axes) {
  const Name centred = g.add("Sub", {x, g.add("ReduceMean", {x, g.ints(mean_axes)})});
  const Name variance =
      g.add("ReduceMean", {g.add("Pow", {centred, g.scalar(2)}), g.ints(variance_axes)});
  return g.add("Div", {centred, g.add("Sqrt", {g.add("Add", {variance, g.scalar(0.01f)})})});
}

Name mean_square(GraphBuilder& g, const Name& x) {
  return g.add("Add", {g.add("ReduceMean", {g.add("Mul", {x, x}), g.ints({-1})}), g.scalar(0.01f)});
}

/// The rows whose first element is positive are masked whole.
Name filled_attention(GraphBuilder& g, const Name& x, float fill) {
  const Name keys = g.add("Transpose", {x}, {{"perm", Ints{0, 1, 3, 2}}});
  const Name scores = g.add("Div", {g.add("MatMul", {x, keys}), g.scalar(2)});
  const Name limits = g.add("Slice", {x, g.ints({0}), g.ints({1}), g.ints({3})});
  const Name is_masked =
      g.add("Greater", {limits, g.constant(make_vector<float>({0, -1, -2, 0, -1}))});
  return g.add("MatMul",
               {g.add("Softmax", {g.add("Where", {is_masked, g.scalar(fill), scores})}), x});
}

Name erf_gate(GraphBuilder& g, const Name& x, float divisor) {
  return g.add("Add", {g.add("Erf", {g.add("Div", {x, g.scalar(divisor)})}), g.scalar(1)});
}

Name padded_conv(GraphBuilder& g, Names pad_inputs, const std::string& mode,
                 Attributes attributes = {}) {
  return g.conv(g.add("Pad", std::move(pad_inputs), {{"mode", mode}}), {3, 4, 3, 3},
                std::move(attributes));
}

/// The input is on a grid of quarters.
Name quantized_padded_conv(GraphBuilder& g, const Name& x, float scale_after_padding) {
  const auto rounded = [&](const Name& y, float scale) {
    const Name zero = g.constant(make_scalar<int8_t>(-3));
    const Name bytes = g.add("QuantizeLinear", {y, g.scalar(scale), zero});
    return g.add("DequantizeLinear", {bytes, g.scalar(scale), zero});
  };
  const Name padded = g.add("Pad", {rounded(x, 0.25f), g.ints({0, 0, 0, 0, 0, 0, 1, 1})});
  return g.conv(rounded(padded, scale_after_padding), {3, 4, 3, 3});
}

// clang-format off
const std::vector<Case> kCases = {
    {"unused", "Relu", [](auto& g, Name x) { g.conv(x, {3, 4, 1, 1}); return Names{g.add("Relu", {x})}; }},
    {"identities", "Relu", [](auto& g, Name x) {
       return Names{g.add("Relu", {g.add("Dropout", {g.add("Identity", {x})})})}; }},
    {"identity_as_output", "Identity", [](auto& g, Name x) { return Names{g.add("Identity", {g.add("Identity", {x})})}; }},
    {"dropout_mask", "Dropout", [](auto& g, Name x) { return g.add_many("Dropout", {x}, {}, 2); }},
    {"constants", "Add", [](auto& g, Name x) {
       const Name shared = g.add("Neg", {g.random({4})});
       return Names{g.add("Add", {x, g.add("Mul", {shared, shared})}), shared}; }},
    {"large_constants", "Expand", [](auto& g, Name) {
       return Names{g.add("Expand", {g.random({1}), g.ints({100, 100})}), g.add("Neg", {g.random({100, 100})})}; }},
    {"conv_chain", "Conv", [](auto& g, Name x) {
       Name y = batch_norm(g, g.add("Conv", {x, g.random({6, 2, 3, 3})}, {{"group", int64_t{2}}}), 6);
       y = g.add("Add", {g.random({6, 1, 1}), g.add("Mul", {y, g.random({1, 6, 1, 1})})});
       y = g.add("Sub", {g.scalar(3), g.add("Sub", {y, g.random({6, 1, 1})})});
       return Names{g.add("Div", {y, g.scalar(7)})}; }},
    {"transposed_conv", "ConvTranspose", [](auto& g, Name x) {
       return Names{batch_norm(g, g.add("ConvTranspose", {x, g.random({4, 3, 2, 2})}, {{"group", int64_t{2}}}), 6)}; }},
    {"gemm", "Flatten Gemm Gemm", [](auto& g, Name x) {
       const Name y = g.add("Gemm", {g.add("Flatten", {x}), g.random({80, 7}), g.random({1, 7})},
                            {{"alpha", 0.5f}, {"beta", 3.0f}});
       const Name z = g.add("Gemm", {batch_norm(g, y, 7), g.random({3, 7})}, {{"transB", int64_t{1}}});
       return Names{g.add("Mul", {z, g.random({3})})}; }},
    {"shared_weights", "Conv Conv", [](auto& g, Name x) {
       const Name weights = g.random({3, 4, 1, 1});
       return Names{batch_norm(g, g.add("Conv", {x, weights}), 3), g.add("Conv", {x, weights})}; }},
    {"conv_as_output", "Conv BatchNormalization", [](auto& g, Name x) {
       const Name y = g.conv(x, {3, 4, 1, 1});
       return Names{y, batch_norm(g, y, 3)}; }},
    {"scale_along_width", "Conv Mul", [](auto& g, Name x) {
       return Names{g.add("Mul", {g.conv(x, {4, 4, 1, 1}), g.random({4})})}; }},
    {"scale_of_higher_rank", "Conv Mul", [](auto& g, Name x) {
       return Names{g.add("Mul", {g.conv(x, {4, 4, 1, 1}), g.random({1, 1, 1, 1, 1})})}; }},
    {"reciprocal", "Conv Div", [](auto& g, Name x) { return Names{g.add("Div", {g.scalar(1), g.conv(x, {4, 4, 1, 1})})}; }},
    {"infinite_scale", "Conv Div Sign", [](auto& g, Name x) {
       return Names{g.add("Sign", {g.add("Div", {g.conv(x, {4, 4, 1, 1}), g.scalar(0)})})}; }},
    {"padding", "Conv", [](auto& g, Name x) {
       return Names{padded_conv(g, {x, g.ints({0, 0, 1, 0, 0, 0, 2, 3})}, "constant", {{"pads", Ints{0, 1, 1, 0}}})}; }},
    {"other_padding", "Pad Conv Pad Conv Pad Conv Pad Conv", [](auto& g, Name x) {
       const Name pads = g.ints({0, 0, 1, 1, 0, 0, 1, 1});
       return Names{padded_conv(g, {x, pads}, "reflect"), padded_conv(g, {x, pads, g.scalar(1)}, "constant"),
                    padded_conv(g, {x, pads}, "constant", {{"auto_pad", "SAME_UPPER"s}}),
                    padded_conv(g, {x, g.ints({1, 0, 0, 0, 0, 0, 0, 0})}, "constant")}; }},
    {"quantised_padding", "QuantizeLinear DequantizeLinear Conv", [](auto& g, Name x) {
       return Names{quantized_padded_conv(g, x, 0.25f)}; }},
    {"padding_on_another_grid", "QuantizeLinear DequantizeLinear Pad QuantizeLinear DequantizeLinear Conv", [](auto& g, Name x) {
       return Names{quantized_padded_conv(g, x, 0.5f)}; }},
    {"layer_norm", "Standardize Standardize Standardize", [](auto& g, Name x) {
       return Names{layer_norm(g, x, {-1}, {-1}), layer_norm(g, x, {-2, -1}, {-1, -2}), layer_norm(g, x, {1}, {1})}; }},
    {"mean_of_other_axes", "ReduceMean Sub Standardize", [](auto& g, Name x) {
       return Names{layer_norm(g, x, {-1}, {-2, -1})}; }},
    {"rms_norm", "Standardize Standardize Standardize Standardize", [](auto& g, Name x) {
       const Name radicand = mean_square(g, g.add("Cast", {x}, {{"to", to_onnx_type(DataType::float32)}}));
       const Name root = g.add("Sqrt", {radicand});
       return Names{g.add("Div", {x, root}), g.add("Mul", {x, g.add("Reciprocal", {root})}),
                    g.add("Mul", {g.add("Div", {g.scalar(1), root}), x}),
                    g.add("Mul", {x, g.add("Pow", {radicand, g.scalar(-0.5f)})})}; }},
    {"norm_of_another_tensor", "Relu Mul ReduceMean Add Sqrt Div", [](auto& g, Name x) {
       return Names{g.add("Div", {x, g.add("Sqrt", {mean_square(g, g.add("Relu", {x}))})})}; }},
    {"filled_scores", "Transpose MatMul Div Slice Greater Where Add Softmax MatMul", [](auto& g, Name x) {
       return Names{filled_attention(g, x, -1e4f)}; }},
    {"scores_filled_with_a_small_number", "Transpose MatMul Div Slice Greater Where Softmax MatMul", [](auto& g, Name x) {
       return Names{filled_attention(g, x, -3)}; }},
    {"gelu", "Mul Gelu Gelu", [](auto& g, Name input) {
       const Name x = g.add("Mul", {input, g.scalar(2)}), gate = erf_gate(g, x, std::sqrt(2.0f));
       return Names{g.add("Mul", {g.add("Mul", {x, gate}), g.scalar(0.5f)}),
                    g.add("Mul", {g.add("Mul", {x, g.scalar(0.5f)}), gate})}; }},
    {"tanh_gelu", "Gelu", [](auto& g, Name x) {
       const Name sum = g.add("Add", {x, g.add("Mul", {g.scalar(0.044715f), g.add("Pow", {x, g.scalar(3)})})});
       const Name gate = g.add("Add", {g.scalar(1), g.add("Tanh", {g.add("Mul", {sum, g.scalar(0.7978846f)})})});
       return Names{g.add("Mul", {g.scalar(0.5f), g.add("Mul", {x, gate})})}; }},
    {"not_quite_gelu", "Div Erf Add Mul Mul", [](auto& g, Name x) {
       return Names{g.add("Mul", {g.add("Mul", {x, erf_gate(g, x, 1.41f)}), g.scalar(0.5f)})}; }},
};
// clang-format on

TEST(Simplify, LeavesTheExpectedNodesAndTheSameResults) {
  for (const Case& item : kCases) {
    SCOPED_TRACE(item.name);
    GraphBuilder builder;
    const Tensors inputs = {
        {builder.input({kFree, 4, kFree, kFree}), test::random_tensor({2, 4, 5, 4}, 1)}};
    const Graph original = builder.finish(item.build(builder, inputs.begin()->first));
    const std::string digest = digest_of(original);
    Graph graph = original;
    simplify(graph);

    check_structure(graph);
    std::string left;
    for (const Node& node : graph.nodes) left += (left.empty() ? "" : " ") + node.op;
    EXPECT_EQ(left, item.left);
    EXPECT_EQ(graph.outputs, original.outputs);
    EXPECT_EQ(digest_of(original), digest) << "shared constants were written to";
    for (const auto& [name, constant] : graph.constants)
      EXPECT_TRUE(count_readers(graph).contains(name)) << name;
    const std::vector<Tensor> got = evaluate(graph, inputs), expected = evaluate(original, inputs);
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_LT(test::relative_error(got[i], expected[i]), 1e-6);
  }
}

TEST(Simplify, KeepsWhatABodyCaptures) {
  GraphBuilder g;
  const Name conv = g.conv(g.input({1, 4, 2, 2}), {3, 4, 1, 1}), copy = g.add("Identity", {conv});
  const Name norm = batch_norm(g, conv, 3);
  Graph graph = g.finish({norm, g.add("If", {g.input({}, DataType::boolean)})});
  const auto branch = std::make_shared<Graph>(Graph{.outputs = {copy}});
  graph.nodes.back().bodies = {{"then_branch", branch}, {"else_branch", branch}};
  simplify(graph);
  check_structure(graph);
  EXPECT_EQ(graph.nodes.size(), 4);
}

}  // namespace
}  // namespace ingot
