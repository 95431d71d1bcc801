#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;

constexpr DataType kSigned = DataType::int8;
constexpr DataType kUnsigned = DataType::uint8;

/// Evenly spread over [low, high].
std::string random_bytes(GraphBuilder& g, const Shape& shape, DataType type, int low, int high) {
  std::mt19937 generator(element_count(shape));
  std::vector<int32_t> values(element_count(shape));
  for (int32_t& value : values) value = std::uniform_int_distribution(low, high)(generator);
  return g.constant(make_tensor(shape, values).cast(type));
}

/// The int32 sums, which are compared exactly, and their Cast.
Names with_reals(GraphBuilder& g, const std::string& sums) {
  return {sums, g.add("Cast", {sums}, {{"to", int64_t{1}}})};
}

Names quantized_dense_layer(GraphBuilder& g) {
  const Names x = g.add_many("DynamicQuantizeLinear", {g.input({2, 9, 300})}, {}, 3);
  const std::string weights = random_bytes(g, {300, 70}, kSigned, -127, 127);
  const std::string sums = g.add("MatMulInteger", {x[0], weights, x[2]});
  return {x[0], x[1], x[2], g.add("Mul", {with_reals(g, sums)[1], x[1]})};
}

/// As ONNX Runtime's quantiser writes a layer, with a residual and an activation.
Names scaled_dense_layer(GraphBuilder& g) {
  const Names x = g.add_many("DynamicQuantizeLinear", {g.input({1, 3, 40})}, {}, 3);
  const std::string weights = random_bytes(g, {40, 1100}, kSigned, -127, 127);
  const std::string sums = g.add("MatMulInteger", {x[0], weights, x[2]});
  const std::string scales = g.add("Mul", {x[1], g.random({1100}, 0.01f)});
  const std::string y = g.add("Mul", {with_reals(g, sums)[1], scales});
  const std::string biased = g.add("Add", {g.random({1100}), y});
  return {g.add("Relu", {g.add("Add", {biased, g.input({1, 3, 1100})})})};
}

Names quantized_constants(GraphBuilder& g) {
  const std::string zeros = g.add("Mul", {g.input({5}), g.scalar(0)});
  const std::string negative = g.add("Neg", {g.add("Abs", {g.input({})})});
  Names outputs = g.add_many("DynamicQuantizeLinear", {zeros}, {}, 3);
  for (const std::string& output : g.add_many("DynamicQuantizeLinear", {negative}, {}, 3))
    outputs.push_back(output);
  return outputs;
}

Names padded_integer_convolution(GraphBuilder& g) {
  const Names inputs{g.input({2, 20, 7, 6}, kUnsigned),
                     random_bytes(g, {9, 20, 3, 3}, kUnsigned, 0, 255), g.input({}, kUnsigned),
                     random_bytes(g, {9}, kUnsigned, 110, 140)};
  const Attributes window{{"pads", Ints{1, 2, 0, 1}}, {"strides", Ints{1, 2}}};
  return with_reals(g, g.add("ConvInteger", inputs, window));
}

KernelCase grouped_integer_convolution(const std::string& name, int64_t groups) {
  return {name, [=](GraphBuilder& g) {
            const Names inputs{g.input({1, 12, 19}, kSigned),
                               random_bytes(g, {12, 12 / groups, 5}, kUnsigned, 0, 255),
                               random_bytes(g, {}, kSigned, -9, -9),
                               random_bytes(g, {}, kUnsigned, 120, 120)};
            return Names{g.add("ConvInteger", inputs, {{"pads", Ints{2, 2}}, {"group", groups}})};
          }};
}

}  // namespace

std::vector<KernelCase> integer_product_cases() {
  return {
      {"quantized_dense_layer", quantized_dense_layer},
      {"scaled_dense_layer", scaled_dense_layer},
      {"quantized_constants", quantized_constants},
      {"padded_integer_convolution", padded_integer_convolution},
      grouped_integer_convolution("integer_convolution_in_groups", 3),
      grouped_integer_convolution("depthwise_integer_convolution", 12),
  };
}

}  // namespace ingot::test
