// What the attention kernels share: the problem, and a softmax that meets its scores a tile at a
// time.
//
// Tensor cores leave a lane with two rows, 8 apart, and two columns of each 8. So scores and sums
// are flat arrays with four entries for each block of 8 columns, the upper row's pair first.
#pragma once

#include "attention_masks.cuh"
#include "epilogue.cuh"

struct HeadConfig {
  int depth;
  int value_depth;
  float scale;
  /// Whether a row whose keys are all masked gives zeros, and not NaN.
  bool zeroes_empty_rows;
};

/// `FactorType` has 16 bits, or is float for TF32. `MaskKind` is one of attention_masks.cuh.
/// `step.count` is the batch times the heads.
template <HeadConfig kConfig, class FactorType, class Queries, class Keys, class MaskKind,
          class StepEpilogue>
struct AttentionProblem {
  using Factor = FactorType;
  using QueryCount = Queries;
  using KeyCount = Keys;
  using Mask = MaskKind;
  using Epilogue = StepEpilogue;
  static constexpr int kDepth = kConfig.depth;
  static constexpr int kValueDepth = kConfig.value_depth;
  static constexpr float kScale = kConfig.scale;
  static constexpr bool kZeroesEmptyRows = kConfig.zeroes_empty_rows;
  static constexpr bool kHasBand = kIsBand<Mask>;
  static constexpr bool kAddsMask = !kSame<Mask, NoMask> && !kHasBand;

  /// The tiles of keys that some queries see.
  struct KeyTiles {
    int first;
    int last;
  };
  template <int kTileKeys>
  static KeyTiles key_tiles(const StepArguments& step, int first_query, int queries) {
    unsigned first = 0;
    unsigned last = Keys::value(step) - 1;
    if constexpr (kHasBand) {
      first = max(Mask::first_key(step, first_query), 0);
      last = min(Mask::last_key(step, first_query + queries - 1), static_cast<int>(last));
    }
    return {static_cast<int>(first / kTileKeys), static_cast<int>(last / kTileKeys)};
  }

  struct QueryTile {
    unsigned head;
    int position;
  };
  /// `Tiles` counts those of a head. In causal order later queries have more work, so they go
  /// first.
  template <class Tiles>
  static QueryTile query_tile(const StepArguments& step, unsigned tile) {
    if constexpr (!kHasBand)
      return {Tiles::divide(tile, step), static_cast<int>(Tiles::remainder(tile, step))};
    const unsigned heads = step.count;
    return {tile % heads, static_cast<int>(Tiles::value(step) - 1 - tile / heads)};
  }
};

/// The weights of keys 16 * k and on, as the left factor of the product with the values.
template <class Factor>
inline void pack_weights(const float* weights, int k, unsigned (&factor)[4]) {
  UNROLLED_FOR (int i = 0; i < 4; ++i) {
    const float* pair = weights + k * 8 + i * 2;
    factor[i] = pack_halves<Factor>(pair[0], pair[1]);
  }
}

/// The state of a lane's two rows.
template <class Problem, int kTileKeys>
struct RunningSoftmax {
  using Mask = typename Problem::Mask;

  // The scale can join the exponential's multiply-add, unless a mask comes between them.
  static constexpr bool kScalesLate = !Problem::kAddsMask && Problem::kScale > 0;
  static constexpr float kFactor = Problem::kScale * fast::kLog2E;

  /// `largest` follows a row's scores only once a weight would pass 2^8, so sums seldom need
  /// rescaling.
  static constexpr float kSlack = kScalesLate ? 8 : 8 / fast::kLog2E;

  Count head;
  int upper_query;
  typename Mask::template OfQuery<kTileKeys> masks[2];
  unsigned tiles_of_zeros = 0;
  float largest[2] = {-infinity(), -infinity()};
  /// This lane's part of the sum of the weights.
  float total[2] = {};
  /// By how much the last tile has diminished all earlier weights.
  float shrink[2];

  RunningSoftmax() = default;
  /// It reads the masks, so earlier kernels must have finished.
  RunningSoftmax(const StepArguments& step, const AttentionArguments& extra, Count head,
                 int upper_query)
      : head(head),
        upper_query(upper_query),
        masks{{step, extra, line_of(step, 0)}, {step, extra, line_of(step, 1)}} {
    if constexpr (kIsOfKeys<Mask>)
      tiles_of_zeros = Mask::template tiles_of_zeros<kTileKeys>(step, line_of(step, 0));
  }

  /// Turns a tile's scores into weights. With `kMayEnd`, it may reach beyond the last key.
  template <bool kMayEnd, int kCount>
  void weigh(const StepArguments& step, int first_key, float (&scores)[kCount]) {
    if constexpr (Problem::kHasBand) shut_out_beyond_band(step, first_key, scores);
    if constexpr (kIsOfKeys<Mask>) {
      const unsigned tile = first_key / kTileKeys;
      if (tile < Mask::kMostTiles && (tiles_of_zeros >> tile & 1) != 0)
        return weigh_rows<kMayEnd, false>(step, first_key, scores);
    }
    weigh_rows<kMayEnd, !kScalesLate>(step, first_key, scores);
  }

  /// Adds another's state for a row, over other keys. Gives the factor for that one's sums.
  float take_in(int row, float other_largest, float other_total) {
    const float offset = raise_to(row, fmaxf(largest[row], other_largest));
    const float weight = power(exponent_of(other_largest) - offset);
    total[row] += other_total * weight;
    return weight;
  }

