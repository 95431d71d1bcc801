// Lowering rewrites some layers by their geometry, and some only for a GPU. The CPU's kernels show
// on random geometries that no result changes.
#include <gtest/gtest.h>

#include <random>

#include "backend/cpu/backend.h"
#include "backend/harness.h"
#include "engine/random_graph.h"
#include "ops/evaluate.h"
#include "schedule/support.h"
#include "steps/describe.h"

namespace ingot::test {
namespace {

using std::string;

/// Gets a GPU's rewrites, in steps that the CPU can run.
class WideningCpu final : public Backend {
 public:
  explicit WideningCpu(Backend& cpu) : cpu_(cpu) {}

  bool prefers_wide_steps() const override { return true; }

  const std::shared_ptr<Processor>& processor() const override { return cpu_.processor(); }
  string identity() const override { return cpu_.identity(); }
  int64_t channel_alignment(DataType type) const override { return cpu_.channel_alignment(type); }
  bool convolution_input(const Convolution& convolution, const View& input) const override {
    return input.offset % 8 == 0 && cpu_.convolution_input(convolution, input);
  }
  bool accepts(const Step& step) const override { return cpu_.accepts(step); }
  std::vector<Tactic> tactics(const StepList& step_list, size_t first) override {
    return cpu_.tactics(step_list, first);
  }
  Replay record(std::vector<const Kernel*> kernels, Predecessors predecessors) override {
    return cpu_.record(std::move(kernels), std::move(predecessors));
  }
  Stopwatch stopwatch(const Kernel& kernel, const Addresses& at, StreamHandle stream) override {
    return cpu_.stopwatch(kernel, at, stream);
  }

 private:
  Backend& cpu_;
};

class RandomLayers {
 public:
  explicit RandomLayers(unsigned seed) : random_(seed) {}

  string transposed_convolution() {
    const int64_t groups = between(1, 3);
    const Shape weights{groups * between(1, 3), between(1, 4), between(2, 5), between(2, 5)};
    const Attributes attributes{{"strides", Ints{2, between(1, 2)}},
                                {"pads", several(4, 0, 2)},
                                {"output_padding", Ints{between(0, 1), 0}},
                                {"group", groups}};
    const string y = g.add("ConvTranspose", {image(weights[0], 4), g.random(weights)}, attributes);
    return g.add("Mul", {g.add("Relu", {y}), g.random({groups * weights[1], 1, 1})});
  }

  string convolution_with_few_outputs() {
    const Shape weights{between(1, 4), 60, between(3, 4), between(3, 7)};
    const Attributes attributes{{"strides", Ints{between(1, 2), 1}},
                                {"dilations", Ints{between(1, 2), 1}},
                                {"pads", several(4, 0, 3)}};
    return g.add("Tanh", {g.conv(image(weights[1], 7), weights, attributes)});
  }

  string convolution_of_doubled_image() {
    const int64_t channels = between(16, 19);
    const float across = between(0, 4) == 0 ? 3 : 2;
    const Attributes rounding{
        {"nearest_mode", string(between(0, 1) == 0 ? "floor" : "round_prefer_floor")}};
    const string scales = g.constant(make_vector<float>({1, 1, 2, across}));
    const string doubled = g.add("Resize", {image(channels, 1), "", scales}, rounding);
    const Attributes padding{{"pads", Ints{1, 1, 1, between(0, 4) == 0 ? 0 : 1}}};
    return g.add("Relu", {g.conv(doubled, {between(16, 19), channels, 3, 3}, padding)});
  }

  string expected_value() {
    const int64_t classes = between(2, 9);
    if (between(0, 1) == 0)
      return g.add("MatMul",
                   {g.add("Softmax", {g.input({2, 3, classes})}), g.random({classes, 1})});
    const string shares = g.add("Softmax", {image(classes, 3)}, {{"axis", between(1, 2)}});
    return g.conv(shares, {1, classes, 1, 1}, {{"pads", Ints{0, 0, 0, between(0, 3) / 3}}});
  }

  string sums_that_two_read() {
    const std::vector<string> sides = g.add_many(
        "Split", {tokens({2, 4, 6})}, {{"axis", between(0, 2)}, {"num_outputs", int64_t{2}}}, 2);
    const string low = g.add("Sub", {g.scalar(1), sides[0]});
    const string high = g.add("Abs", {sides[between(0, 1)]});
    return g.add("Concat", {g.add("Add", {low, high}), g.add("Mul", {high, low})},
                 {{"axis", between(0, 2)}});
  }

