// Cases in which one kernel does the work of several layers.
#include <numeric>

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

/// Enough keys for each of several teams to go round its queues.
Names attention_of_few_queries(GraphBuilder& g) {
  auto factor = [&](int64_t rows) {
    return g.add("Tanh", {g.input({1, 2, rows, 32}, DataType::float16)});
  };
  const string keys = g.add("Transpose", {factor(1300)}, {{"perm", Ints{0, 1, 3, 2}}});
  const string weights = g.add("Softmax", {g.add("MatMul", {factor(70), keys})});
  return {g.add("MatMul", {weights, factor(1300)})};
}

/// As Swin has it: a bias for each head, and a mask for each of an image's 4 windows.
KernelCase shifted_windows(const string& name, int64_t images) {
  return {name, [=](GraphBuilder& g) {
            auto factor = [&] {
              return g.add("Tanh", {g.input({images * 4, 3, 49, 16}, DataType::float16)});
            };
            auto halves = [&](const Shape& shape) {
              return g.constant(random_tensor(shape, shape[1]).cast(DataType::float16));
            };
            const string keys = g.add("Transpose", {factor()}, {{"perm", Ints{0, 1, 3, 2}}});
            const string scores =
                g.add("Add", {g.add("MatMul", {factor(), keys}), halves({1, 3, 49, 49})});
            const string by_window = g.add("Reshape", {scores, g.ints({images, 4, 3, 49, 49})});
            const string masked = g.add("Add", {by_window, halves({1, 4, 1, 49, 49})});
            const string weights =
                g.add("Softmax", {g.add("Reshape", {masked, g.ints({-1, 3, 49, 49})})});
            return Names{g.add("MatMul", {weights, factor()})};
          }};
}

/// Each query sees the keys whose numbers exceed its own by `lowest` to `highest`.
KernelCase banded_attention(const string& name, const Shape& queries, int64_t keys, int64_t lowest,
                            int64_t highest) {
  return {name, [=](GraphBuilder& g) {
            auto factor = [&](int64_t rows) {
              return g.add(
                  "Tanh", {g.input({queries[0], queries[1], rows, queries[3]}, DataType::float16)});
            };
            const Tensor mask(DataType::float32, {queries[2], keys});
            for (int64_t i = 0; i < mask.size(); ++i) {
              const int64_t lead = i % keys - i / keys;
              mask.data<float>()[i] = lead < lowest || lead > highest ? -INFINITY : 0;
            }
            const string turned = g.add("Transpose", {factor(keys)}, {{"perm", Ints{0, 1, 3, 2}}});
            const string scores = g.add("MatMul", {factor(queries[2]), turned});
            const string masked = g.add("Add", {scores, g.constant(mask.cast(DataType::float16))});
            return Names{g.add("MatMul", {g.add("Softmax", {masked}), factor(keys)})};
          }};
}

/// As transformers write the mask of a padded batch. A sample's first keys are padding, up to about
/// 150 of them.
Names attention_of_padded_keys(GraphBuilder& g) {
  auto factor = [&](int64_t rows) {
    return g.add("Tanh", {g.input({3, 2, rows, 16}, DataType::float16)});
  };
  auto half = [&](float value) { return g.constant(make_scalar(value).cast(DataType::float16)); };
  const Tensor positions(DataType::float32, {450});
  std::iota(positions.data<float>(), positions.data<float>() + 450, 0.0f);
  const string starts = g.add("Mul", {g.add("Abs", {g.input({3, 1, 1, 1})}), g.scalar(90)});
  const string is_real = g.add("Greater", {g.constant(positions), starts});
  const Tensor ones = make_vector(std::vector<uint8_t>(70, 1)).cast(DataType::boolean);
  const string is_seen = g.add("And", {g.constant(ones.reshaped({70, 1})), is_real});
  const string mask = g.add("Where", {is_seen, half(0), half(-INFINITY)});
  const string keys = g.add("Transpose", {factor(450)}, {{"perm", Ints{0, 1, 3, 2}}});
  const string scores = g.add("Mul", {g.add("MatMul", {factor(70), keys}), half(0.75f)});
  return {g.add("MatMul", {g.add("Softmax", {g.add("Add", {scores, mask})}), factor(450)})};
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

}  // namespace

std::vector<KernelCase> fusion_cases() {
  return {mlp("mlp_after_a_norm", "LayerNormalization", {2, 75, 40}, 136),
          mlp("long_mlp_after_an_rms_norm", "RMSNormalization", {1, 70, 96}, 1000),
          layer_and_norm("layer_then_norm", {2, 75, 136}, 768, false),
          layer_and_norm("layer_then_norm_of_many_tiles", {3, 14001, 8}, 64, true),
          seam("seam_of_bottlenecks", {2, 64, 9, 11}, 256, 61),
          seam("seam_of_many_tiles", {3, 8, 113, 107}, 40, 8),
          shifted_windows("attention_in_shifted_windows", 1),
          shifted_windows("attention_in_shifted_windows_of_a_batch", 2),
          banded_attention("causal_attention", {1, 2, 403, 16}, 403, -403, 0),
          banded_attention("causal_attention_of_many_tiles", {3, 47, 70, 8}, 135, -70, 65),
          banded_attention("attention_in_a_sliding_window", {1, 1, 550, 24}, 540, -150, 21),
          {"attention_of_padded_keys", attention_of_padded_keys},
          {"rolled_windows", rolled_windows},
          rotary("rotary_halves", false),
          rotary("rotary_neighbours", true),
          {"attention_of_few_queries", attention_of_few_queries},
          {"seam_with_a_shortcut", seam_with_a_shortcut},
          {"split_block", split_block},
          {"attention_of_three_layers", attention_of_three_layers},
          {"attention_of_pixels", attention_of_pixels}};
}

}  // namespace ingot::test
