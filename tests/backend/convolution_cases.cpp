// Convolutions of real numbers, plain and transposed, and the blocks around them.
#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

KernelCase convolution(const string& name, const Shape& input, const Shape& weights,
                       const Attributes& attributes) {
  return {name, [=](GraphBuilder& g) {
            return Names{inside(g, g.add("Relu", {g.conv(g.input(input), weights, attributes)}))};
          }};
}

/// Squeeze and excitation, and a residual.
KernelCase gate(const string& name, const Shape& input, int64_t hidden) {
  return {name, [=](GraphBuilder& g) {
            const string skipped = g.input(input),
                         x = g.add("Relu",
                                   {g.conv(skipped, {input[1], 1, 1, 1}, padded(0, 1, input[1]))});
            const string squeezed =
                g.add("Tanh", {g.conv(g.add("GlobalAveragePool", {x}), {hidden, input[1], 1, 1})});
            const string gates = g.add("Sigmoid", {g.conv(squeezed, {input[1], hidden, 1, 1})});
            return Names{inside(g, g.add("Add", {g.add("Mul", {x, gates}), skipped}))};
          }};
}

/// A convolution whose bias is an input, and perhaps its weights too.
KernelCase computed_layer(const string& name, const string& op, const Shape& input,
                          const Shape& weights, int64_t outputs, const Attributes& attributes,
                          bool knows_weights = false) {
  return {name, [=](GraphBuilder& g) {
            const string x = g.input(input);
            const string w = knows_weights ? g.random(weights, 0.3f) : g.input(weights);
            return Names{g.add(op, {x, w, g.input({outputs})}, attributes)};
          }};
}

/// A transposed convolution whose four phases differ in their taps and their padding.
KernelCase doubling(const string& name, const Shape& input, const Shape& weights, int64_t groups) {
  return {name, [=](GraphBuilder& g) {
            const Attributes attributes{{"strides", Ints{2, 2}},
                                        {"pads", Ints{weights[2] / 4, 1, 1, 0}},
                                        {"output_padding", Ints{0, 1}},
                                        {"group", groups}};
            const Names inputs{g.input(input), g.random(weights, 0.2f),
                               g.random({weights[1] * groups})};
            return Names{inside(g, g.add("Relu", {g.add("ConvTranspose", inputs, attributes)}))};
          }};
}

}  // namespace