  string channel_shuffles() {
    const int64_t half = 2 * between(1, 5);
    const int64_t groups = between(0, 3) == 0 ? half : 2;
    string x = g.conv(g.input({2, 3, 4, 5}), {2 * half, 3, 1, 1});
    for (int unit = 0; unit < 3; ++unit) {
      const std::vector<string> halves =
          g.add_many("Split", {x}, {{"axis", kOne}, {"num_outputs", int64_t{2}}}, 2);
      const string branch = g.conv(halves[1], {half, half, 1, 1});
      const string both = g.add("Concat", {halves[0], branch}, {{"axis", kOne}});
      const string grouped = g.add("Reshape", {both, g.ints({2, groups, -1, 4, 5})});
      const string turned = g.add("Transpose", {grouped}, {{"perm", Ints{0, 2, 1, 3, 4}}});
      x = g.add("Reshape", {turned, g.ints({2, -1, 4, 5})});
    }
    return x;
  }

  string large_pooling() {
    const Ints size = several(2, 8, 9);
    const bool overlaps = between(0, 1) == 1;
    const Attributes attributes{{"kernel_shape", size},
                                {"strides", overlaps ? several(2, 1, 3) : size},
                                {"pads", several(4, 0, overlaps ? 4 : 0)},
                                {"ceil_mode", between(0, 1)}};
    return g.add(between(0, 2) == 0 ? "AveragePool" : "MaxPool", {image(5, 16)}, attributes);
  }

  string swapped_halves() {
    const int64_t axis = between(0, 3);
    const std::vector<string> halves = g.add_many("Split", {tokens({2, 4, 6, 8})},
                                                  {{"axis", axis}, {"num_outputs", int64_t{2}}}, 2);
    const string first = g.add("Neg", {halves[between(0, 1)]});
    const string second = g.add(between(0, 1) == 0 ? "Identity" : "Relu", {halves[0]});
    return g.add("Mul", {g.add("Concat", {first, second}, {{"axis", axis}}), g.random({6, 8})});
  }

  string rolls_and_windows() {
    string x = tokens({2, 4, 6, 16});
    for (int64_t moves = between(2, 5); moves > 0; --moves)
      x = between(0, 2) == 0 ? in_windows(x) : rolled(x, between(0, 2));
    return g.add("Softmax", {x});
  }

  string norm_of_reshaped_image() {
    const int64_t groups = Ints{1, 2, 3, 4}[between(0, 3)];
    const Shape shape{between(1, 2), 6, 2 * between(1, 3), between(1, 5)};
    const string x = g.conv(g.input(shape), {6, 6, 1, 1});
    const auto filled = [&](float value) {
      return g.constant(make_vector(std::vector<float>(groups, value)));
    };
    const string y =
        g.add("InstanceNormalization", {g.add("Reshape", {x, g.ints({0, groups, -1})}),
                                        filled(between(0, 3) == 0 ? 2 : 1), filled(0)});
    return g.add("Reshape", {y, g.ints(between(0, 3) == 0 ? Ints{-1, 2} : shape)});
  }

  GraphBuilder g;

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  Ints several(size_t count, int64_t low, int64_t high) {
    Ints values(count);
    for (int64_t& value : values) value = between(low, high);
    return values;
  }
  string image(int64_t channels, int64_t least_side) {
    const Ints sides = several(2, least_side, least_side + 6);
    return g.input({between(1, 2), channels, sides[0], sides[1]});
  }
  string tokens(const Shape& shape) {
    return g.add("MatMul", {g.input(shape), g.random({shape.back(), shape.back()}, 0.3f)});
  }
  string rolled(const string& x, int64_t axis) {
    const string tail = g.add("Slice", {x, g.ints({1}), g.ints({99}), g.ints({axis})});
    const string head = g.add("Slice", {x, g.ints({0}), g.ints({1}), g.ints({axis})});
    return g.add("Concat", {tail, head}, {{"axis", axis}});
  }
  string in_windows(const string& x) {
    const string cut = g.add("Reshape", {x, g.ints({2, 2, 2, 2, 3, 16})});
    const string windows = g.add("Transpose", {cut}, {{"perm", Ints{0, 1, 3, 2, 4, 5}}});
    return g.add("Reshape", {windows, g.ints({2, 4, 6, 16})});
  }

