// softmax(scale * Q K' + mask) V without the scores ever leaving registers. A warp has 16 queries,
// and the block's warps share tiles of keys and values, which pass through two stages of shared
// memory. Sums are rescaled whenever a row's running maximum grows.
//
// Given: kWarps, kTileKeys, kQueries, kKeys, kDepth, kValueDepth, scale(), kHasMask, Queries, Keys,
// Values, Mask, kZeroesEmptyRows, Epilogue. `step.count` is the batch times the heads.
#pragma once

#include "mma.cuh"

constexpr int kThreads = kWarps * 32, kTileQueries = kWarps * 16;
constexpr int kPaddedDepth = ceil_div(kDepth, 16) * 16,
              kPaddedValueDepth = ceil_div(kValueDepth, 16) * 16;
constexpr int kKeyTiles = ceil_div(kKeys, kTileKeys);

// The scale can join the exponential's multiply-add, unless a mask comes between them.
constexpr float kFactor = scale() * fast::kLog2E;
constexpr bool kScalesLate = !kHasMask && scale() > 0;

// The padding of 8 spreads eight rows over all banks.
struct SharedMemory {
  half queries[kTileQueries][kPaddedDepth + 8];
  half keys[lesser(kKeyTiles, 2)][kTileKeys][kPaddedDepth + 8];
  half values[lesser(kKeyTiles, 2)][kTileKeys][kPaddedValueDepth + 8];
};

/// Rows from `first_row` on of one head's [kAllRows, kColumns], with zeros beyond.
template <class View, int kAllRows, int kColumns, int kRows, int kPitch>
inline void load_tile(half (&tile)[kRows][kPitch], const void* base, Count head, int first_row) {
  constexpr int kPackets = kPitch / 8 - 1;
  UNROLLED_FOR (int first = 0; first < kRows * kPackets; first += kThreads) {
    const unsigned item = first + threadIdx.x;
    const int row = item / kPackets, column = item % kPackets * 8;
    if (kRows * kPackets % kThreads != 0 && row >= kRows) break;
    const int count =
        first_row + row < kAllRows && column < kColumns ? columns_left<8, kColumns>(column) : 0;
    const auto* from = static_cast<const typename View::Type*>(base) +
                       View::offset(head * kAllRows + first_row + row, column);
    if constexpr (kSame<typename View::Type, half> && View::template kIsPacked<8>)
      copy_packet(&tile[row][column], from, count);
    else
      Packet<half, 8>::from(View::template load_at<8>(from, count).at).store(&tile[row][column]);
  }
}

template <class Combine>
inline float across_row(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(~0u, value, 1));
  return combine(value, __shfl_xor_sync(~0u, value, 2));
}

