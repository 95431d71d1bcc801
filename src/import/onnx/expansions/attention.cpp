// ONNX Runtime's attention operators become the standard one, with one bias for all their masks.
#include "import/onnx/expansions/attention.h"

#include <cmath>

#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

/// Each is batch x heads x sequence x head size.
struct Heads {
  Name queries;
  Name keys;
  Name values;
  /// How many of the keys come from earlier runs. Empty if none do.
  Name past_length;

  void prepend(Expansion& e, const Name& past_keys, const Name& past_values) {
    keys = e.concat({past_keys, keys}, 2);
    values = e.concat({past_values, values}, 2);
    past_length = e.size_of(past_keys, 2);
  }
};

/// A vector has the end of each sequence's keys, and then perhaps the start of each.
Name visible_by_lengths(Expansion& e, const Name& mask, const Heads& heads) {
  const Name batch = e.size_of(heads.keys, 0);
  const Name bounds =
      e.concat({e.cast(mask, DataType::int64), e.add("Expand", {e.scalar(0), batch})}, 0);
  const Name ends = e.add("Slice", {bounds, e.ints({0}), batch});
  const Name starts = e.add("Slice", {bounds, batch, e.add("Add", {batch, batch})});
  const Name key = e.positions(e.size_of(heads.keys, 2));
  return e.add("And", {e.add("Less", {key, e.reshape(ends, {-1, 1, 1, 1})}),
                       e.add("GreaterOrEqual", {key, e.reshape(starts, {-1, 1, 1, 1})})});
}

/// A matrix has a flag for each key, and a mask of rank 3 one for each query and key.
Name visible_keys(Expansion& e, const Name& mask, const Heads& heads) {
  const int64_t rank = e.rank_of(mask);
  if (rank == 1) return visible_by_lengths(e, mask, heads);
  if (rank != 2 && rank != 3) fail("a mask of rank {} is not supported", rank);
  const Name flags = e.unsqueeze(mask, rank == 2 ? Ints{1, 2} : Ints{1});
  const Name all_flags = e.add("Expand", {flags, e.size_of(heads.keys, 2)});
  return e.add("Greater", {all_flags, e.number_like(0, mask)});
}

Name causal_bias(Expansion& e, const Heads& heads) {
  const Name query = e.plus(e.positions(e.size_of(heads.queries, 2)), heads.past_length);
  const Name key = e.positions(e.size_of(heads.keys, 2));
  return bias_from(e, e.add("LessOrEqual", {key, e.unsqueeze(query, {1})}), -INFINITY);
}

/// Gives batch x sequence x hidden. `mask` and `extra_bias` may be empty.
Name attend(Expansion& e, const Heads& heads, const Name& mask, const Name& extra_bias) {
  const float filter = e.real("mask_filter_value", -10000);
  Names biases;
  if (!mask.empty()) biases.push_back(bias_from(e, visible_keys(e, mask, heads), filter));
  if (e.flag("unidirectional")) biases.push_back(causal_bias(e, heads));
  if (!extra_bias.empty()) biases.push_back(e.cast(extra_bias, DataType::float32));
  Name bias;
  for (const Name& term : biases) bias = e.plus(term, bias);

  Attributes attributes;
  if (e.real("scale", 0) != 0) attributes = e.attributes({"scale"});
  const Name y =
      e.add_main("Attention", {heads.queries, heads.keys, heads.values, bias}, attributes);
  return merge_heads(e, y);
}

void packed_attention(Expansion& e) {
  const Name projected = e.plus(e.add("MatMul", {e.input(0), e.input(1)}), e.optional_input(2));
  attend_packed(e, projected, 3, 4, e.optional_input(5));
}

enum MultiHeadInput : size_t { kBias = 3, kKeyMask, kScoreBias, kCachedKeys, kCachedValues };

