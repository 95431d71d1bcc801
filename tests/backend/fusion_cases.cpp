// Cases in which one kernel does the work of several layers.
#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

string pointwise(GraphBuilder& g, const string& image, int64_t from, int64_t to,
                 int64_t stride = 1) {
  return g.conv(image, {to, from, 1, 1}, {{"strides", Ints{stride, stride}}});
}

string linear(GraphBuilder& g, const string& x, int64_t from, int64_t to) {
  const float spread = 1 / std::sqrt(static_cast<float>(from));
  return g.add("Add", {g.add("MatMul", {x, g.random({from, to}, spread)}), g.random({to})});
}

string silu(GraphBuilder& g, const string& x) { return g.add("Mul", {x, g.add("Sigmoid", {x})}); }

/// As ConvNeXt has it: a norm, two layers, a scale for each channel, and a residual.
KernelCase mlp(const string& name, const string& norm, const Shape& shape, int64_t hidden) {
  return {name, [=](GraphBuilder& g) {
            const int64_t width = shape.back();
            const string x = linear(g, g.input(shape), width, width);
            const string normalized = g.add(norm, {x, g.random({width})});
            const string inner = g.add("Gelu", {linear(g, normalized, width, hidden)});
            const string scaled =
                g.add("Mul", {linear(g, inner, hidden, width), g.random({width})});
            return Names{g.add("Add", {scaled, x})};
          }};
}

/// With `is_read_again`, as before a block, and else as after one. The sums are far from centred.
KernelCase layer_and_norm(const string& name, const Shape& shape, int64_t width,
                          bool is_read_again) {
  return {name, [=](GraphBuilder& g) {
            const string sum =
                g.add("Add", {linear(g, g.input(shape), shape.back(), width), g.scalar(1)});
            const string normalized =
                g.add("LayerNormalization", {sum, g.random({width}), g.random({width})});
            return is_read_again ? Names{normalized, g.add("Softmax", {sum})} : Names{normalized};
          }};
}

/// The last layer of a bottleneck, whose result others read too, and the first of the next.
KernelCase seam(const string& name, const Shape& shape, int64_t hidden, int64_t outputs) {
  return {name, [=](GraphBuilder& g) {
            const string narrow = inside(g, g.input(shape));
            const string skipped = inside(g, g.input({shape[0], hidden, shape[2], shape[3]}));
            const string wide =
                g.add("Relu", {g.add("Add", {pointwise(g, narrow, shape[1], hidden), skipped})});
            const string next = silu(g, pointwise(g, wide, hidden, outputs));
            return Names{inside(g, next), inside(g, wide)};
          }};
}

Names seam_with_a_shortcut(GraphBuilder& g) {
  const string narrow = inside(g, g.input({2, 24, 6, 7}));
  const string earlier = inside(g, g.input({2, 40, 11, 13}));
  const string shortcut = pointwise(g, earlier, 40, 96, 2);
  const string wide = g.add("Relu", {g.add("Add", {pointwise(g, narrow, 24, 96), shortcut})});
  return {inside(g, pointwise(g, wide, 96, 20))};
}

/// As in a YOLO: the halves of one result, and of two siblings, go into concatenations.
Names split_block(GraphBuilder& g) {
  const string both = silu(g, pointwise(g, g.input({2, 8, 9, 7}), 8, 32));
  auto half = [&](int64_t first) {
    return g.add("Slice", {both, g.ints({first}), g.ints({first + 16}), g.ints({1})});
  };
  const string second = half(16);
  const string deep =
      g.conv(silu(g, pointwise(g, second, 16, 8)), {8, 8, 3, 3}, {{"pads", Ints{1, 1, 1, 1}}});
  const string inner =
      g.add("Concat", {deep, silu(g, pointwise(g, second, 16, 24))}, {{"axis", kOne}});
  const string outer =
      g.add("Concat", {half(0), second, pointwise(g, inner, 32, 16)}, {{"axis", kOne}});
  return {inside(g, outer)};
}

