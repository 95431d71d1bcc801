// The Attention operator becomes the steps that exporters write for it, which fusion then joins.
#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

enum Input : size_t { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kValidLengths };

/// Batch x heads x sequence x head size.
View by_heads(StepBuilder& builder, size_t input) {
  const View x = product_factor(builder, input);
  if (x.rank() == 4) return x;
  const char* attribute = input == kQueries ? "q_num_heads" : "kv_num_heads";
  const int64_t heads = builder.node().get<int64_t>(attribute);
  const View split = builder.reshape(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads});
  return split.transposed({0, 2, 1, 3});
}

/// The keys or the values, after those of earlier runs.
View with_past(StepBuilder& builder, size_t input, size_t past) {
  const View recent = by_heads(builder, input);
  if (!builder.node().has_input(past)) return recent;
  const View earlier = builder.input(past);
  Shape shape = recent.shape;
  shape[2] += earlier.shape[2];
  const View all = builder.allocate(recent.type, shape);
  builder.copy(earlier, all.sliced(2, 0, earlier.shape[2]));
  builder.copy(recent, all.sliced(2, earlier.shape[2], recent.shape[2]));
  return all;
}

/// Repeats each head for all the query heads that share it.
View repeat_heads(StepBuilder& builder, const View& x, int64_t query_heads) {
  const int64_t batch = x.shape[0];
  const int64_t heads = x.shape[1];
  const int64_t length = x.shape[2];
  const int64_t depth = x.shape[3];
  if (heads == query_heads) return x;
  const View once = *x.reshaped({batch, heads, 1, length, depth});
  const View repeated = once.broadcast({batch, heads, query_heads / heads, length, depth});
  return builder.reshape(repeated, {batch, query_heads, length, depth});
}

Tensor causal_bias(int64_t queries, int64_t keys, int64_t past) {
  const Tensor bias(DataType::float32, {queries, keys});
  for (int64_t query = 0; query < queries; ++query)
    for (int64_t key = past + query + 1; key < keys; ++key)
      bias.data<float>()[query * keys + key] = -INFINITY;
  return bias;
}

/// What is added to the scores, if anything.
std::optional<View> emit_bias(StepBuilder& builder, int64_t queries, int64_t keys) {
  const bool is_causal = builder.node().get<int64_t>("is_causal", 0) != 0;
  const int64_t past =
      builder.node().has_input(kPastKeys) ? builder.inputs()[kPastKeys].shape[2] : 0;
  if (!builder.node().has_input(kMask)) {
    if (!is_causal) return std::nullopt;
    return builder.constant(causal_bias(queries, keys, past));
  }
  const Operand& mask = builder.inputs()[kMask];
  Formula f(builder, broadcast_shapes(mask.shape, {is_causal ? queries : 1, keys}));
  f.widen();
  const Symbol zero = f.literal(0, DataType::float32);
  const Symbol given = f.input(kMask);
  Symbol bias = mask.type == DataType::boolean ? select(given, zero, zero.like(-INFINITY))
                                               : given.cast(zero.type());
  if (is_causal) bias = bias + f.constant(causal_bias(queries, keys, past));
  return f.emit(bias);
}

/// Scales and caps the products of queries and keys, and adds the bias.
View emit_scores(StepBuilder& builder, const View& products, int64_t depth,
                 const std::optional<View>& bias) {
  const float usual_scale = 1 / std::sqrt(static_cast<float>(depth));
  const float scale = builder.node().get<float>("scale", usual_scale);
  const float cap = builder.node().get<float>("softcap", 0);
  Formula f(builder, products.shape);
  f.widen();
  Symbol scores = f.read(products) * scale;
  if (cap > 0) scores = tanh(scores / cap) * cap;
  if (bias) scores = scores + f.read(*bias);
  return f.emit(scores);
}

bool lower_attention(StepBuilder& builder) {
  const Node& node = builder.node();
  const bool gives_scores = node.has_output(3);
  if (gives_scores || node.has_input(kValidLengths)) return false;
  if (!is_real(builder) || !has_only_filled_inputs(builder)) return false;
  if (builder.inputs()[kValues].type != builder.inputs()[kQueries].type) return false;
  const View q = by_heads(builder, kQueries);
  const View keys = with_past(builder, kKeys, kPastKeys);
  const View values = with_past(builder, kValues, kPastValues);
  if (node.has_output(1)) builder.set_output(keys, 1);
  if (node.has_output(2)) builder.set_output(values, 2);
  const View k = repeat_heads(builder, keys, q.shape[1]);
  const View v = repeat_heads(builder, values, q.shape[1]);
  if (node.has_input(kMask) && builder.inputs()[kMask].shape.back() != k.shape[2]) return false;
  const std::optional<View> bias = emit_bias(builder, q.shape[2], k.shape[2]);

  const View products = emit_product(builder, q, k.transposed({0, 1, 3, 2}));
  const View weights = builder.allocate(products.type, products.shape);
  const View scores = emit_scores(builder, products, q.shape[3], bias);
  builder.emit(Normalization{Normalization::Kind::softmax, {3}}, {scores}, weights);
  const View y = emit_product(builder, weights, v);
  const Shape& shape = builder.output().shape;
  builder.set_output(shape.size() == 4 ? y : builder.reshape(y.transposed({0, 2, 1, 3}), shape));
  return true;
}

}  // namespace

void add_attention_rules(Rules& rules) { rules["Attention"] = lower_attention; }

}  // namespace ingot