KERNEL(kThreads, 1) run(PARAMETER StepArguments step) {
  extern __shared__ __align__(16) SharedMemory memory[];
  SharedMemory& shared = memory[0];
  constexpr unsigned kQueryTiles = ceil_div(kQueries, kTileQueries);
  const Count head = blockIdx.x / kQueryTiles;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32,
            first_query = blockIdx.x % kQueryTiles * kTileQueries;
  auto query_of = [&](int lower) { return first_query + warp * 16 + lower * 8 + lane / 4; };
  auto load_keys = [&](int tile) {
    load_tile<Keys, kKeys, kDepth>(shared.keys[tile % 2], step.inputs[1], head, tile * kTileKeys);
    load_tile<Values, kKeys, kValueDepth>(shared.values[tile % 2], step.inputs[2], head,
                                          tile * kTileKeys);
    close_copy_group();
  };
  await_earlier_kernels();
  load_tile<Queries, kQueries, kDepth>(shared.queries, step.inputs[0], head, first_query);
  load_keys(0);

  const float lowest = -__int_as_float(0x7F800000);
  unsigned queries[kPaddedDepth / 16][4];
  float sums[kPaddedValueDepth / 8][4] = {}, largest[2] = {lowest, lowest}, total[2] = {};
#pragma unroll 1
  for (int tile = 0; tile < kKeyTiles; ++tile) {
    await_copy_groups<0>();
    __syncthreads();
    if (tile + 1 < kKeyTiles) load_keys(tile + 1);
    if (first_query + warp * 16 >= kQueries) continue;
    if (tile == 0)
      UNROLLED_FOR (int k = 0; k < kPaddedDepth / 16; ++k)
        load_blocks(queries[k], &shared.queries[warp * 16 + lane % 16][k * 16 + lane / 16 * 8]);

    float scores[kTileKeys / 8][4] = {};
    UNROLLED_FOR (int k = 0; k < kPaddedDepth / 16; ++k)
      UNROLLED_FOR (int j = 0; j < kTileKeys / 8; j += 2) {
        unsigned b[4];
        load_blocks(
            b, &shared.keys[tile % 2][j * 8 + lane / 16 * 8 + lane % 8][k * 16 + lane / 8 % 2 * 8]);
        mma(scores[j], queries[k], b[0], b[1]);
        mma(scores[j + 1], queries[k], b[2], b[3]);
      }

    UNROLLED_FOR (int lower = 0; lower < 2; ++lower) {
      float top = largest[lower];
      UNROLLED_FOR (int j = 0; j < kTileKeys / 8; ++j)
        UNROLLED_FOR (int i = 0; i < 2; ++i) {
          float& score = scores[j][lower * 2 + i];
          const int key = tile * kTileKeys + j * 8 + lane % 4 * 2 + i;
          if (!kScalesLate) score *= scale();
          // Only the end of the last tile can lie beyond the keys.
          if (kKeys % kTileKeys != 0 && j * 8 + 8 > kKeys % kTileKeys && key >= kKeys)
            score = lowest;
          else if (kHasMask)
            score += Mask::load<1>(step.inputs[3],
                                   head * kQueries + min(query_of(lower), kQueries - 1), key, 1)[0];
          top = fmaxf(top, score);
        }
      top = across_row(top, [](float x, float y) { return fmaxf(x, y); });
      const float centre = top == lowest ? 0 : top;  // every key so far is masked
      auto exponent_of = [&](float score) {
        return kScalesLate ? __fmul_rn(score, kFactor) : score;
      };
      const float offset = exponent_of(centre);
      auto weigh = [&](float score) {
        return kScalesLate ? fast::exp2(fmaf(score, kFactor, -offset)) : fast::exp(score - offset);
      };
      const float gap = exponent_of(largest[lower]) - offset,
                  shrink = kScalesLate ? fast::exp2(gap) : fast::exp(gap);
      largest[lower] = top;
      total[lower] *= shrink;
      UNROLLED_FOR (auto& block : sums) block[lower * 2] *= shrink, block[lower * 2 + 1] *= shrink;
      UNROLLED_FOR (auto& block : scores)
        UNROLLED_FOR (int i = 0; i < 2; ++i)
          total[lower] += block[lower * 2 + i] = weigh(block[lower * 2 + i]);
    }

    UNROLLED_FOR (int k = 0; k < kTileKeys / 16; ++k) {
      unsigned weights[4];
      UNROLLED_FOR (int i = 0; i < 4; ++i)
        weights[i] =
            pack_halves(scores[k * 2 + i / 2][i % 2 * 2], scores[k * 2 + i / 2][i % 2 * 2 + 1]);
      UNROLLED_FOR (int j = 0; j < kPaddedValueDepth / 8; j += 2) {
        unsigned b[4];
        load_blocks_transposed(b,
                               &shared.values[tile % 2][k * 16 + lane % 16][j * 8 + lane / 16 * 8]);
        mma(sums[j], weights, b[0], b[1]);
        mma(sums[j + 1], weights, b[2], b[3]);
      }
    }
  }

  UNROLLED_FOR (int lower = 0; lower < 2; ++lower) {
    const float sum = across_row(total[lower], [](float x, float y) { return x + y; }),
                factor = 1 / sum;
    const bool is_empty = kZeroesEmptyRows && !(sum > 0);
    UNROLLED_FOR (int j = 0; j < kPaddedValueDepth / 8; ++j) {
      const int column = j * 8 + lane % 4 * 2;
      const float values[2] = {is_empty ? 0 : sums[j][lower * 2] * factor,
                               is_empty ? 0 : sums[j][lower * 2 + 1] * factor};
      if (query_of(lower) < kQueries && column < kValueDepth)
        Epilogue::finish(step, head * kQueries + query_of(lower), column,
                         columns_left<2, kValueDepth>(column), values);
    }
  }
}
