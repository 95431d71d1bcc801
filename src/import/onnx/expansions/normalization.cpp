// The norms of ONNX Runtime's optimiser for transformers and diffusion models.
#include "import/onnx/expansions/expansions.h"

namespace ingot::onnx {
namespace {

constexpr float kUsualEpsilon = 1e-12f;

void simplified_layer_norm(Expansion& e) {
  e.set_output(e.add_main("RMSNormalization", e.first_inputs(2), e.other_attributes()));
}

/// The simplified form has no mean and no beta.
void skip_layer_norm(Expansion& e) {
  const bool is_simplified = e.node().op.ends_with("SimplifiedLayerNormalization");
  const Name biased = e.plus(e.input(0), e.optional_input(is_simplified ? 3 : 4));
  const Name sum = e.plus(biased, e.input(1));
  const Attributes epsilon = {{"epsilon", e.real("epsilon", kUsualEpsilon)}};
  if (is_simplified)
    e.set_output(e.add_main("RMSNormalization", {sum, e.input(2)}, epsilon));
  else
    e.set_output(e.add_main("LayerNormalization", {sum, e.input(2), e.optional_input(3)}, epsilon));
  e.set_output(sum, 3);
}

enum EmbedInput : size_t {
  kWordIds,
  kSegmentIds,
  kWords,
  kPositions,
  kSegments,
  kGamma,
  kBeta,
  kMask,
  kTokenPositions
};

/// The number of ones in each row of the mask, and 0 without one.
Name mask_lengths(Expansion& e) {
  if (!e.has(kMask))
    return e.add("ConstantOfShape", {e.size_of(e.input(kWordIds), 0)},
                 {{"value", make_scalar<int32_t>(0)}});
  const Name ones = e.cast(e.input(kMask), DataType::float32);
  return e.cast(e.add("ReduceSum", {ones, e.ints({1})}, {{"keepdims", 0}}), DataType::int32);
}

/// `weights` gives the input at one of the positions from kWords to kBeta, as real numbers.
void embed(Expansion& e, Name (*weights)(Expansion&, size_t), Name position_ids) {
  const Name ids = e.input(kWordIds);
  if (position_ids.empty()) position_ids = e.positions(e.size_of(ids, 1));
  const Name words = e.add("Gather", {weights(e, kWords), ids});
  Name sum = e.plus(words, e.add("Gather", {weights(e, kPositions), position_ids}));
  if (e.has(kSegmentIds))
    sum = e.plus(sum, e.add("Gather", {weights(e, kSegments), e.input(kSegmentIds)}));
  e.set_output(e.add_main("LayerNormalization", {sum, weights(e, kGamma), weights(e, kBeta)},
                          {{"epsilon", e.real("epsilon", kUsualEpsilon)}}));
  e.set_output(mask_lengths(e), 1);
  e.set_output(sum, 2);
  e.attributes({"mask_index_type"});
}

void embed_layer_norm(Expansion& e) {
  const auto as_given = [](Expansion& e, size_t input) { return e.input(input); };
  embed(e, as_given, e.optional_input(kTokenPositions));
}

/// The five scales follow the mask, and the five zero points the scales.
void quantized_embed_layer_norm(Expansion& e) {
  const auto dequantized = [](Expansion& e, size_t input) {
    const size_t scale = kMask + 1 + (input - kWords);
    return e.add("DequantizeLinear", {e.input(input), e.input(scale), e.input(scale + 5)});
  };
  embed(e, dequantized, "");
}

/// `x` has the layout of the node's first input.
Name group_norm_of(Expansion& e, Name x) {
  const bool is_channels_last = e.flag("channels_last", true);
  if (is_channels_last) x = e.transpose(x, {0, 3, 1, 2});
  // Gamma and beta are float32 also in a float16 model.
  const Name gamma = e.add("CastLike", {e.input(1), x});
  const Name beta = e.add("CastLike", {e.input(2), x});
  Name y = e.add_main("GroupNormalization", {x, gamma, beta},
                      {{"epsilon", e.real("epsilon", 1e-5f)}, {"num_groups", e.count("groups")}});
  if (e.flag("activation")) y = e.add("Swish", {y});
  return is_channels_last ? e.transpose(y, {0, 2, 3, 1}) : y;
}

void group_norm(Expansion& e) { e.set_output(group_norm_of(e, e.input(0))); }

void skip_group_norm(Expansion& e) {
  e.require("channels_last", 1);
  Name skip = e.input(3);
  if (e.rank_of(skip) == 2) skip = e.unsqueeze(skip, {1, 2});
  const Name sum = e.plus(e.plus(e.input(0), e.optional_input(4)), skip);
  e.set_output(group_norm_of(e, sum));
  e.set_output(sum, 1);
}

}  // namespace

void add_normalization_expanders(Expanders& table) {
  table["SimplifiedLayerNormalization"] = simplified_layer_norm;
  table["com.microsoft.EmbedLayerNormalization"] = embed_layer_norm;
  table["com.microsoft.GroupNorm"] = group_norm;
  table["com.microsoft.QEmbedLayerNormalization"] = quantized_embed_layer_norm;
  table["com.microsoft.SkipGroupNorm"] = skip_group_norm;
  table["com.microsoft.SkipLayerNormalization"] = skip_layer_norm;
  table["com.microsoft.SkipSimplifiedLayerNormalization"] = skip_layer_norm;
}

}  // namespace ingot::onnx
