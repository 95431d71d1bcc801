#include <cmath>
#include <limits>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

/// Batch x heads x sequence x head size, for an input that is that already, or has its heads packed
/// in its last axis.
Sizes sizes_by_heads(const ShapeCall& call, size_t input, std::string_view heads_attribute) {
  const Sizes& sizes = call.sizes(input);
  if (sizes.size() == 4) return sizes;
  if (sizes.size() != 3) call.reject(input, "have rank 3 or 4");
  const int64_t heads = call.count(heads_attribute);
  if (surely_indivisible(sizes[2], heads))
    call.reject(input, fmt::format("hold {} heads of equal size", heads));
  return {sizes[0], heads, sizes[1], exact_quotient(sizes[2], heads)};
}

Tensor by_heads(const Call& call, size_t input, std::string_view heads_attribute) {
  if (call.rank(input) == 4) return call.doubles(input);
  const Shape s = to_numbers(sizes_by_heads(call, input, heads_attribute));
  return transposed(call.doubles(input).reshaped({s[0], s[2], s[1], s[3]}), {0, 2, 1, 3});
}

/// Undoes `by_heads` for the first input's form.
Tensor like_first_input(const Call& call, const Tensor& y) {
  return call.rank(0) == 4 ? y : transposed(y, {0, 2, 1, 3});
}

/// The shapes of the first three inputs. Several query heads may share one head of keys and values.
struct Heads {
  Sizes query;
  Sizes key;
  Sizes value;

  explicit Heads(const ShapeCall& call)
      : query(sizes_by_heads(call, 0, "q_num_heads")),
        key(sizes_by_heads(call, 1, "kv_num_heads")),
        value(sizes_by_heads(call, 2, "kv_num_heads")) {
    const bool keys_misfit = surely_differ(key[0], query[0]) || surely_differ(key[3], query[3]) ||
                             surely_indivisible(query[1], key[1]);
    if (keys_misfit || shapes_differ(head(value, 3), head(key, 3)))
      fail("by heads, the queries are {}, the keys {} and the values {}, which do not fit",
           to_string(query), to_string(key), to_string(value));
  }

  // For kernels.
  int64_t sharing() const { return (query[1] / key[1]).number(); }
  double default_scale() const { return 1 / std::sqrt(static_cast<double>(query[3].number())); }
};

enum AttentionInput : size_t { kMask = 3, kPastKey, kPastValue, kValidLengths };

Size past_length(const ShapeCall& call) { return call.has(kPastKey) ? call.sizes(kPastKey)[2] : 0; }

Types attention_types(const ShapeCall& call) {
  const auto [q, k, v] = Heads(call);
  if (call.has(kPastKey) != call.has(kPastValue))
    fail("past keys and past values must come together");
  call.expect_shape(kPastKey, {k[0], k[1], kFree, k[3]});
  call.expect_shape(kPastValue, {v[0], v[1], past_length(call), v[3]});
  call.expect_shape(kValidLengths, {q[0]});
  const int64_t mode = call.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    fail("attribute 'qk_matmul_output_mode' is {}, but must be from 0 to 3", mode);

  const Size total = past_length(call) + k[2];
  call.expect_least_rank(kMask, 1);
  if (call.has(kMask))
    call.expect_broadcast_to(kMask, {q[0], q[1], q[2], min(call.sizes(kMask).back(), total)});
  const Sizes output =
      call.rank(0) == 4 ? Sizes{q[0], q[1], q[2], v[3]} : Sizes{q[0], q[2], count_of({q[1], v[3]})};
  return {{call.type(0), output},
          {call.type(1), {k[0], k[1], total, k[3]}},
          {call.type(2), {v[0], v[1], total, v[3]}},
          {call.type(0), {q[0], q[1], q[2], total}}};
}

/// What is added to the scores: the mask, and minus infinity for each key that a query may not see.
Tensor attention_bias(const Call& call, const Shape& shape) {
  const Tensor never = make_scalar(-std::numeric_limits<double>::infinity());
  const Tensor zero = make_scalar(0.0);
  Tensor mask = call.has(kMask) ? call.value(kMask) : zero;
  mask = mask.type() == DataType::boolean ? compute("Where", {mask, zero, never})
                                          : mask.cast(DataType::float64);
  if (call.has(kMask))
    mask = compute("Pad", {mask, make_vector(Ints{0, shape[3] - mask.shape().back()}), never,
                           make_vector(Ints{-1})});
  const Tensor bias = broadcast_to(mask, shape).clone();
  const Ints lengths = call.ints(kValidLengths);
  for (int64_t i = 0; i < element_count(shape, 0, 3); ++i) {
    int64_t visible =
        call.flag("is_causal") ? past_length(call).number() + i % shape[2] + 1 : shape[3];
    if (!lengths.empty()) visible = std::min(visible, lengths[i / (shape[1] * shape[2])]);
    std::ranges::fill(row<double>(bias, i).subspan(std::clamp<int64_t>(visible, 0, shape[3])),
                      *never.data<double>());
  }
  return bias;
}

