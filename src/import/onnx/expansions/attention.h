#pragma once

#include "import/onnx/expansion.h"

// What the attention operators of ONNX Runtime have in common.
namespace ingot::onnx {

enum AttentionInput : size_t { kQuery, kKey, kValue };

/// From batch x sequence x hidden to batch x heads x sequence x head size, and back.
Name split_heads(Expansion& e, const Name& x, int64_t heads);
Name merge_heads(Expansion& e, const Name& x);

/// What is added to scores, in float32: 0 where a key is visible, and `filter` elsewhere.
Name bias_from(Expansion& e, const Name& is_visible, float filter);

/// `positions` is batch x sequence, and picks rows of the two tables.
Name rotated(Expansion& e, const Name& x, const Name& cosines, const Name& sines,
             const Name& positions, Attributes attributes);

/// Attention over queries, keys and values that lie side by side in `projected`. The node has its
/// mask and its past at the given positions. `extra_bias` may be empty.
void attend_packed(Expansion& e, const Name& projected, size_t mask, size_t past,
                   const Name& extra_bias);

void group_query_attention(Expansion& e);

}  // namespace ingot::onnx
