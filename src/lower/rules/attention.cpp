// The Attention operator becomes the steps that exporters write for it, which fusion then joins.
#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

enum Input : size_t { kQueries, kKeys, kValues, kMask };

/// Batch x heads x sequence x head size.
View by_heads(StepBuilder& builder, size_t input) {
  const View x = product_factor(builder, input);
  if (x.rank() == 4) return x;
  const int64_t heads =
      builder.node().get<int64_t>(input == kQueries ? "q_num_heads" : "kv_num_heads");
  return builder.reshape(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads})
      .transposed({0, 2, 1, 3});
}

/// Repeats each head for all the query heads that share it.
View shared_by(StepBuilder& builder, const View& x, int64_t heads) {
  const Shape& s = x.shape;
  if (s[1] == heads) return x;
  const View repeated =
      x.reshaped({s[0], s[1], 1, s[2], s[3]})->broadcast({s[0], s[1], heads / s[1], s[2], s[3]});
  return builder.reshape(repeated, {s[0], heads, s[2], s[3]});
}

Tensor causal_bias(int64_t queries, int64_t keys) {
  const Tensor bias(DataType::float32, {queries, keys});
  for (int64_t i = 0; i < queries; ++i)
    for (int64_t j = i + 1; j < keys; ++j) bias.data<float>()[i * keys + j] = -INFINITY;
  return bias;
}

/// What is added to the scores, if anything.
std::optional<View> emit_bias(StepBuilder& builder, int64_t queries, int64_t keys) {
  const bool is_causal = builder.node().get<int64_t>("is_causal", 0) != 0;
  if (!builder.node().has_input(kMask))
    return is_causal ? std::optional(builder.constant(causal_bias(queries, keys))) : std::nullopt;
  const Operand& mask = builder.inputs()[kMask];
  Formula f(builder, broadcast_shapes(mask.shape, {is_causal ? queries : 1, keys}));
  f.widen();
  const Symbol zero = f.literal(0, DataType::float32), given = f.input(kMask);
  const Symbol bias = mask.type == DataType::boolean ? select(given, zero, zero.like(-INFINITY))
                                                     : given.cast(zero.type());
  return f.emit(is_causal ? bias + f.constant(causal_bias(queries, keys)) : bias);
}

bool lower_attention(StepBuilder& builder) {
  const Node& node = builder.node();
  const bool has_cache = node.inputs.size() > kMask + 1 || !builder.has_one_output();
  if (has_cache || !is_real(builder) ||
      builder.inputs()[kValues].type != builder.inputs()[kQueries].type)
    return false;
  if (!has_only_filled_inputs(builder)) return false;
  const View q = by_heads(builder, kQueries),
             k = shared_by(builder, by_heads(builder, kKeys), q.shape[1]);
  const View v = shared_by(builder, by_heads(builder, kValues), q.shape[1]);
  if (node.has_input(kMask) && builder.inputs()[kMask].shape.back() != k.shape[2]) return false;
  const std::optional<View> bias = emit_bias(builder, q.shape[2], k.shape[2]);

  const View products = emit_product(builder, q, k.transposed({0, 1, 3, 2}));
  Formula f(builder, products.shape);
  f.widen();
  Symbol scores =
      f.read(products) * node.get<float>("scale", 1 / std::sqrt(static_cast<float>(q.shape[3])));
  if (const float cap = node.get<float>("softcap", 0); cap > 0) scores = tanh(scores / cap) * cap;
  const View weights = builder.emit(Normalization{Normalization::Kind::softmax, {3}},
                                    {f.emit(bias ? scores + f.read(*bias) : scores)},
                                    builder.allocate(products.type, products.shape));
  const View y = emit_product(builder, weights, v);
  const Shape& shape = builder.output().shape;
  builder.set_output(shape.size() == 4 ? y : builder.reshape(y.transposed({0, 2, 1, 3}), shape));
  return true;
}

}  // namespace

void add_attention_rules(Rules& rules) { rules["Attention"] = lower_attention; }

}  // namespace ingot
