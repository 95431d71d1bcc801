// Kernels find packed weights by their source's address, so each shape must get the same tensors.
#include <gmock/gmock.h>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "lower/lower.h"
#include "support/graph_builder.h"
#include "support/resources.h"

namespace ingot {
namespace {

using test::GraphBuilder;
using test::Ints;

std::vector<const void*> addresses_of_constants(const StepList& step_list) {
  std::vector<const void*> addresses;
  for (const Step& step : step_list.steps) {
    if (step.as<Opaque>()) ADD_FAILURE() << step.as<Opaque>()->node.title() << " has no rule";
    const auto* convolution = step.as<Convolution>();
    if (!convolution) continue;
    addresses.push_back(convolution->filter.values.data());
    addresses.push_back(convolution->bias.data());
    addresses.push_back(convolution->scales.data());
  }
  for (const Storage& storage : step_list.storage)
    if (storage.is_used() && storage.constant) addresses.push_back(storage.constant.data());
  return addresses;
}

/// The graph's one input is an image of 16 channels.
void expect_same_constants_at_two_sizes(const Graph& graph) {
  const auto cpu = cpu::create_backend(1);
  const auto gpu = cuda::create_backend({90, 132, 227 * 1024});
  for (const Backend* backend : {cpu.get(), gpu.get()}) {
    const LayerArithmetics arithmetics{backend == gpu.get() ? kFloat16 : kFloat32};
    const DataType type = graph.inputs[0].type;
    DerivedConstants derived;
    const StepList small = lower(graph, {{{type, {1, 16, 5, 16}}}}, *backend, arithmetics, derived);
    const StepList large = lower(graph, {{{type, {2, 16, 9, 16}}}}, *backend, arithmetics, derived);
    EXPECT_THAT(addresses_of_constants(small), testing::Not(testing::IsEmpty()));
    EXPECT_EQ(addresses_of_constants(small), addresses_of_constants(large));
  }
}

std::string image(GraphBuilder& g, DataType type = DataType::float32) {
  return g.input({kFree, 16, kFree, 16}, type);
}

std::string byte(GraphBuilder& g, uint8_t value) { return g.constant(make_scalar(value)); }

std::string dequantized_weights(GraphBuilder& g, const Shape& shape, uint8_t zero_point) {
  const Tensor values(DataType::uint8, shape);
  for (int64_t i = 0; i < values.size(); ++i) values.data<uint8_t>()[i] = i * 37 % 256;
  return g.add("DequantizeLinear", {g.constant(values), g.scalar(0.01f), byte(g, zero_point)});
}

std::string on_grid(GraphBuilder& g, const std::string& x) {
  const std::string scale = g.scalar(0.1f);
  const std::string zero_point = byte(g, 7);
  const std::string integers = g.add("QuantizeLinear", {x, scale, zero_point});
  return g.add("DequantizeLinear", {integers, scale, zero_point});
}

TEST(SharedWeights, InFloat16) {
  GraphBuilder g;
  auto half = [&](const Shape& shape) {
    return g.constant(test::random_tensor(shape, 1).cast(DataType::float16));
  };
  std::string y = g.add("Conv", {image(g, DataType::float16), half({16, 16, 3, 1}), half({16})});
  y = g.add("Add", {g.add("MatMul", {y, half({16, 8})}), half({8})});
  expect_same_constants_at_two_sizes(g.finish({g.add("Mul", {y, half({8})})}));
}

TEST(SharedWeights, OfTransposedConvolutionsAndBatchNorms) {
  GraphBuilder g;
  const std::string y =
      g.add("ConvTranspose", {image(g), g.random({16, 8, 3, 3})}, {{"strides", Ints{2, 2}}});
  const std::string variance = g.add("Abs", {g.random({8})});
  expect_same_constants_at_two_sizes(g.finish(
      {g.add("BatchNormalization", {y, g.random({8}), g.random({8}), g.random({8}), variance})}));
}

TEST(SharedWeights, ThatAreDequantized) {
  GraphBuilder g;
  const std::string y = g.add("Conv", {image(g), dequantized_weights(g, {8, 16, 1, 1}, 128)});
  const std::string transposed = g.add("Transpose", {dequantized_weights(g, {4, 16}, 100)});
  expect_same_constants_at_two_sizes(g.finish({g.add("MatMul", {y, transposed})}));
}

TEST(SharedWeights, ThatStayIntegers) {
  for (const uint8_t zero_point : {128, 90}) {
    GraphBuilder g;
    const std::string weights = dequantized_weights(g, {16, 16, 1, 1}, zero_point);
    expect_same_constants_at_two_sizes(g.finish({g.add("Conv", {on_grid(g, image(g)), weights})}));
  }
}

TEST(SharedWeights, IntegersAreNotAlsoKeptAsRealNumbers) {
  constexpr int64_t kWidth = 512;
  GraphBuilder g;
  const std::string x = on_grid(g, g.input({1, kWidth}));
  const Graph graph =
      g.finish({g.add("MatMul", {x, dequantized_weights(g, {kWidth, kWidth}, 128)})});
  const auto backend = cpu::create_backend(1);
  DerivedConstants derived;
  const int64_t before = test::heap_bytes();
  lower(graph, {{{DataType::float32, {1, kWidth}}}}, *backend, {}, derived);
  EXPECT_LT(test::heap_bytes() - before, 2 * kWidth * kWidth);
}

TEST(DerivedConstants, ComputesOnceFromConstantsAndKeepsNothingElse) {
  GraphBuilder g;
  const Graph graph = g.finish({g.random({4})});
  const Tensor& weights = graph.constants.begin()->second;
  DerivedConstants derived;
  derived.add_constants_of(graph);
  int computations = 0;
  auto copy_of = [&](const Tensor& source) {
    return derived.get({source}, "copy", [&] {
      ++computations;
      return source.clone();
    });
  };
  for (int i = 0; i < 3; ++i) copy_of(copy_of(weights));
  EXPECT_EQ(computations, 2);
  EXPECT_EQ(copy_of(weights.reshaped({2, 2})).shape(), (Shape{2, 2}));

  computations = 0;
  const Tensor passing = weights.clone();
  for (int i = 0; i < 3; ++i) copy_of(passing);
  EXPECT_EQ(computations, 3);
}

}  // namespace
}  // namespace ingot
