// A model with free sizes runs new ones on the kernels that its plan has.
#include <gmock/gmock.h>

#include "backend/cuda/launch.h"
#include "backend/cuda/small_model.h"
#include "ingot/log.h"

namespace ingot::test {
namespace {

/// A stem, residual and depthwise layers, a gate, a pyramid, and a head over all positions.
Graph detector() {
  GraphBuilder g;
  auto padded = [](int64_t stride, int64_t groups = 1) {
    return Attributes{{"pads", Ints(4, 1)}, {"strides", Ints{stride, stride}}, {"group", groups}};
  };
  const Attributes on_channels{{"axis", int64_t{1}}};
  const std::string stem =
      g.add("Relu", {g.conv(g.input({kFree, 3, kFree, kFree}), {32, 3, 3, 3}, padded(2))});
  const std::string fine = g.add("Add", {stem, g.conv(stem, {32, 32, 3, 3}, padded(1))});
  std::string coarse = g.conv(g.conv(fine, {32, 1, 3, 3}, padded(2, 32)), {64, 32, 1, 1});
  const std::string hidden = g.conv(g.add("GlobalAveragePool", {coarse}), {8, 64, 1, 1});
  coarse = g.add("Mul", {coarse, g.add("Sigmoid", {g.conv(hidden, {64, 8, 1, 1})})});
  coarse = g.add("MaxPool", {coarse}, {{"kernel_shape", Ints{3, 3}}, {"pads", Ints(4, 1)}});
  const std::string enlarged =
      g.add("Resize", {coarse, "", g.constant(make_vector(std::vector<float>{1, 1, 2, 2}))});
  const std::string joined = g.add("Concat", {fine, enlarged}, on_channels);

  std::vector<std::string> levels;
  for (const auto& [image, channels] : {std::pair(joined, 96), {coarse, 64}})
    levels.push_back(
        g.add("Reshape", {g.conv(image, {21, channels, 3, 3}, padded(1)), g.ints({0, 21, -1})}));
  return g.finish(
      {g.add("Softmax", {g.add("Concat", levels, {{"axis", int64_t{2}}})}, on_channels)});
}

/// One layer of a text encoder.
Graph encoder() {
  GraphBuilder g;
  auto dense = [&](const std::string& x, int64_t from, int64_t to) {
    return g.add("MatMul", {x, g.random({from, to}, 0.1f)});
  };
  const std::string x = dense(g.input({kFree, kFree, 16}), 16, 128);
  auto heads = [&](const Ints& order) {
    return g.add("Transpose", {g.add("Reshape", {dense(x, 128, 128), g.ints({0, 0, 2, 64})})},
                 {{"perm", order}});
  };
  const std::string scores = g.add("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
  const std::string weights = g.add("Softmax", {g.add("Mul", {scores, g.scalar(0.125f)})});
  const std::string mixed = g.add("Transpose", {g.add("MatMul", {weights, heads({0, 2, 1, 3})})},
                                  {{"perm", Ints{0, 2, 1, 3}}});
  const std::string sum =
      g.add("Add", {x, dense(g.add("Reshape", {mixed, g.ints({0, 0, 128})}), 128, 128)});
  return g.finish({g.add("LayerNormalization", {sum, g.random({128}), g.random({128})})});
}

class DriverGeneralKernels : public testing::TestWithParam<Precision> {
 protected:
  void SetUp() override { SKIP_WITHOUT_GPU(); }

  static void expect_no_compiling(const Graph& graph, const std::vector<Shapes>& built_for,
                                  const std::vector<Shape>& shapes) {
    Options options = on_gpu();
    options.precision = GetParam();
    options.shapes = built_for;
    const std::string plan = Engine::State::build(graph, options).serialize();

    std::string messages;
    const ScopedLogSink sink([&](Severity, std::string_view message) { messages += message; });
    Context context = Engine::deserialize(plan.data(), plan.size(), on_gpu()).create_context();
    for (const Shape& shape : shapes) {
      SCOPED_TRACE(to_string(shape));
      const Tensors inputs{{"x", random_tensor(shape, 1)}};
      const Tensor output = context.run(inputs).at(graph.outputs[0]);
      ASSERT_THAT(messages, testing::Not(testing::HasSubstr("compiled")));
      if (!is_stand_in_driver()) {
        EXPECT_LT(relative_error(output, evaluate(graph, inputs)[0]),
                  GetParam() == Precision::fp16 ? 5e-3 : 1e-5);
      }
    }
  }
};

TEST_P(DriverGeneralKernels, ADetectorTakesAnyImage) {
  std::vector<Shape> shapes{{1, 3, 8, 600}, {3, 3, 32, 32}};
  for (int64_t i = 0; i < 18; ++i) shapes.push_back({1 + i % 2, 3, 8 + 4 * (i % 7), 12 + 4 * i});
  expect_no_compiling(detector(), {{{"x", {1, 3, 64, 64}}}}, shapes);
}

TEST_P(DriverGeneralKernels, AnEncoderTakesAnyLength) {
  std::vector<Shape> shapes;
  for (const int64_t length :
       {2, 3, 7, 8, 16, 17, 31, 33, 63, 64, 65, 100, 112, 127, 129, 200, 256, 257, 300, 511})
    shapes.push_back({1 + length % 2, length, 16});
  expect_no_compiling(encoder(), {{{"x", {1, 128, 16}}}}, shapes);
}

TEST_P(DriverGeneralKernels, SoDoesAPlanThatWasBuiltForNoShape) {
  expect_no_compiling(detector(), {}, {{1, 3, 40, 28}, {2, 3, 12, 100}});
}

INSTANTIATE_TEST_SUITE_P(Driver, DriverGeneralKernels,
                         testing::Values(Precision::fp16, Precision::fp32),
                         [](const auto& info) { return std::string(to_string(info.param)); });

TEST(PassedSizes, DivideEveryNumberBelowTwoToThe31) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100'000; ++trial) {
    const uint32_t divisor = trial < 5000 ? trial + 1 : 1 + (random() >> (2 + trial % 29));
    const cuda::PassedSize size = cuda::passed_size(divisor);
    const uint32_t multiple = (random() >> 1) / divisor * divisor;
    for (const uint32_t n : {0u, uint32_t{INT32_MAX}, multiple, std::max(multiple, 1u) - 1}) {
      const auto high_word = static_cast<uint32_t>(uint64_t{n} * size.multiplier >> 32);
      ASSERT_EQ((n + high_word) >> size.shift, n / divisor) << n << " by " << divisor;
    }
  }
}

}  // namespace
}  // namespace ingot::test
