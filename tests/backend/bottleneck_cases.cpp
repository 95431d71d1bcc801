// Depthwise convolutions with pointwise ones beside them.
#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

struct InvertedBlock {
  Shape input;
  /// 0 for no expansion.
  int64_t hidden;
  /// 0 for no projection.
  int64_t outputs;
  Ints window;
  Attributes geometry;
  string activation;
  bool is_residual = false;
};

KernelCase inverted(const string& name, const InvertedBlock& block) {
  return {name, [=](GraphBuilder& g) {
            const int64_t channels = block.input[1];
            const int64_t hidden = block.hidden > 0 ? block.hidden : channels;
            const string input = inside(g, g.input(block.input));
            string x = input;
            if (block.hidden > 0)
              x = g.add(block.activation, {g.conv(x, {hidden, channels, 1, 1})});
            Attributes attributes = block.geometry;
            attributes["group"] = hidden;
            x = g.conv(x, {hidden, 1, block.window[0], block.window[1]}, attributes);
            x = g.add(block.activation, {x});
            if (block.outputs > 0) x = g.conv(x, {block.outputs, hidden, 1, 1});
            return Names{inside(g, block.is_residual ? g.add("Add", {x, input}) : x)};
          }};
}

/// Nothing but the mean reads the depthwise layer's result.
Names depthwise_then_mean(GraphBuilder& g) {
  const string expanded = g.add("Relu", {g.conv(g.input({2, 8, 7, 9}), {34, 8, 1, 1})});
  return {g.add("GlobalAveragePool", {g.conv(expanded, {34, 1, 3, 3}, padded(1, 1, 34))})};
}

}  // namespace

// A sigmoid makes something of the zeros that stand for padding and for missing channels.
std::vector<KernelCase> bottleneck_cases() {
  const Attributes same{{"pads", Ints{1, 1, 1, 1}}};
  const Attributes halving{{"pads", Ints{1, 2, 2, 2}}, {"strides", Ints{2, 2}}};
  const Attributes dilated{{"pads", Ints{2, 0, 2, 1}}, {"dilations", Ints{2, 3}}};
  return {inverted("inverted_bottleneck", {{2, 24, 17, 19}, 72, 24, {3, 3}, same, "Relu", true}),
          inverted("halving_bottleneck", {{1, 19, 21, 35}, 58, 37, {5, 5}, halving, "Sigmoid"}),
          inverted("separable_convolution", {{2, 42, 9, 20}, 0, 70, {3, 2}, dilated, "HardSwish"}),
          {"depthwise_then_mean", depthwise_then_mean}};
}

}  // namespace ingot::test
