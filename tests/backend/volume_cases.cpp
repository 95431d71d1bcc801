#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;

KernelCase volume_convolution(const std::string& name, const Shape& input, const Shape& weights,
                              const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) {
            return Names{g.add("Relu", {g.conv(g.input(input), weights, attributes)})};
          }};
}

KernelCase transposed_volume(const std::string& name, const Shape& input, const Shape& weights,
                             int64_t outputs, const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) {
            const Names inputs{g.input(input), g.random(weights, 0.3f), g.random({outputs})};
            return Names{g.add("ConvTranspose", inputs, attributes)};
          }};
}

KernelCase volume_pooling(const std::string& name, const std::string& op, const Shape& input,
                          const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) { return Names{g.add(op, {g.input(input)}, attributes)}; }};
}

/// A stem, a block with a strided shortcut, and a block that is factored into space and time.
Names video_network(GraphBuilder& g) {
  const Attributes padded{{"pads", Ints(6, 1)}};
  const Attributes halving{{"pads", Ints(6, 1)}, {"strides", Ints(3, 2)}};
  const std::string stem =
      g.add("Relu", {g.conv(g.input({2, 3, 4, 6, 5}), {8, 3, 3, 3, 3}, padded)});
  const std::string shortcut = g.conv(stem, {16, 8, 1, 1, 1}, {{"strides", Ints(3, 2)}});
  const std::string block = g.add("Add", {g.conv(stem, {16, 8, 3, 3, 3}, halving), shortcut});
  const std::string in_space = g.conv(block, {11, 16, 1, 3, 3}, {{"pads", Ints{0, 1, 1, 0, 1, 1}}});
  return {g.conv(in_space, {8, 11, 3, 1, 1}, {{"pads", Ints{1, 0, 0, 1, 0, 0}}})};
}

}  // namespace

std::vector<KernelCase> volume_cases() {
  return {
      {"video_network", video_network},
      volume_convolution("volume_in_groups", {2, 6, 9, 5, 7}, {10, 3, 3, 2, 3},
                         {{"group", int64_t{2}},
                          {"strides", Ints{2, 1, 2}},
                          {"dilations", Ints{2, 2, 1}},
                          {"pads", Ints{0, 1, 2, 3, 0, 1}}}),
      volume_convolution("volume_without_padding", {1, 8, 5, 4, 4}, {8, 8, 2, 2, 2}, {}),
      volume_convolution(
          "depthwise_volume", {2, 11, 4, 6, 5}, {11, 1, 3, 3, 3},
          {{"group", int64_t{11}}, {"strides", Ints{1, 2, 2}}, {"pads", Ints(6, 1)}}),
      transposed_volume("volume_doubled", {2, 8, 2, 3, 4}, {8, 5, 2, 2, 2}, 5,
                        {{"strides", Ints(3, 2)}}),
      transposed_volume("volume_spread_in_groups", {1, 6, 3, 4, 3}, {6, 2, 3, 2, 4}, 4,
                        {{"group", int64_t{2}},
                         {"strides", Ints{2, 1, 3}},
                         {"dilations", Ints{1, 2, 1}},
                         {"pads", Ints{1, 0, 1, 1, 1, 0}},
                         {"output_padding", Ints{1, 0, 2}}}),
      volume_pooling("volume_maximum", "MaxPool", {2, 5, 7, 6, 9},
                     {{"kernel_shape", Ints{3, 2, 3}},
                      {"strides", Ints{2, 2, 1}},
                      {"dilations", Ints{1, 1, 2}},
                      {"pads", Ints{1, 0, 1, 1, 1, 0}}}),
      volume_pooling("volume_average", "AveragePool", {2, 9, 6, 5, 4},
                     {{"kernel_shape", Ints{3, 3, 2}},
                      {"strides", Ints{2, 2, 2}},
                      {"pads", Ints{1, 1, 0, 1, 0, 1}},
                      {"ceil_mode", int64_t{1}},
                      {"count_include_pad", int64_t{1}}}),
      volume_pooling("average_over_time", "AveragePool", {1, 8, 5, 3, 2},
                     {{"kernel_shape", Ints{2, 1, 1}}, {"pads", Ints{1, 0, 0, 0, 0, 0}}}),
  };
}

}  // namespace ingot::test