/// The biases of the queries, the keys and the values. They are empty if the node has none.
Names projection_biases(Expansion& e) {
  if (!e.has(kBias)) return Names(3);
  const Shape shape = e.type_of(e.input(kQuery)).shape;
  if (shape.size() != 3) return e.add_many("Split", {e.input(kBias)}, {{"num_outputs", 3}}, 3);
  // With a size that is a constant, the parts are constants too.
  const Name size = shape[2] == kFree ? e.size_of(e.input(kQuery), 2) : e.ints({shape[2]});
  const Name rest = e.add("Sub", {e.size_of(e.input(kBias), 0), e.add("Add", {size, size})});
  return e.add_many("Split", {e.input(kBias), e.concat({size, size, rest}, 0)}, {}, 3);
}

/// One of the tensors in batch x sequence x heads x tensors x head size, with its heads merged.
Name unpacked(Expansion& e, const Name& packed, int64_t index) {
  return e.reshape(e.add("Gather", {packed, e.scalar(index)}, {{"axis", 3}}), {0, 0, -1});
}

Heads multi_head_inputs(Expansion& e) {
  const int64_t count = e.count("num_heads");
  const Names biases = projection_biases(e);
  const auto by_heads = [&](const Name& x, size_t role) {
    return split_heads(e, e.plus(x, biases[role]), count);
  };
  const Name query = e.input(kQuery);
  if (!e.has(kKey))
    return {by_heads(unpacked(e, query, 0), kQuery), by_heads(unpacked(e, query, 1), kKey),
            by_heads(unpacked(e, query, 2), kValue)};
  const Name key = e.input(kKey);
  if (!e.has(kValue))
    return {by_heads(query, kQuery), by_heads(unpacked(e, key, 0), kKey),
            by_heads(unpacked(e, key, 1), kValue)};
  // The keys and values of an encoder come back from a cache, by heads and with their biases.
  if (e.rank_of(key) == 4) return {by_heads(query, kQuery), key, e.input(kValue)};
  return {by_heads(query, kQuery), by_heads(key, kKey), by_heads(e.input(kValue), kValue)};
}

void multi_head_attention(Expansion& e) {
  Heads heads = multi_head_inputs(e);
  if (e.has(kCachedKeys)) heads.prepend(e, e.input(kCachedKeys), e.input(kCachedValues));
  e.set_output(attend(e, heads, e.optional_input(kKeyMask), e.optional_input(kScoreBias)));
  e.set_output(heads.keys, 1);
  e.set_output(heads.values, 2);
}

/// A lone position is that of the first token.
void rotary_embedding(Expansion& e) {
  e.require("is_packed_batching", 0);
  if (e.real("scale", 1) != 1) fail("attribute 'scale' is not supported");
  const Name x = e.input(0);
  const Shape shape = e.type_of(x).shape;
  Name positions = e.input(1);
  if (e.rank_of(positions) < 2)
    positions = e.unsqueeze(e.plus(e.positions(e.size_of(x, -2)), positions), {0});

  Attributes attributes = e.attributes({"interleaved", "rotary_embedding_dim"});
  int64_t heads = e.integer("num_heads", 0);
  if (shape.size() == 3 && heads == 0) {
    const Shape table = e.type_of(e.input(2)).shape;
    if (table.size() != 2 || table[1] < 1 || shape[2] == kFree)
      fail("attribute 'num_heads' is needed, as the size of a head is not fixed");
    heads = shape[2] / (2 * table[1]);
  }
  if (shape.size() == 3) attributes["num_heads"] = heads;
  e.set_output(rotated(e, x, e.input(2), e.input(3), positions, attributes));
}

/// Looking up the angles is a Gather of its own, so that the rest is elementwise.
void standard_rotary_embedding(Expansion& e) {
  const Attributes attributes = e.other_attributes();
  e.set_output(e.has(3) ? rotated(e, e.input(0), e.input(1), e.input(2), e.input(3), attributes)
                        : e.add_main("RotaryEmbedding", e.first_inputs(3), attributes));
}

/// T5's buckets: one for each short distance, and logarithmically wider ones up to the longest.
Ints distance_buckets(int64_t buckets, int64_t longest) {
  const int64_t exact = buckets / 2;
  if (exact < 1 || longest <= exact || longest > 1 << 20)
    fail("{} buckets do not fit a longest distance of {}", buckets, longest);
  const auto real = [](int64_t number) { return static_cast<float>(number); };
  Ints table;
  for (int64_t distance = 0; distance < exact; ++distance) table.push_back(distance);
  for (int64_t distance = exact; distance <= longest; ++distance) {
    const float part =
        std::log(real(distance) / real(exact)) / std::log(real(longest) / real(exact));
    const auto bucket = exact + static_cast<int64_t>(part * real(buckets - exact));
    table.push_back(std::min(bucket, buckets - 1));
  }
  return table;
}