  std::mt19937 random_;
};

/// Some seeds must reach a step that `is_rewritten`.
void expect_right_results(string (RandomLayers::*layers)(),
                          const std::function<bool(const Step&, const StepList&)>& is_rewritten) {
  const std::unique_ptr<Backend> cpu = cpu::create_backend(1);
  const WideningCpu widening(*cpu);
  int rewritten = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    RandomLayers random(seed);
    const Graph graph = random.g.finish({(random.*layers)()});
    const StepList step_list = lower_case(graph, widening, kFloat32);
    rewritten += std::ranges::any_of(
        step_list.steps, [&](const Step& step) { return is_rewritten(step, step_list); });
    const Tensor input = random_tensor(graph.inputs[0].shape, seed);
    const Tensor expected = evaluate(graph, {{graph.inputs[0].name, input}})[0];
    EXPECT_LT(relative_error(run_guesses(step_list, *cpu, input), expected), 1e-5) << seed;
  }
  EXPECT_GE(rewritten, 5);
}

bool mentions(const Step& step, const string& sign) {
  return signature(step).find(sign) != string::npos;
}

void expect_right_results(string (RandomLayers::*layers)(), const string& sign) {
  expect_right_results(layers,
                       [&](const Step& step, const StepList&) { return mentions(step, sign); });
}

TEST(Rewrites, ChangeNoResultOfARandomGraph) {
  const std::unique_ptr<Backend> cpu = cpu::create_backend(1);
  const WideningCpu widening(*cpu);
  int checked = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    Graph graph = random_graph(seed);
    if (std::ranges::any_of(graph.nodes, has_data_dependent_shape)) continue;
    const Tensors named = random_inputs(graph, 0);
    std::vector<Tensor> inputs;
    for (GraphInput& input : graph.inputs) {
      input.shape = input.default_shape;
      inputs.push_back(named.at(input.name));
    }
    const StepList step_list = lower_case(graph, widening, kFloat32);
    if (std::ranges::any_of(step_list.steps, [](const Step& step) { return step.as<Opaque>(); }))
      continue;
    const std::vector<Tensor> expected = evaluate(graph, named);
    const std::vector<Tensor> outputs = run_guesses(step_list, *cpu, inputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      EXPECT_LT(error_of(outputs[i], expected[i]), 1e-4) << seed << "\n" << listing(graph);
    ++checked;
  }
  EXPECT_GT(checked, 150);
}

TEST(Rewrites, OfATransposedConvolutionIntoItsPhases) {
  expect_right_results(&RandomLayers::transposed_convolution, "convolution 1x2");
}
TEST(Rewrites, OfFewOutputsIntoColumns) {
  expect_right_results(&RandomLayers::convolution_with_few_outputs, "sum");
}
TEST(Rewrites, OfAConvolutionOfADoubledImageIntoItsPhases) {
  expect_right_results(&RandomLayers::convolution_of_doubled_image, "convolution 2x2");
}
TEST(Rewrites, OfALayerAfterASoftmaxIntoASum) {
  expect_right_results(&RandomLayers::expected_value, "sum");
}
TEST(Rewrites, OfAShortMapIntoItsReaders) {
  expect_right_results(&RandomLayers::sums_that_two_read, [](const Step& step, const StepList&) {
    return mentions(step, " abs") && mentions(step, " sub");
  });
}
TEST(Rewrites, OfAShuffleIntoTheCopiesOfItsHalves) {
  expect_right_results(&RandomLayers::channel_shuffles, [](const Step& step, const StepList& list) {
    const View& written = step.output();
    return written.rank() == 5 && written.size() < list.storage[written.storage].whole.size();
  });
}
TEST(Rewrites, OfLargeWindowsIntoLines) {
  expect_right_results(&RandomLayers::large_pooling, "max pooling 1x");
}
TEST(Rewrites, OfHalvesIntoOneMap) {
  expect_right_results(&RandomLayers::swapped_halves, "select");
}
TEST(Rewrites, OfCopiesIntoOneMove) {
  expect_right_results(&RandomLayers::rolls_and_windows, "resample");
}
TEST(Rewrites, OfAReshapedNormOntoItsImage) {
  expect_right_results(&RandomLayers::norm_of_reshaped_image, "norm2x3x4");
}

}  // namespace
}  // namespace ingot::test
