// softmax(scale * Q K' + mask) V on mma.sync, without the scores ever leaving registers. A warp has
// one or two slabs of 16 queries, and the block's warps share tiles of keys and values, which pass
// through two stages of shared memory. Sums are rescaled whenever a row's running maximum grows.
#pragma once

#include "attention_problem.cuh"
#include "mma.cuh"

struct AttentionConfig {
  int warps;
  /// With two, each load from shared memory serves twice as many products.
  int slabs;
  int tile_keys;
  /// One is enough if one tile holds all the keys.
  int stages;
  /// If it is over 1, so many blocks share the keys of the same queries. They leave what they found
  /// in the workspace, and a second kernel merges that in a fixed order.
  int split;
};

/// `Problem` is an AttentionProblem. `QueryTiles` counts the blocks of a head, and `Queries`,
/// `Keys` and `Values` are the inputs' matrices.
template <AttentionConfig kConfig, class Problem, class QueryTiles, class Queries, class Keys,
          class Values>
struct Attention {
  static constexpr int kThreads = kConfig.warps * 32;
  static constexpr int kLeastBlocks = 1;
  static constexpr int kSlabs = kConfig.slabs;
  static constexpr int kTileQueries = kConfig.warps * kSlabs * 16;
  static constexpr int kTileKeys = kConfig.tile_keys;
  static constexpr int kSplit = kConfig.split;
  static constexpr int kPaddedDepth = round_up(Problem::kDepth, 16);
  static constexpr int kPaddedValueDepth = round_up(Problem::kValueDepth, 16);

  using Factor = typename Problem::Factor;
  /// The elements in 16 bytes. A product is two packets deep.
  static constexpr int kPacket = 16 / sizeof(Factor);
  static constexpr int kDepthSteps = kPaddedDepth / (2 * kPacket);

  // The padding of a packet spreads eight rows over all banks.
  using KeyTile = Factor[kTileKeys][kPaddedDepth + kPacket];
  using ValueTile = Factor[kTileKeys][kPaddedValueDepth + kPacket];
  struct SharedMemory {
    Factor queries[kTileQueries][kPaddedDepth + kPacket];
    KeyTile keys[kConfig.stages];
    ValueTile values[kConfig.stages];
  };

  using Scores = float[kSlabs][kTileKeys / 2];
  using Sums = float[kSlabs][kPaddedValueDepth / 2];
  using QueryFactors = unsigned[kSlabs][kDepthSteps][4];
  using Softmax = RunningSoftmax<Problem, kTileKeys>;

  /// One head's [rows, kColumns] of an input.
  template <class View, int kColumns>
  struct Head {
    using Element = typename View::Type;
    const Element* first;
    Index pitch;
    int rows;

    Head(const StepArguments& step, int input, Count head, int rows)
        : first(static_cast<const Element*>(step.inputs[input]) +
                View::offset(step, head * rows, 0)),
          pitch(View::offset(step, 1, 0)),
          rows(rows) {}

    /// The rows from `first_row` on, with zeros beyond the last.
    template <int kTileRows, int kPitch>
    void load(const StepArguments& step, Factor (&tile)[kTileRows][kPitch], int first_row) const {
      constexpr int kPackets = kPitch / kPacket - 1;
      UNROLLED_FOR (int first_item = 0; first_item < kTileRows * kPackets; first_item += kThreads) {
        const unsigned item = first_item + threadIdx.x;
        const int row = item / kPackets;
        const int column = item % kPackets * kPacket;
        if (kTileRows * kPackets % kThreads != 0 && row >= kTileRows) break;
        const bool is_real = first_row + row < rows && column < kColumns;
        const int count = is_real ? columns_left<kPacket, kColumns>(column) : 0;
        const Element* from =
            first + ((first_row + row) * pitch + column * View::ColumnStride::value(step));
        if constexpr (kSame<Element, Factor> && View::template kIsPacked<kPacket>)
          copy_packet(&tile[row][column], from, count);
        else if constexpr (kSame<Element, Factor> && View::template kIsPackedInParts<kPacket>)
          copy_packet_in_parts<View::kRowAlignment>(&tile[row][column], from, count);
        else
          Packet<Factor, kPacket>::from(View::template load_at<kPacket>(step, from, count).at)
              .store(&tile[row][column]);
      }
    }
  };