  /// Brings the sums over earlier tiles to the scale of the one that was weighed last. The whole
  /// warp calls it.
  template <int kCount>
  void rescale(float (&sums)[kCount]) const {
    if (__all_sync(~0u, shrink[0] == 1 && shrink[1] == 1)) return;
    UNROLLED_FOR (int i = 0; i < kCount; ++i) sums[i] *= shrink[i / 2 % 2];
  }

  /// Divides the sums by the weights' total, and stores them.
  template <int kCount>
  void finish(const StepArguments& step, const float (&sums)[kCount]) const {
    constexpr int kBlocks = kCount / 4;
    const int queries = Problem::QueryCount::value(step);
    UNROLLED_FOR (int row = 0; row < 2; ++row) {
      const float sum = across_row(total[row], [](float x, float y) { return x + y; });
      const float factor = 1 / sum;
      const bool is_empty = Problem::kZeroesEmptyRows && !(sum > 0);
      const int query = upper_query + row * 8;
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
        const int column = block * 8 + threadIdx.x % 4 * 2;
        float values[2];
        UNROLLED_FOR (int i = 0; i < 2; ++i)
          values[i] = is_empty ? 0 : sums[block * 4 + row * 2 + i] * factor;
        if (query < queries && column < Problem::kValueDepth)
          Problem::Epilogue::finish(step, head * queries + query, column,
                                    columns_left<2, Problem::kValueDepth>(column), values);
      }
    }
  }

 private:
  /// With `kAdds`, the scores are first scaled and get their masks.
  template <bool kMayEnd, bool kAdds, int kCount>
  void weigh_rows(const StepArguments& step, int first_key, float (&scores)[kCount]) {
    constexpr int kBlocks = kCount / 4;
    UNROLLED_FOR (int row = 0; row < 2; ++row) {
      float top = -infinity();
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
        const int key = first_key + block * 8 + threadIdx.x % 4 * 2;
        const bool may_end = kMayEnd && may_end_in(block);
        const int count =
            may_end ? min(static_cast<int>(Problem::KeyCount::value(step)) - key, 2) : 2;
        float* const pair = scores + block * 4 + row * 2;
        if constexpr (kAdds) {
          UNROLLED_FOR (int i = 0; i < 2; ++i) pair[i] *= Problem::kScale;
          masks[row].add(step, block, key, count, pair);
        }
        UNROLLED_FOR (int i = 0; i < 2; ++i) {
          pair[i] = i < count ? pair[i] : -infinity();
          top = fmaxf(top, pair[i]);
        }
      }
      top = across_row(top, [](float x, float y) { return fmaxf(x, y); });
      if (!kAdds && !kScalesLate) top *= Problem::kScale;

      const bool has_outgrown = exponent_of(top - largest[row]) > kSlack;
      const float offset = raise_to(row, has_outgrown ? top : largest[row]);
      const float binary_offset = kScalesLate ? offset : offset * fast::kLog2E;
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
        UNROLLED_FOR (int i = 0; i < 2; ++i) {
          float& score = scores[block * 4 + row * 2 + i];
          score =
              kAdds ? fast::exp(score - offset) : fast::exp2(fmaf(score, kFactor, -binary_offset));
          total[row] += score;
        }
    }
  }

  template <int kCount>
  void shut_out_beyond_band(const StepArguments& step, int first_key,
                            float (&scores)[kCount]) const {
    const int first_query = upper_query - threadIdx.x % 32 / 4;
    const bool warp_sees_all = Mask::first_key(step, first_query + 15) <= first_key &&
                               Mask::last_key(step, first_query) >= first_key + kTileKeys - 1;
    if (warp_sees_all) return;
    const int own_key = first_key + threadIdx.x % 4 * 2;
    UNROLLED_FOR (int row = 0; row < 2; ++row) {
      const int least = Mask::first_key(step, upper_query + row * 8) - own_key;
      const int most = Mask::last_key(step, upper_query + row * 8) - own_key;
      UNROLLED_FOR (int i = 0; i < kCount / 2; ++i) {
        const int column = i / 2 * 8 + i % 2;
        float& score = scores[i / 2 * 4 + row * 2 + i % 2];
        score = column < least || column > most ? -infinity() : score;
      }
    }
  }

  /// Whether this block of 8 columns of the last tile can lie beyond the keys.
  static constexpr bool may_end_in(int block) {
    using Keys = typename Problem::KeyCount;
    return !Keys::is_multiple_of(kTileKeys) && block * 8 + 8 > Keys::value_or(0) % kTileKeys;
  }

  static float exponent_of(float score) { return kScalesLate ? __fmul_rn(score, kFactor) : score; }

  static float power(float exponent) {
    return kScalesLate ? fast::exp2(exponent) : fast::exp(exponent);
  }

  /// Makes `top` a row's largest score, and gives what to take off its exponents.
  float raise_to(int row, float top) {
    const bool is_all_masked = top == -infinity();
    const float offset = exponent_of(is_all_masked ? 0 : top);
    shrink[row] = power(exponent_of(largest[row]) - offset);
    largest[row] = top;
    total[row] *= shrink[row];
    return offset;
  }

  /// A query beyond the last takes the last one's mask.
  Count line_of(const StepArguments& step, int row) const {
    const int queries = Problem::QueryCount::value(step);
    return head * queries + min(upper_query + row * 8, queries - 1);
  }

  template <class Combine>
  static float across_row(float value, Combine combine) {
    value = combine(value, __shfl_xor_sync(~0u, value, 1));
    return combine(value, __shfl_xor_sync(~0u, value, 2));
  }
};