/// With a layer each for the queries, the keys and the values.
Names attention_of_three_layers(GraphBuilder& g) {
  const string x = g.add("Tanh", {g.input({2, 45, 48})});
  auto heads = [&](const Ints& order) {
    const string split = g.add("Reshape", {linear(g, x, 48, 48), g.ints({2, 45, 3, 16})});
    return g.add("Transpose", {split}, {{"perm", order}});
  };
  const string queries = g.add("Mul", {heads({0, 2, 1, 3}), g.scalar(0.25f)});
  const string keys = g.add("Mul", {heads({0, 2, 3, 1}), g.scalar(0.3f)});
  const string weights = g.add("Softmax", {g.add("MatMul", {queries, keys})});
  return {g.add("MatMul", {weights, heads({0, 2, 1, 3})})};
}

/// x * cos + turned * sin, where `turned` has each pair swapped, and one of the two negated.
KernelCase rotary(const string& name, bool is_interleaved) {
  return {name, [=](GraphBuilder& g) {
            const string all = linear(g, g.input({2, 19, 24}), 24, 96);
            const string x = g.add("Transpose", {g.add("Reshape", {all, g.ints({2, 19, 3, 32})})},
                                   {{"perm", Ints{0, 2, 1, 3}}});
            const string pairs =
                g.add("Reshape",
                      {x, g.ints(is_interleaved ? Ints{2, 3, 19, 16, 2} : Ints{2, 3, 19, 2, 16})});
            const int64_t axis = is_interleaved ? 4 : 3;
            const Names sides =
                g.add_many("Split", {pairs}, {{"axis", axis}, {"num_outputs", int64_t{2}}}, 2);
            const string swapped =
                g.add("Concat", {g.add("Neg", {sides[1]}), sides[0]}, {{"axis", axis}});
            const string turned = g.add("Reshape", {swapped, g.ints({2, 3, 19, 32})});
            return Names{g.add("Add", {g.add("Mul", {x, g.random({19, 32})}),
                                       g.add("Mul", {turned, g.random({19, 32})})})};
          }};
}

/// As Swin rolls an image, cuts it into windows, and in the end undoes both.
Names rolled_windows(GraphBuilder& g) {
  auto rolled = [&](const string& x, int64_t axis, int64_t by) {
    const string tail = g.add("Slice", {x, g.ints({by}), g.ints({99}), g.ints({axis})});
    const string head = g.add("Slice", {x, g.ints({0}), g.ints({by}), g.ints({axis})});
    return g.add("Concat", {tail, head}, {{"axis", axis}});
  };
  auto regrouped = [&](const string& x, const Ints& cut, const Ints& shape) {
    const string parts = g.add("Reshape", {x, g.ints(cut)});
    const string turned = g.add("Transpose", {parts}, {{"perm", Ints{0, 1, 3, 2, 4, 5}}});
    return g.add("Reshape", {turned, g.ints(shape)});
  };
  const string image = linear(g, g.input({2, 6, 10, 24}), 24, 24);
  const string windows =
      regrouped(rolled(rolled(image, 1, 1), 2, 2), {2, 2, 3, 2, 5, 24}, {8, 15, 24});
  const string mixed = linear(g, windows, 24, 24);
  const string back = regrouped(mixed, {2, 2, 2, 3, 5, 24}, {2, 6, 10, 24});
  return {g.add("Add", {rolled(rolled(back, 1, 5), 2, 8), image})};
}

/// With the channels outermost, and the values on the left.
Names attention_of_pixels(GraphBuilder& g) {
  const string all =
      g.add("Reshape", {pointwise(g, g.input({2, 8, 7, 9}), 8, 128), g.ints({2, 2, 64, 63})});
  auto channels = [&](int64_t first, int64_t last) {
    return g.add("Slice", {all, g.ints({first}), g.ints({last}), g.ints({2})});
  };
  const Attributes swapped{{"perm", Ints{0, 1, 3, 2}}};
  const string scores =
      g.add("MatMul", {g.add("Transpose", {channels(0, 16)}, swapped), channels(16, 32)});
  const string weights = g.add("Softmax", {g.add("Mul", {scores, g.scalar(0.125f)})});
  const string mixed = g.add("MatMul", {channels(32, 64), g.add("Transpose", {weights}, swapped)});
  return {inside(g, g.add("Reshape", {mixed, g.ints({2, 64, 7, 9})}))};
}