std::vector<KernelCase> convolution_cases() {
  return {
      convolution("pointwise", {2, 136, 9, 11}, {250, 136, 1, 1}, {}),
      convolution("three_by_three", {3, 72, 13, 10}, {93, 72, 3, 3}, padded(1)),
      convolution("strided_and_lopsided", {2, 27, 17, 14}, {40, 27, 3, 2},
                  {{"strides", Ints{2, 3}}, {"pads", Ints{0, 2, 1, 0}}}),
      convolution("dilated", {1, 13, 19, 15}, {7, 13, 3, 3},
                  {{"dilations", Ints{3, 2}}, {"pads", Ints{3, 2, 3, 2}}}),
      convolution("two_groups", {2, 96, 7, 9}, {80, 48, 3, 3}, padded(1, 1, 2)),
      convolution("narrow_groups", {1, 64, 9, 9}, {64, 4, 3, 3}, padded(1, 2, 16)),
      convolution("channel_multiplier", {2, 5, 8, 9}, {15, 1, 3, 3}, padded(1, 1, 5)),
      convolution("depthwise", {2, 43, 11, 13}, {43, 1, 3, 3}, padded(1, 1, 43)),
      convolution("depthwise_strided", {1, 24, 15, 12}, {24, 1, 5, 5}, padded(2, 2, 24)),
      convolution("depthwise_dilated", {1, 16, 12, 12}, {16, 1, 3, 3},
                  {{"group", int64_t{16}}, {"dilations", Ints{2, 1}}, {"pads", Ints{2, 1, 2, 1}}}),
      convolution("depthwise_dilated_far", {2, 11, 14, 23}, {11, 1, 5, 3},
                  {{"group", int64_t{11}}, {"dilations", Ints{2, 3}}, {"pads", Ints{4, 2, 3, 3}}}),
      convolution("depthwise_huge", {1, 12, 15, 21}, {12, 1, 13, 13}, padded(6, 1, 12)),
      convolution("depthwise_large", {2, 21, 19, 14}, {21, 1, 7, 7}, padded(3, 1, 21)),
      convolution("depthwise_lopsided", {1, 16, 9, 12}, {16, 1, 9, 6},
                  {{"group", int64_t{16}}, {"pads", Ints{8, 0, 11, 2}}}),
      convolution("stem_of_one_channel", {2, 1, 21, 35}, {20, 1, 5, 5}, {}),
      convolution("strided_stem", {5, 3, 123, 150}, {90, 3, 3, 3}, padded(1, 2)),
      convolution("patches", {2, 3, 17, 24}, {24, 3, 8, 8}, padded(0, 8)),
      {"stem_and_pooling",
       [](GraphBuilder& g) {
         const string y =
             g.add("Relu", {g.conv(g.input({2, 3, 61, 75}), {61, 3, 7, 7}, padded(3, 2))});
         return Names{g.add("MaxPool", {y},
                            {{"kernel_shape", Ints{3, 3}},
                             {"strides", Ints{2, 2}},
                             {"pads", Ints{1, 1, 1, 1}},
                             {"ceil_mode", kOne}})};
       }},
      {"many_tiles_with_a_residual",
       [](GraphBuilder& g) {
         const string x = g.conv(g.input({3, 3, 203, 197}), {32, 3, 1, 1});
         return Names{inside(g, g.add("Relu", {g.add("Add", {g.conv(x, {32, 32, 1, 1}), x})}))};
       }},
      {"shortcut",
       [](GraphBuilder& g) {
         const string main = g.conv(g.input({2, 200, 6, 7}), {64, 200, 1, 1}),
                      shortcut = g.conv(g.input({2, 72, 11, 13}), {64, 72, 1, 1}, padded(0, 2));
         return Names{inside(g, g.add("Relu", {g.add("Add", {main, shortcut})}))};
       }},
      {"depthwise_then_pointwise",
       [](GraphBuilder& g) {
         const string y =
             g.add("Clip", {g.conv(g.input({2, 40, 13, 15}), {40, 1, 3, 3}, padded(1, 1, 40)),
                            g.scalar(0), g.scalar(6)});
         return Names{inside(g, g.conv(y, {24, 40, 1, 1}))};
       }},
      {"into_a_concatenation",
       [](GraphBuilder& g) {
         const string x = g.input({1, 8, 9, 7}), first = g.conv(x, {13, 8, 1, 1});
         const string gated = g.add("Mul", {first, g.add("Sigmoid", {first})});
         return Names{inside(g, g.add("Concat",
                                      {gated, g.add("PRelu", {g.conv(x, {19, 8, 3, 3}, padded(1)),
                                                              g.random({19, 1, 1})})},
                                      {{"axis", kOne}}))};
       }},
      convolution("wide_halo", {2, 24, 6, 70}, {40, 24, 3, 5}, {{"pads", Ints{0, 3, 2, 1}}}),
      convolution("many_tiles_with_a_halo", {11, 5, 71, 73}, {40, 5, 2, 2}, {}),
      convolution("long_padded_window", {2, 1, 1, 2500}, {18, 1, 1, 1100},
                  {{"pads", Ints{0, 550, 0, 400}}, {"strides", Ints{1, 300}}}),
      computed_layer("computed_weights", "Conv", {2, 6, 9, 8}, {10, 3, 3, 2}, 10,
                     {{"group", int64_t{2}},
                      {"strides", Ints{2, 1}},
                      {"dilations", Ints{1, 3}},
                      {"pads", Ints{1, 0, 2, 1}}}),
      computed_layer("correlation", "Conv", {1, 7, 11, 11}, {7, 1, 5, 5}, 7, padded(0, 1, 7)),
      computed_layer("computed_transposed_weights", "ConvTranspose", {2, 6, 4, 5}, {6, 2, 3, 4}, 4,
                     {{"group", int64_t{2}},
                      {"strides", Ints{2, 3}},
                      {"dilations", Ints{2, 1}},
                      {"pads", Ints{1, 0, 0, 2}},
                      {"output_padding", Ints{1, 0}}}),
      computed_layer("computed_bias", "Conv", {2, 5, 12}, {9, 5, 3}, 9, {}, true),
      gate("narrow_gate", {2, 20, 37, 41}, 5),
      gate("wide_gate", {3, 330, 5, 7}, 44),
      {"one_dimensional",
       [](GraphBuilder& g) {
         return Names{g.conv(g.input({2, 10, 45}), {12, 10, 5}, {{"pads", Ints{2, 1}}})};
       }},
      convolution("few_outputs", {2, 40, 9, 14}, {3, 40, 3, 5},
                  {{"pads", Ints{1, 3, 0, 1}}, {"strides", Ints{2, 1}}}),
      {"of_a_doubled_image",
       [](GraphBuilder& g) {
         const string scales = g.constant(make_vector<float>({1, 1, 2, 2}));
         const string doubled = g.add("Resize", {g.input({2, 24, 5, 7}), "", scales});
         return Names{inside(g, g.add("Relu", {g.conv(doubled, {19, 24, 3, 3}, padded(1))}))};
       }},
      doubling("transposed_in_phases", {2, 24, 5, 7}, {24, 20, 4, 3}, 1),
      doubling("depthwise_transposed", {1, 12, 6, 5}, {12, 1, 2, 4}, 12),
      {"transposed",
       [](GraphBuilder& g) {
         const Attributes attributes{{"strides", Ints{2, 3}},
                                     {"pads", Ints{1, 0, 1, 2}},
                                     {"output_padding", Ints{1, 0}},
                                     {"group", int64_t{2}}};
         return Names{g.add("ConvTranspose",
                            {g.input({2, 12, 5, 6}), g.random({12, 3, 4, 3}, 0.3f), g.random({6})},
                            attributes)};
       }},
  };
}

}  // namespace ingot::test
