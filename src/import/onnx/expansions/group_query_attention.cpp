// The attention of language models: several query heads share a head of keys and values, and each
// sequence of the batch has filled its own part of the cache.
#include <cmath>

#include "import/onnx/expansions/attention.h"

namespace ingot::onnx {
namespace {

enum GroupQueryInput : size_t {
  kPastKey = 3,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositionIds,
  kAttentionBias,
  kQueryNorm = 14,
  kKeyNorm
};

/// Where the new tokens lie in the cache. The tensors are int64.
struct Placement {
  /// Of the new tokens, and of the cache that the node gives. Each has one element.
  Name token_count;
  Name capacity;
  /// Batch x 1 x 1 x 1: how many tokens each sequence had before, and has now without padding.
  Name before;
  Name after;
  /// Batch x 1 x tokens x 1.
  Name token_positions;

  explicit Placement(Expansion& e) {
    token_count = e.size_of(e.input(kQuery), 1);
    capacity = e.reshape(e.cast(e.input(kTotalLength), DataType::int64), {1});
    if (e.has(kPastKey)) capacity = e.add("Max", {capacity, e.size_of(e.input(kPastKey), 2)});
    const Name last = e.reshape(e.cast(e.input(kLastPositions), DataType::int64), {-1, 1, 1, 1});
    after = e.add("Add", {last, e.scalar(1)});
    // A first prompt may be padded at its end, and so be longer than its sequence.
    before = e.add("Max", {e.add("Sub", {after, token_count}), e.scalar(0)});
    token_positions = e.add("Add", {before, e.unsqueeze(e.positions(token_count), {1})});
  }
};

/// The queries, the keys and the values, by heads.
Names heads_of(Expansion& e) {
  const int64_t query_heads = e.count("num_heads");
  const int64_t shared_heads = e.count("kv_num_heads");
  if (e.has(kKey))
    return {split_heads(e, e.input(kQuery), query_heads),
            split_heads(e, e.input(kKey), shared_heads),
            split_heads(e, e.input(kValue), shared_heads)};
  const Name all = split_heads(e, e.input(kQuery), query_heads + 2 * shared_heads);
  const Name counts = e.ints({query_heads, shared_heads, shared_heads});
  return e.add_many("Split", {all, counts}, {{"axis", 1}}, 3);
}

Name normalized(Expansion& e, const Name& x, size_t weights, std::string_view own_epsilon) {
  const float epsilon = e.real(own_epsilon, e.real("qk_norm_epsilon", 1e-6f));
  if (!e.has(weights)) return x;
  return e.add("RMSNormalization", {x, e.input(weights)}, {{"epsilon", epsilon}});
}

void rotate(Expansion& e, const Placement& placement, Name& queries, Name& keys) {
  const int64_t is_interleaved = e.flag("rotary_interleaved");
  const Name cosines = e.optional_input(kCosines);
  const Name sines = e.optional_input(kSines);
  Name positions = e.optional_input(kPositionIds);
  if (!e.flag("do_rotary")) return;
  if (positions.empty()) positions = e.reshape(placement.token_positions, {0, -1});
  const Shape table = e.type_of(e.input(kCosines)).shape;
  if (table.size() != 2 || table[1] == kFree) fail("the rotated part of a head must be fixed");
  const Attributes attributes = {{"interleaved", is_interleaved},
                                 {"rotary_embedding_dim", 2 * table[1]}};
  queries = rotated(e, queries, cosines, sines, positions, attributes);
  keys = rotated(e, keys, cosines, sines, positions, attributes);
}

/// Each sequence's earlier rows, then its new ones, then zeros.
Name updated_cache(Expansion& e, const Placement& placement, const Name& recent, size_t past) {
  if (!e.has(past)) return recent;
  const Name joined = e.concat({recent, e.input(past)}, 2);
  const Name row = e.unsqueeze(e.positions(placement.capacity), {1});
  const Name token = e.add("Sub", {row, placement.before});
  const Name is_filled = e.add("Less", {token, placement.token_count});
  const Name is_earlier = e.add("Less", {token, e.scalar(0)});
  const Name source =
      e.add("Where", {is_earlier, e.add("Add", {row, placement.token_count}), token});
  const Name safe_source = e.add("Where", {is_filled, source, e.scalar(0)});
  const Name shape = e.concat(
      {e.add("Shape", {recent}, {{"end", 2}}), placement.capacity, e.size_of(recent, 3)}, 0);
  const Name rows =
      e.add("GatherElements", {joined, e.add("Expand", {safe_source, shape})}, {{"axis", 2}});
  return e.add("Where", {is_filled, rows, e.number_like(0, rows)});
}

Name bias_of(Expansion& e, const Placement& placement, const Name& keys) {
  const Name key_count = e.size_of(keys, 2);
  const Name key = e.positions(key_count);
  const Name lag = e.add("Sub", {placement.token_positions, key});
  Name is_visible = e.flag("causal", true) ? e.add("GreaterOrEqual", {lag, e.scalar(0)})
                                           : e.add("Less", {key, placement.after});
  const int64_t window = e.integer("local_window_size", -1);
  if (window > 0) is_visible = e.add("And", {is_visible, e.add("Less", {lag, e.scalar(window)})});
  const Name bias = bias_from(e, is_visible, -INFINITY);
  if (!e.has(kAttentionBias)) return bias;

  const Name given = e.cast(e.input(kAttentionBias), DataType::float32);
  const Name missing = e.add("Sub", {key_count, e.size_of(given, 3)});
  const Name pads = e.concat({e.ints({0}), missing}, 0);
  return e.plus(bias, e.add("Pad", {given, pads, "", e.ints({3})}));
}

}  // namespace

void group_query_attention(Expansion& e) {
  e.require("qk_output", 0);
  e.require("sliding_window_cache", 0);
  if (e.integer("smooth_softmax", 0) == 1) fail("a smooth softmax is not supported");
  if (e.text("k_quant_type", "NONE") != "NONE" || e.text("v_quant_type", "NONE") != "NONE")
    fail("a quantised cache is not supported");
  e.attributes({"kv_cache_bit_width"});

  const Placement placement(e);
  const Names heads = heads_of(e);
  Name queries = normalized(e, heads[0], kQueryNorm, "q_norm_epsilon");
  Name keys = normalized(e, heads[1], kKeyNorm, "k_norm_epsilon");
  rotate(e, placement, queries, keys);
  keys = updated_cache(e, placement, keys, kPastKey);
  const Name values = updated_cache(e, placement, heads[2], kPastValue);

  Attributes attributes = e.attributes({"scale", "softcap"});
  if (e.real("scale", 0) == 0) attributes.erase("scale");
  const Name y =
      e.add_main("Attention", {queries, keys, values, bias_of(e, placement, keys)}, attributes);
  e.set_output(merge_heads(e, y));
  e.set_output(keys, 1);
  e.set_output(values, 2);
}

}  // namespace ingot::onnx