/// Each side of a box is the expected value of 16 bins, and the corners give a centre and a size.
Names distribution_of_sides(GraphBuilder& g) {
  const string bins =
      g.add("Reshape", {pointwise(g, g.input({2, 8, 5, 7}), 8, 64), g.ints({2, 4, 16, 35})});
  const string turned = g.add("Transpose", {bins}, {{"perm", Ints{0, 2, 1, 3}}});
  const string expected = pointwise(g, g.add("Softmax", {turned}, {{"axis", kOne}}), 16, 1);
  const Names sides = g.add_many("Split", {g.add("Reshape", {expected, g.ints({2, 4, 35})})},
                                 {{"axis", kOne}, {"num_outputs", int64_t{2}}}, 2);
  const string anchors = g.random({2, 35});
  const string low = g.add("Sub", {anchors, sides[0]});
  const string high = g.add("Add", {anchors, sides[1]});
  return {
      g.add("Concat", {g.add("Add", {low, high}), g.add("Sub", {high, low})}, {{"axis", kOne}})};
}

/// Along the last axis by a product, and along an outer one as stereo networks write it.
Names expected_values(GraphBuilder& g) {
  const string of_lines =
      g.add("MatMul", {g.add("Softmax", {g.input({3, 7, 33})}), g.random({33, 1})});
  const string shares = g.add("Softmax", {g.input({2, 150, 3, 13})}, {{"axis", kOne}});
  const string terms = g.add("Mul", {shares, g.random({150, 1, 1})});
  return {of_lines, g.add("ReduceSum", {terms, g.ints({1})})};
}

/// The scores are small whole numbers, so their blends are exact in every arithmetic, and often
/// tie.
Names classes_of_enlarged_scores(GraphBuilder& g) {
  const string scores =
      inside(g, g.add("Cast", {g.input({2, 19, 6, 7}, DataType::int32)}, {{"to", kOne}}));
  const auto enlarged = [&] {
    return g.add("Resize", {scores, "", g.constant(make_vector<float>({1, 1, 2, 2}))},
                 {{"mode", string("linear")}});
  };
  const Attributes worst{{"axis", kOne}, {"largest", int64_t{0}}};
  Names outputs = g.add_many("TopK", {enlarged(), g.ints({1})}, worst, 2);
  outputs.push_back(g.add("ArgMax", {enlarged()}, {{"axis", kOne}}));
  return outputs;
}

/// Neither factor has its depth innermost, and that ends inside a packet.
Names product_of_transposed_factors(GraphBuilder& g) {
  const string left =
      g.add("Transpose", {g.input({3, 75, 131}, DataType::float16)}, {{"perm", Ints{0, 2, 1}}});
  return {g.add("MatMul", {left, g.input({75, 70}, DataType::float16)})};
}

}  // namespace

std::vector<KernelCase> fusion_cases() {
  return {mlp("mlp_after_a_norm", "LayerNormalization", {2, 75, 40}, 136),
          mlp("long_mlp_after_an_rms_norm", "RMSNormalization", {1, 70, 96}, 1000),
          layer_and_norm("layer_then_norm", {2, 75, 136}, 768, false),
          layer_and_norm("layer_then_norm_of_many_tiles", {3, 14001, 8}, 64, true),
          seam("seam_of_bottlenecks", {2, 64, 9, 11}, 256, 61),
          seam("seam_of_many_tiles", {3, 8, 113, 107}, 40, 8),
          {"rolled_windows", rolled_windows},
          rotary("rotary_halves", false),
          rotary("rotary_neighbours", true),
          {"seam_with_a_shortcut", seam_with_a_shortcut},
          {"split_block", split_block},
          {"distribution_of_sides", distribution_of_sides},
          {"expected_values", expected_values},
          {"classes_of_enlarged_scores", classes_of_enlarged_scores},
          {"product_of_transposed_factors", product_of_transposed_factors},
          {"attention_of_three_layers", attention_of_three_layers},
          {"attention_of_pixels", attention_of_pixels}};
}

}  // namespace ingot::test