Results attention(const Call& call) {
  const Heads heads(call);
  const auto with_past = [&](size_t input, size_t past) {
    const Tensor recent = by_heads(call, input, "kv_num_heads");
    return call.has(past) ? concatenated({call.doubles(past), recent}, 2) : recent;
  };
  const Tensor keys = with_past(1, kPastKey);
  const Tensor values = with_past(2, kPastValue);
  Ints shared(heads.query[1].number());
  for (int64_t i = 0; i < std::ssize(shared); ++i) shared[i] = i / heads.sharing();

  const Tensor scale =
      make_scalar(call.node.has("scale") ? call.real("scale", 1) : heads.default_scale());
  const Tensor queries = compute("Mul", {by_heads(call, 0, "q_num_heads"), scale});
  const Tensor scores =
      compute("MatMul", {queries, transposed(taken(keys, 1, shared), {0, 1, 3, 2})});
  const Tensor capped = scores.clone();
  if (const double cap = call.real("softcap", 0); cap > 0)
    for (double& score : elements<double>(capped)) score = cap * std::tanh(score / cap);
  const Tensor masked = compute("Add", {capped, attention_bias(call, scores.shape())});
  const Tensor weights = compute("Softmax", {masked});
  const Tensor stages[] = {scores, capped, masked, weights};
  return {like_first_input(call, compute("MatMul", {weights, taken(values, 1, shared)})), keys,
          values, stages[call.integer("qk_matmul_output_mode", 0)]};
}

Size rotated_pairs(const ShapeCall& call) {
  const Size size = sizes_by_heads(call, 0, "num_heads")[3];
  const int64_t asked = call.integer("rotary_embedding_dim", 0);
  const Size rotated = asked == 0 ? size : asked;
  if (asked < 0 || surely_less(size, rotated) || surely_indivisible(rotated, 2))
    fail("cannot rotate {} of a head's {} elements", rotated.number(), to_string(Sizes{size}));
  return rotated / 2;
}

Types rotary_types(const ShapeCall& call) {
  const Sizes x = sizes_by_heads(call, 0, "num_heads");
  const Size pairs = rotated_pairs(call);
  call.expect_shape(1, call.has(3) ? Sizes{kFree, pairs} : Sizes{kFree, x[2], pairs});
  if (!call.has(3)) call.expect_broadcast_to(1, {x[0], x[2], pairs});
  call.expect_shape(2, call.sizes(1));
  call.expect_shape(3, {kFree, x[2]});
  call.expect_broadcast_to(3, {x[0], x[2]});
  return like_input(call);
}

Results rotary_embedding(const Call& call) {
  const Tensor x = by_heads(call, 0, "num_heads").clone();
  const int64_t pairs = rotated_pairs(call).number();
  const auto for_each_row = [&](size_t cache) {
    const Tensor table =
        call.has(3) ? compute("Gather", {call.doubles(cache), call.value(3)}) : call.doubles(cache);
    return broadcast_to(table.reshaped({table.shape()[0], 1, x.shape()[2], pairs}),
                        joined(head(x.shape(), 3), {pairs}));
  };
  const Tensor cosines = for_each_row(1);
  const Tensor sines = for_each_row(2);
  const int64_t step = call.flag("interleaved") ? 2 : 1;
  const int64_t partner = call.flag("interleaved") ? 1 : pairs;
  for (int64_t i = 0; i < element_count(x.shape(), 0, 3); ++i) {
    const std::span<double> v = row<double>(x, i);
    const std::span<double> cosine = row<double>(cosines, i);
    const std::span<double> sine = row<double>(sines, i);
    for (int64_t j = 0; j < pairs; ++j) {
      const double a = v[j * step];
      const double b = v[j * step + partner];
      v[j * step] = cosine[j] * a - sine[j] * b;
      v[j * step + partner] = sine[j] * a + cosine[j] * b;
    }
  }
  return {like_first_input(call, x)};
}

enum LinearAttentionInput : size_t { kPastState = 3, kDecay, kBeta };

Types linear_attention_types(const ShapeCall& call) {
  for (size_t input = 0; input < 3; ++input) call.expect_rank(input, 3);
  const auto [q, k, v] = Heads(call);
  const std::string rule = call.text("update_rule", "gated_delta");
  if (rule.starts_with("gated") != call.has(kDecay) || rule.ends_with("delta") != call.has(kBeta))
    fail(
        "rule '{}' takes a decay if it is gated and a beta if it is a delta rule, and neither "
        "otherwise",
        rule);
  const Sizes state = {k[0], k[1], k[3], v[3]};
  call.expect_shape(1, {q[0], q[2], kFree});
  call.expect_shape(kPastState, state);
  call.expect_rank(kDecay, 3);
  if (call.has(kDecay) && shapes_differ(call.sizes(kDecay), call.sizes(1)))
    call.expect_shape(kDecay, {k[0], k[2], k[1]});
  call.expect_broadcast_to(kBeta, {k[0], k[2], k[1]});
  return {{call.type(0), {q[0], q[2], count_of({q[1], v[3]})}},
          {call.has(kPastState) ? call.type(kPastState) : call.type(0), state}};
}