  static void score(const QueryFactors& queries, const KeyTile& keys, Scores& scores) {
    const int lane = threadIdx.x % 32;
    UNROLLED_FOR (int k = 0; k < kDepthSteps; ++k)
      UNROLLED_FOR (int j = 0; j < kTileKeys / 8; j += 2) {
        unsigned b[4];
        load_blocks(b, &keys[j * 8 + lane / 16 * 8 + lane % 8][(k * 2 + lane / 8 % 2) * kPacket]);
        UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab) {
          mma<Factor>(scores[slab] + j * 4, queries[slab][k], b[0], b[1]);
          mma<Factor>(scores[slab] + j * 4 + 4, queries[slab][k], b[2], b[3]);
        }
      }
  }

  /// In TF32. A lane's two weights stand for depths that are 4 apart, so it loads their keys'
  /// values for those.
  static void mix(const Scores& weights, const ValueTile& values, Sums& sums)
    requires kSame<Factor, float>
  {
    const int lane = threadIdx.x % 32;
    UNROLLED_FOR (int k = 0; k < kTileKeys / 8; ++k)
      UNROLLED_FOR (int j = 0; j < kPaddedValueDepth / 8; ++j) {
        unsigned b[2];
        UNROLLED_FOR (int i = 0; i < 2; ++i)
          b[i] = __float_as_uint(values[k * 8 + lane % 4 * 2 + i][j * 8 + lane / 4]);
        UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab) {
          unsigned a[4];
          UNROLLED_FOR (int i = 0; i < 4; ++i)
            a[i] = __float_as_uint(weights[slab][k * 4 + i % 2 * 2 + i / 2]);
          mma<Factor>(sums[slab] + j * 4, a, b[0], b[1]);
        }
      }
  }

  static void mix(const Scores& weights, const ValueTile& values, Sums& sums)
    requires kIsHalfWidth<Factor>
  {
    const int lane = threadIdx.x % 32;
    UNROLLED_FOR (int k = 0; k < kTileKeys / 16; ++k) {
      unsigned a[kSlabs][4];
      UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
        pack_weights<Factor>(weights[slab], k, a[slab]);
      UNROLLED_FOR (int j = 0; j < kPaddedValueDepth / 8; j += 2) {
        unsigned b[4];
        load_blocks_transposed(b, &values[k * 16 + lane % 16][j * 8 + lane / 16 * 8]);
        UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab) {
          mma<Factor>(sums[slab] + j * 4, a[slab], b[0], b[1]);
          mma<Factor>(sums[slab] + j * 4 + 4, a[slab], b[2], b[3]);
        }
      }
    }
  }

  /// A warp's queries on their way through the tiles of keys.
  struct Warp {
    QueryFactors queries;
    Softmax softmaxes[kSlabs];
    Sums sums = {};

    template <bool kMayEnd>
    void attend(const StepArguments& step, const SharedMemory& shared, int stage, int tile) {
      Scores scores = {};
      score(queries, shared.keys[stage], scores);
      UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab) {
        softmaxes[slab].template weigh<kMayEnd>(step, tile * kTileKeys, scores[slab]);
        softmaxes[slab].rescale(sums[slab]);
      }
      mix(scores, shared.values[stage], sums);
    }
  };

  /// The queries of this block and of this warp.
  struct Place {
    Count head;
    int first_query;
    int first_row = threadIdx.x / 32 * kSlabs * 16;
    bool has_queries;

    explicit Place(const StepArguments& step) {
      const auto own = Problem::template query_tile<QueryTiles>(step, blockIdx.x);
      head = own.head;
      first_query = own.position * kTileQueries;
      has_queries = first_query + first_row < Problem::QueryCount::value(step);
    }
    Softmax softmax(const StepArguments& step, const AttentionArguments& extra, int slab) const {
      const int upper_row = first_row + slab * 16 + threadIdx.x % 32 / 4;
      return {step, extra, head, first_query + upper_row};
    }
  };

  /// What the threads of a block found in its share of the keys.
  struct Findings {
    float largest[2][kThreads];
    float total[2][kThreads];
    float sums[kPaddedValueDepth / 2][kThreads];

    static Findings& of_part(const StepArguments& step, int part) {
      return static_cast<Findings*>(step.workspace)[blockIdx.x * kSplit + part];
    }
    void keep(const Warp& warp) {
      UNROLLED_FOR (int row = 0; row < 2; ++row) {
        largest[row][threadIdx.x] = warp.softmaxes[0].largest[row];
        total[row][threadIdx.x] = warp.softmaxes[0].total[row];
      }
      UNROLLED_FOR (int i = 0; i < kPaddedValueDepth / 2; ++i)
        sums[i][threadIdx.x] = warp.sums[0][i];
    }
  };
  static_assert(kSplit == 1 || (kSlabs == 1 && !Problem::kHasBand));

  /// The second kernel of a split attention.
  struct MergeParts {
    static constexpr int kThreads = Attention::kThreads;
    static constexpr int kLeastBlocks = 1;

    static void run(const StepArguments& step, const AttentionArguments& extra) {
      const Place place(step);
      await_earlier_kernels();
      if (!place.has_queries) return;
      Softmax softmax = place.softmax(step, extra, 0);
      float sums[kPaddedValueDepth / 2] = {};
      constexpr int kPartsAtOnce = kPaddedValueDepth > 64 ? 1 : 4;
#pragma unroll kPartsAtOnce
      for (int part = 0; part < kSplit; ++part) {
        const Findings& found = Findings::of_part(step, part);
        float weights[2];
        UNROLLED_FOR (int row = 0; row < 2; ++row)
          weights[row] =
              softmax.take_in(row, found.largest[row][threadIdx.x], found.total[row][threadIdx.x]);
        UNROLLED_FOR (int i = 0; i < kPaddedValueDepth / 2; ++i) {
          const int row = i / 2 % 2;
          sums[i] = sums[i] * softmax.shrink[row] + found.sums[i][threadIdx.x] * weights[row];
        }
      }
      softmax.finish(step, sums);
    }
  };

  /// This block's share of them. There are at least as many as shares.
  static auto own_key_tiles(const StepArguments& step, const Place& place) {
    auto tiles = Problem::template key_tiles<kTileKeys>(step, place.first_query, kTileQueries);
    if constexpr (kSplit > 1) {
      const unsigned count = tiles.last + 1;
      tiles.first = count * blockIdx.y / kSplit;
      tiles.last = count * (blockIdx.y + 1) / kSplit - 1;
    }
    return tiles;
  }

  static void run(const StepArguments& step, const AttentionArguments& extra) {
    SharedMemory& shared = *dynamic_shared_memory<SharedMemory>();
    const int query_count = Problem::QueryCount::value(step);
    const int key_count = Problem::KeyCount::value(step);
    const Place place(step);
    const int lane = threadIdx.x % 32;
    const Head<Keys, Problem::kDepth> keys(step, 1, place.head, key_count);
    const Head<Values, Problem::kValueDepth> values(step, 2, place.head, key_count);

    // Keys go from the last tile to the first, so that only the first pass looks for their end.
    const auto key_tiles = own_key_tiles(step, place);
    const int last_tile = key_tiles.last;
    auto stage_of = [&](int tile) { return (last_tile - tile) % 2u; };
    auto load_keys = [&](int tile) {
      keys.load(step, shared.keys[stage_of(tile)], tile * kTileKeys);
      values.load(step, shared.values[stage_of(tile)], tile * kTileKeys);
      close_copy_group();
    };
    auto await_keys = [&](int tile) {
      await_copy_groups<0>();
      __syncthreads();
      if (tile > key_tiles.first) load_keys(tile - 1);
    };
    await_earlier_kernels();
    Head<Queries, Problem::kDepth>(step, 0, place.head, query_count)
        .load(step, shared.queries, place.first_query);
    load_keys(last_tile);

    Warp warp;
    UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
      warp.softmaxes[slab] = place.softmax(step, extra, slab);
    await_keys(last_tile);
    UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
      UNROLLED_FOR (int k = 0; k < kDepthSteps; ++k)
        load_blocks(warp.queries[slab][k], &shared.queries[place.first_row + slab * 16 + lane % 16]
                                                          [(k * 2 + lane / 16) * kPacket]);
    if (place.has_queries) warp.template attend<true>(step, shared, 0, last_tile);
#pragma unroll 1
    for (int tile = last_tile - 1; tile >= key_tiles.first; --tile) {
      await_keys(tile);
      if (place.has_queries) warp.template attend<false>(step, shared, stage_of(tile), tile);
    }

    if constexpr (kSplit > 1) {
      if (place.has_queries) Findings::of_part(step, blockIdx.y).keep(warp);
    } else {
      UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
        warp.softmaxes[slab].finish(step, warp.sums[slab]);
    }
  }
};
