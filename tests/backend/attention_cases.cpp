// Attention on inputs of its own, with each kind of mask.
#include <numeric>

#include "backend/harness.h"

namespace ingot::test {
namespace {

using Names = std::vector<std::string>;
using std::string;

KernelCase attention(const string& name, const Shape& queries, int64_t keys, bool has_mask) {
  return {name, [=](GraphBuilder& g) {
            // Heads are split from rows of features, as in a model. The Tanh makes them
            // activations.
            auto heads = [&](int64_t length, const Ints& order) {
              return g.add("Transpose",
                           {g.add("Tanh", {g.input({queries[0], length, queries[1], queries[3]},
                                                   DataType::float16)})},
                           {{"perm", order}});
            };
            auto half = [&](float value) {
              return g.constant(make_scalar(value).cast(DataType::float16));
            };
            string scores = g.add(
                "Mul",
                {g.add("MatMul", {heads(queries[2], {0, 2, 1, 3}), heads(keys, {0, 2, 3, 1})}),
                 half(0.25f)});
            if (has_mask)
              scores = g.add("Add", {scores, g.input({queries[0], 1, 1, keys}, DataType::float16)});
            const string mixed =
                g.add("MatMul", {g.add("Softmax", {scores}), heads(keys, {0, 2, 1, 3})});
            return Names{g.add("Transpose", {mixed}, {{"perm", Ints{0, 2, 1, 3}}})};
          }};
}

/// As Segment Anything adds its relative positions, for 2 images and 3 heads.
KernelCase grid_attention(const string& name, int64_t rows, int64_t columns) {
  return {name, [=](GraphBuilder& g) {
            const int64_t tokens = rows * columns;
            const auto input = [&](const Shape& shape) {
              return g.add("Tanh", {g.input(shape, DataType::float16)});
            };
            const string keys =
                g.add("Transpose", {input({2, 3, tokens, 32})}, {{"perm", Ints{0, 1, 3, 2}}});
            const string scores = g.add("MatMul", {input({2, 3, tokens, 32}), keys});
            // Its queries do not lie evenly spaced.
            const string by_row = g.add("Transpose", {input({rows, 6, columns, rows, 1})},
                                        {{"perm", Ints{1, 0, 2, 3, 4}}});
            const string grid =
                g.add("Reshape", {scores, g.ints({6, rows, columns, rows, columns})});
            const string biased =
                g.add("Add", {g.add("Add", {grid, by_row}), input({6, rows, columns, 1, columns})});
            const string weights =
                g.add("Softmax", {g.add("Reshape", {biased, g.ints({2, 3, tokens, tokens})})});
            return Names{g.add("MatMul", {weights, input({2, 3, tokens, 32})})};
          }};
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

}  // namespace

std::vector<KernelCase> attention_cases() {
  return {
      attention("attention", {2, 3, 131, 64}, 150, false),
      attention("attention_over_many_tiles", {35, 8, 70, 16}, 400, false),
      attention("masked_attention", {2, 2, 19, 20}, 45, true),
      attention("attention_of_wide_heads", {1, 2, 70, 160}, 90, false),
      attention("attention_of_the_widest_heads", {1, 1, 40, 256}, 70, false),
      grid_attention("attention_on_a_grid", 19, 16),
      grid_attention("attention_on_an_even_grid", 5, 14),
      grid_attention("attention_on_an_odd_grid", 7, 9),
      attention("attention_of_one_query", {2, 3, 1, 18}, 1100, true),
      shifted_windows("attention_in_shifted_windows", 1),
      shifted_windows("attention_in_shifted_windows_of_a_batch", 2),
      banded_attention("causal_attention", {1, 2, 403, 16}, 403, -403, 0),
      banded_attention("causal_attention_of_many_tiles", {3, 47, 70, 8}, 135, -70, 65),
      banded_attention("attention_in_a_sliding_window", {1, 1, 550, 24}, 540, -150, 21),
      {"attention_of_padded_keys", attention_of_padded_keys},
      {"attention_of_few_queries", attention_of_few_queries},
  };
}

}  // namespace ingot::test