/// For each token: S = exp(decay) S, then S += k u' with u = v or u = beta (v - S' k); the output
/// is scale S' q.
Results linear_attention(const Call& call) {
  const Heads heads(call);
  const Shape key_shape = to_numbers(heads.key);
  const int64_t batch = key_shape[0];
  const int64_t count = key_shape[1];
  const int64_t length = key_shape[2];
  const int64_t key_size = key_shape[3];
  const int64_t value_size = heads.value[3].number();
  const double scale = call.real("scale", 0) != 0 ? call.real("scale", 0) : heads.default_scale();
  const Tensor queries = by_heads(call, 0, "q_num_heads");
  const Tensor keys = by_heads(call, 1, "kv_num_heads");
  const Tensor values = by_heads(call, 2, "kv_num_heads");
  const Tensor decays = broadcast_to(
      call.has(kDecay) ? by_heads(call, kDecay, "kv_num_heads") : make_scalar(0.0), key_shape);
  const Tensor betas = broadcast_to(call.has(kBeta) ? call.doubles(kBeta) : make_scalar(1.0),
                                    {batch, length, count});
  const Tensor states = call.has(kPastState)
                            ? call.doubles(kPastState).clone()
                            : Tensor(DataType::float64, {batch, count, key_size, value_size});
  const Tensor y(DataType::float64, joined(head(queries.shape(), 3), {value_size}));

  for (int64_t h = 0; h < batch * count; ++h) {
    const auto state = [&](int64_t i) { return row<double>(states, h * key_size + i); };
    const auto add_recalled = [&](std::span<double> sum, std::span<double> probe, double factor) {
      for (int64_t i = 0; i < key_size; ++i)
        for (int64_t j = 0; j < value_size; ++j) sum[j] += factor * probe[i] * state(i)[j];
    };
    for (int64_t t = 0; t < length; ++t) {
      const std::span<double> key = row<double>(keys, h * length + t);
      const std::span<double> value = row<double>(values, h * length + t);
      for (int64_t i = 0; i < key_size; ++i) {
        const double kept = std::exp(row<double>(decays, h * length + t)[i]);
        for (double& entry : state(i)) entry *= kept;
      }
      std::vector<double> update(value.begin(), value.end());
      if (call.has(kBeta)) add_recalled(update, key, -1);
      const double beta = row<double>(betas, h / count * length + t)[h % count];
      for (int64_t i = 0; i < key_size; ++i)
        for (int64_t j = 0; j < value_size; ++j) state(i)[j] += beta * key[i] * update[j];
      for (int64_t q = h * heads.sharing(); q < (h + 1) * heads.sharing(); ++q)
        add_recalled(row<double>(y, q * length + t), row<double>(queries, q * length + t), scale);
    }
  }
  return {like_first_input(call, y), states};
}

Sizes conv_state_shape(const ShapeCall& call) {
  return {call.sizes(0)[0], call.sizes(0)[1], call.sizes(1)[2] - 1};
}

Types causal_conv_types(const ShapeCall& call) {
  call.expect_rank(0, 3);
  call.expect_shape(1, {call.sizes(0)[1], 1, kFree});
  if (call.sizes(1)[2].is(0)) call.reject(1, "have weights");
  call.expect_shape(2, {call.sizes(0)[1]});
  call.expect_shape(3, conv_state_shape(call));
  return {{call.type(0), call.sizes(0)}, {call.type(0), conv_state_shape(call)}};
}

Results causal_conv(const Call& call) {
  const Tensor past =
      call.has(3) ? call.doubles(3) : Tensor(DataType::float64, to_numbers(conv_state_shape(call)));
  const Tensor x = concatenated({past, call.doubles(0)}, 2);
  const Tensor y = compute("Conv", {x, call.doubles(1), call.has(2) ? call.doubles(2) : Tensor()},
                           {{"group", call.shape(0)[1]}});
  return {call.text("activation", "none") == "none" ? y : compute("Swish", {y}),
          sliced(x, 2, call.shape(0)[2], past.shape()[2])};
}

}  // namespace

std::vector<Operator> attention_operators() {
  return {
      {"Attention",
       "Q:real K:Q V:real attn_mask?:any past_key?:K past_value?:V nonpad_kv_seqlen?:index",
       "Y present_key? present_value? qk_matmul_output?",
       "is_causal:flag kv_num_heads:int q_num_heads:int qk_matmul_output_mode:int scale:float "
       "softcap:float "
       "softmax_precision:int",
       attention_types, attention},
      {"RotaryEmbedding", "X:real cos_cache:X sin_cache:X position_ids?:index", "Y",
       "interleaved:flag num_heads:int rotary_embedding_dim:int", rotary_types, rotary_embedding},
      {"LinearAttention",
       "query:real key:query value:query past_state?:real decay?:query beta?:query",
       "output present_state?",
       "chunk_size:int kv_num_heads:int q_num_heads:int scale:float "
       "update_rule:gated_delta|gated|delta|linear",
       linear_attention_types, linear_attention},
      {"CausalConvWithState", "input:real weight:input bias?:input past_state?:input",
       "output present_state?", "activation:none|silu|swish", causal_conv_types, causal_conv},
  };
}

}  // namespace ingot::ops