void relative_position_bias(Expansion& e) {
  const Shape table = e.type_of(e.input(0)).shape;
  if (table.size() != 2) fail("its table is {}, but must have rank 2", to_string(table));
  const bool is_bidirectional = e.flag("is_bidirectional");
  const int64_t buckets = is_bidirectional ? table[0] / 2 : table[0];
  const int64_t longest = e.count("max_distance");

  const Name query = e.unsqueeze(e.positions(e.input(1)), {1});
  const Name lag = e.add("Sub", {query, e.positions(e.input(2))});
  const Name distance = is_bidirectional ? e.add("Abs", {lag}) : lag;
  const Name clamped = e.add("Clip", {distance, e.scalar(0), e.scalar(longest)});
  Name bucket = e.add("Gather", {e.ints(distance_buckets(buckets, longest)), clamped});
  if (is_bidirectional) {
    const Name is_ahead = e.add("Less", {lag, e.scalar(0)});
    bucket = e.plus(bucket, e.add("Where", {is_ahead, e.scalar(buckets), e.scalar(0)}));
  }
  const Name biases = e.add_main("Gather", {e.input(0), bucket});
  e.set_output(e.unsqueeze(e.transpose(biases, {2, 0, 1}), {0}));
}

}  // namespace

Name split_heads(Expansion& e, const Name& x, int64_t heads) {
  return e.transpose(e.reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3});
}

Name merge_heads(Expansion& e, const Name& x) {
  return e.reshape(e.transpose(x, {0, 2, 1, 3}), {0, 0, -1});
}

Name bias_from(Expansion& e, const Name& is_visible, float filter) {
  return e.add("Where",
               {is_visible, e.constant(make_scalar(0.0f)), e.constant(make_scalar(filter))});
}

Name rotated(Expansion& e, const Name& x, const Name& cosines, const Name& sines,
             const Name& positions, Attributes attributes) {
  const Name cosine = e.add("Gather", {cosines, positions});
  const Name sine = e.add("Gather", {sines, positions});
  return e.add("RotaryEmbedding", {x, cosine, sine}, std::move(attributes));
}

void attend_packed(Expansion& e, const Name& projected, size_t mask, size_t past,
                   const Name& extra_bias) {
  e.require("do_rotary", 0);
  e.require("past_present_share_buffer", 0);
  e.attributes({"rotary_embedding_dim"});
  const Ints sizes = e.integers("qkv_hidden_sizes");
  const Names parts = sizes.empty()
                          ? e.add_many("Split", {projected}, {{"axis", 2}, {"num_outputs", 3}}, 3)
                          : e.add_many("Split", {projected, e.ints(sizes)}, {{"axis", 2}}, 3);
  const int64_t count = e.count("num_heads");
  Heads heads{split_heads(e, parts[0], count), split_heads(e, parts[1], count),
              split_heads(e, parts[2], count)};
  if (e.has(past))
    heads.prepend(e, e.add("Gather", {e.input(past), e.scalar(0)}),
                  e.add("Gather", {e.input(past), e.scalar(1)}));
  e.set_output(attend(e, heads, e.optional_input(mask), extra_bias));
  if (e.node().has_output(1))
    e.set_output(e.concat({e.unsqueeze(heads.keys, {0}), e.unsqueeze(heads.values, {0})}, 0), 1);
}

void add_attention_expanders(Expanders& table) {
  table["RotaryEmbedding"] = standard_rotary_embedding;
  table["com.microsoft.Attention"] = packed_attention;
  table["com.microsoft.GroupQueryAttention"] = group_query_attention;
  table["com.microsoft.MultiHeadAttention"] = multi_head_attention;
  table["com.microsoft.RelativePositionBias"] = relative_position_bias;
  table["com.microsoft.RotaryEmbedding"] = rotary_embedding;
}

}  // namespace ingot::onnx
