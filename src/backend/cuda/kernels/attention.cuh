// softmax(scale * Q K' + mask) V on mma.sync, without the scores ever leaving registers. A warp has
// 16 queries, and the block's warps share tiles of keys and values, which pass through two stages
// of shared memory. Sums are rescaled whenever a row's running maximum grows.
#pragma once

#include "attention_problem.cuh"
#include "mma.cuh"

struct AttentionConfig {
  int warps;
  int tile_keys;
  /// One is enough if one tile holds all the keys.
  int stages;
};

/// `Problem` is an AttentionProblem. `QueryTiles` counts the blocks of a head, and `Queries`,
/// `Keys` and `Values` are the inputs' matrices.
template <AttentionConfig kConfig, class Problem, class QueryTiles, class Queries, class Keys,
          class Values>
struct Attention {
  static constexpr int kThreads = kConfig.warps * 32;
  static constexpr int kLeastBlocks = 1;
  static constexpr int kTileQueries = kConfig.warps * 16;
  static constexpr int kTileKeys = kConfig.tile_keys;
  static constexpr int kPaddedDepth = round_up(Problem::kDepth, 16);
  static constexpr int kPaddedValueDepth = round_up(Problem::kValueDepth, 16);

  using Factor = typename Problem::Factor;

  // The padding of 8 spreads eight rows over all banks.
  struct SharedMemory {
    Factor queries[kTileQueries][kPaddedDepth + 8];
    Factor keys[kConfig.stages][kTileKeys][kPaddedDepth + 8];
    Factor values[kConfig.stages][kTileKeys][kPaddedValueDepth + 8];
  };

  using Scores = float[kTileKeys / 2];
  using Sums = float[kPaddedValueDepth / 2];

  /// Rows from `first_row` on of one head's [rows, kColumns], with zeros beyond.
  template <class View, int kColumns, int kTileRows, int kPitch>
  static void load_tile(Factor (&tile)[kTileRows][kPitch], const StepArguments& step,
                        const void* base, Count head, int rows, int first_row) {
    using Element = typename View::Type;
    constexpr int kPackets = kPitch / 8 - 1;
    UNROLLED_FOR (int first = 0; first < kTileRows * kPackets; first += kThreads) {
      const unsigned item = first + threadIdx.x;
      const int row = item / kPackets;
      const int column = item % kPackets * 8;
      if (kTileRows * kPackets % kThreads != 0 && row >= kTileRows) break;
      const bool is_real = first_row + row < rows && column < kColumns;
      const int count = is_real ? columns_left<8, kColumns>(column) : 0;
      const auto* from = static_cast<const Element*>(base) +
                         View::offset(step, head * rows + first_row + row, column);
      if constexpr (kSame<Element, Factor> && View::template kIsPacked<8>)
        copy_packet(&tile[row][column], from, count);
      else
        Packet<Factor, 8>::from(View::template load_at<8>(step, from, count).at)
            .store(&tile[row][column]);
    }
  }

  static void score(const unsigned (&queries)[kPaddedDepth / 16][4],
                    const Factor (&keys)[kTileKeys][kPaddedDepth + 8], Scores& scores) {
    const int lane = threadIdx.x % 32;
    UNROLLED_FOR (int k = 0; k < kPaddedDepth / 16; ++k)
      UNROLLED_FOR (int j = 0; j < kTileKeys / 8; j += 2) {
        unsigned b[4];
        load_blocks(b, &keys[j * 8 + lane / 16 * 8 + lane % 8][k * 16 + lane / 8 % 2 * 8]);
        mma<Factor>(scores + j * 4, queries[k], b[0], b[1]);
        mma<Factor>(scores + j * 4 + 4, queries[k], b[2], b[3]);
      }
  }

  static void mix(const Scores& weights, const Factor (&values)[kTileKeys][kPaddedValueDepth + 8],
                  Sums& sums) {
    const int lane = threadIdx.x % 32;
    UNROLLED_FOR (int k = 0; k < kTileKeys / 16; ++k) {
      unsigned a[4];
      pack_weights<Factor>(weights, k, a);
      UNROLLED_FOR (int j = 0; j < kPaddedValueDepth / 8; j += 2) {
        unsigned b[4];
        load_blocks_transposed(b, &values[k * 16 + lane % 16][j * 8 + lane / 16 * 8]);
        mma<Factor>(sums + j * 4, a, b[0], b[1]);
        mma<Factor>(sums + j * 4 + 4, a, b[2], b[3]);
      }
    }
  }

  static void run(const StepArguments& step, const AttentionArguments& extra) {
    SharedMemory& shared = *dynamic_shared_memory<SharedMemory>();
    const int query_count = Problem::QueryCount::value(step);
    const int key_count = Problem::KeyCount::value(step);
    const int key_tiles = ceil_div(key_count, kTileKeys);
    const Count head = QueryTiles::divide(blockIdx.x, step);
    const int first_query = QueryTiles::remainder(blockIdx.x, step) * kTileQueries;
    const int warp = threadIdx.x / 32;
    const int lane = threadIdx.x % 32;
    auto load_keys = [&](int tile) {
      load_tile<Keys, Problem::kDepth>(shared.keys[tile % 2], step, step.inputs[1], head, key_count,
                                       tile * kTileKeys);
      load_tile<Values, Problem::kValueDepth>(shared.values[tile % 2], step, step.inputs[2], head,
                                              key_count, tile * kTileKeys);
      close_copy_group();
    };
    await_earlier_kernels();
    load_tile<Queries, Problem::kDepth>(shared.queries, step, step.inputs[0], head, query_count,
                                        first_query);
    load_keys(0);

    RunningSoftmax<Problem, kTileKeys> softmax(step, extra, head,
                                               first_query + warp * 16 + lane / 4);
    unsigned queries[kPaddedDepth / 16][4];
    Sums sums = {};
#pragma unroll 1
    for (int tile = 0; tile < key_tiles; ++tile) {
      await_copy_groups<0>();
      __syncthreads();
      if (tile + 1 < key_tiles) load_keys(tile + 1);
      if (first_query + warp * 16 >= query_count) continue;
      if (tile == 0)
        UNROLLED_FOR (int k = 0; k < kPaddedDepth / 16; ++k)
          load_blocks(queries[k], &shared.queries[warp * 16 + lane % 16][k * 16 + lane / 16 * 8]);

      Scores scores = {};
      score(queries, shared.keys[tile % 2], scores);
      softmax.template weigh<true>(step, tile * kTileKeys, scores);
      softmax.rescale(sums);
      mix(scores, shared.values[tile % 2], sums);
    }
    softmax.finish(step, sums);
  }
};
