// Attention on Hopper. One thread brings queries, keys and values through TMA, and each warpgroup
// has 64 queries. A block takes one tile of queries after another.
//
// With heads this narrow the exponentials take as long as the products, so the two must overlap. As
// the FlashAttention-3 paper describes, a warpgroup starts the scores of one tile of keys together
// with the mixing of the one before, and works out the softmax while that runs, or while another
// warpgroup has its turn.
#pragma once

#include "attention_problem.cuh"
#include "hopper.cuh"

struct WgmmaAttentionConfig {
  int warpgroups;
  int tile_keys;
  int stages;
  /// Whether the warpgroups start their products in turn, so that they do not all want the tensor
  /// cores at once.
  bool takes_turns;
  int blocks_per_sm;
  /// Those of one sample.
  int heads;
};

/// `Problem` is an AttentionProblem, `QueryTiles` counts the tiles of a head, and `Wgmma` is as
/// wide as a tile of keys.
template <WgmmaAttentionConfig kConfig, class Problem, class QueryTiles, class Wgmma>
struct WgmmaAttention {
  static constexpr int kWarpgroups = kConfig.warpgroups;
  static constexpr int kTileQueries = 64 * kWarpgroups;
  static constexpr int kTileKeys = kConfig.tile_keys;
  static constexpr int kStages = kConfig.stages;
  static constexpr int kMathWarps = 4 * kWarpgroups;
  /// The feeding thread then has a warpgroup of its own, which gives its registers to the others.
  static constexpr bool kBorrowsRegisters = kWarpgroups > 1;
  static constexpr int kThreads = kMathWarps * 32 + (kBorrowsRegisters ? 128 : 32);
  static constexpr int kLeastBlocks = kConfig.blocks_per_sm;

  // In shared memory a tile is cut into panels of 64 channels, whose rows are swizzled. The copy
  // engine fills the last one up with zeros.
  static constexpr int kRowBytes = 128;
  static constexpr int kKeyPanels = ceil_div(Problem::kDepth, 64);
  static constexpr int kValuePanels = ceil_div(Problem::kValueDepth, 64);
  using Descriptor = TileDescriptor<kRowBytes>;

  using Factor = typename Problem::Factor;
  using Scores = float[kTileKeys / 2];
  using PackedWeights = unsigned[kTileKeys / 16][4];
  using Sums = float[kValuePanels * 32];

  /// Tiles of one input on their way from the feeding thread to the warpgroups. Each side has a
  /// copy, with its own place.
  template <int kRows, int kPanels, int kPlaces>
  struct Queue {
    static constexpr int kPanelBytes = kRows * kRowBytes;
    static constexpr int kTileBytes = kPanels * kPanelBytes;
    static constexpr int kBytes = kPlaces * kTileBytes;
    static constexpr int kBarrierBytes = 2 * kPlaces * 8;

    unsigned tiles;
    unsigned barriers;
    RingCursor<kPlaces> place;

    Barrier full(unsigned index) const { return {barriers + index * 8}; }
    Barrier empty(unsigned index) const { return full(kPlaces + index); }
    void set_up() const {
      UNROLLED_FOR (int index = 0; index < kPlaces; ++index) {
        full(index).init(1);
        empty(index).init(kMathWarps);
      }
    }

    void push(const TensorMap& map, int first_row, unsigned head) {
      empty(place.index).await(place.phase ^ 1);  // in the first round it passes at once
      full(place.index).arrive_expecting(kTileBytes);
      UNROLLED_FOR (int panel = 0; panel < kPanels; ++panel)
        copy_head_box(tiles + place.index * kTileBytes + panel * kPanelBytes, map, panel * 64,
                      first_row, head % kConfig.heads, head / kConfig.heads, full(place.index));
      place.advance();
    }

    /// Waits for the oldest tile.
    Descriptor front() const {
      full(place.index).await(place.phase);
      return Descriptor(tiles) + place.index * kTileBytes;
    }
    void pop() {
      if (threadIdx.x % 32 == 0) empty(place.index).arrive();
      place.advance();
    }
  };
  using QueryQueue = Queue<kTileQueries, kKeyPanels, 2>;
  using KeyQueue = Queue<kTileKeys, kKeyPanels, kStages>;
  using ValueQueue = Queue<kTileKeys, kValuePanels, kStages>;

  /// Shared memory holds the tiles of all three, and then their barriers.
  struct Queues {
    QueryQueue queries;
    KeyQueue keys;
    ValueQueue values;

    explicit Queues(unsigned base) {
      queries.tiles = base;
      keys.tiles = queries.tiles + QueryQueue::kBytes;
      values.tiles = keys.tiles + KeyQueue::kBytes;
      queries.barriers = values.tiles + ValueQueue::kBytes;
      keys.barriers = queries.barriers + QueryQueue::kBarrierBytes;
      values.barriers = keys.barriers + KeyQueue::kBarrierBytes;
    }
  };

  static unsigned query_tiles(const StepArguments& step) {
    return step.count * QueryTiles::value(step);
  }
  /// Keys go from the last tile to the first, so that only the first pass looks for their end.
  static int last_key_tile(const StepArguments& step) {
    return ceil_div(Problem::KeyCount::value(step), kTileKeys) - 1;
  }

  static void feed(const StepArguments& step, Queues& queues, const TensorMap& queries,
                   const TensorMap& keys, const TensorMap& values) {
    await_earlier_kernels();
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < query_tiles(step); tile += gridDim.x) {
      const unsigned head = QueryTiles::divide(tile, step);
      queues.queries.push(queries, QueryTiles::remainder(tile, step) * kTileQueries, head);
#pragma unroll 1
      for (int key_tile = last_key_tile(step); key_tile >= 0; --key_tile) {
        queues.keys.push(keys, key_tile * kTileKeys, head);
        queues.values.push(values, key_tile * kTileKeys, head);
      }
    }
  }

  static void start_scoring(Descriptor queries, Descriptor keys, Scores& scores) {
    pin(scores);
    begin_products();
    Wgmma::template multiply<false>(scores, queries, keys);
    UNROLLED_FOR (int k = 1; k < ceil_div(Problem::kDepth, 16); ++k) {
      const int panel = k / 4;
      const int byte = k % 4 * 32;
      Wgmma::multiply(scores, queries + (panel * QueryQueue::kPanelBytes + byte),
                      keys + (panel * KeyQueue::kPanelBytes + byte));
    }
    close_product_group();
  }

  static void start_mixing(PackedWeights& weights, Descriptor values, Sums& sums) {
    pin(weights);
    pin(sums);
    begin_products();
    UNROLLED_FOR (int k = 0; k < kTileKeys / 16; ++k)
      UNROLLED_FOR (int panel = 0; panel < kValuePanels; ++panel)
        multiply_registers<Factor>(sums + panel * 32, weights[k],
                                   values + (panel * ValueQueue::kPanelBytes + k * 16 * kRowBytes));
    close_product_group();
  }

  static void pack(const Scores& scores, PackedWeights& weights) {
    UNROLLED_FOR (int k = 0; k < kTileKeys / 16; ++k) pack_weights<Factor>(scores, k, weights[k]);
  }

  /// One warpgroup's 64 queries of a tile.
  static void attend(const StepArguments& step, const AttentionArguments& extra, Queues& queues,
                     unsigned tile, int warp) {
    const int warpgroup = warp / 4;
    const int first_query = QueryTiles::remainder(tile, step) * kTileQueries;
    const int upper_query = first_query + warp * 16 + threadIdx.x % 32 / 4;
    RunningSoftmax<Problem, kTileKeys> softmax(step, extra, QueryTiles::divide(tile, step),
                                               upper_query);
    const Descriptor queries = queues.queries.front() + warpgroup * 64 * kRowBytes;
    Scores scores;
    PackedWeights weights;
    Sums sums = {};

    // The first tile of keys has nothing to overlap with.
    start_scoring(queries, queues.keys.front(), scores);
    await_product_groups<0>();
    pin(scores);
    queues.keys.pop();
    softmax.template weigh<true>(step, last_key_tile(step) * kTileKeys, scores);
    pack(scores, weights);

#pragma unroll 1
    for (int key_tile = last_key_tile(step) - 1; key_tile >= 0; --key_tile) {
      const Descriptor keys = queues.keys.front();
      if (kConfig.takes_turns) await_baton(warpgroup);
      start_scoring(queries, keys, scores);
      start_mixing(weights, queues.values.front(), sums);
      if (kConfig.takes_turns) pass_baton((warpgroup + 1) % kWarpgroups);

      await_product_groups<1>();
      pin(scores);
      queues.keys.pop();
      softmax.template weigh<false>(step, key_tile * kTileKeys, scores);
      pin(scores);

      await_product_groups<0>();
      pin(sums);
      pin(weights);
      queues.values.pop();
      softmax.rescale(sums);
      pack(scores, weights);
    }

    // The last tile's mixing
    queues.queries.pop();
    start_mixing(weights, queues.values.front(), sums);
    await_product_groups<0>();
    pin(sums);
    queues.values.pop();
    softmax.finish(step, sums);
  }

  static void run(const StepArguments& step, const AttentionArguments& extra,
                  const TensorMap& queries, const TensorMap& keys, const TensorMap& values) {
    Queues queues(shared_address(dynamic_shared_memory<char>()));
    const int warp = uniform_warp_index();
    if (warp == kMathWarps && elect_lane()) {
      prefetch_map(queries);
      prefetch_map(keys);
      prefetch_map(values);
      queues.queries.set_up();
      queues.keys.set_up();
      queues.values.set_up();
      publish_barriers();
    }
    __syncthreads();

    if (warp < kMathWarps) {
      if constexpr (kBorrowsRegisters) grow_registers<kWarpgroups == 2 ? 232 : 160>();
      await_earlier_kernels();
      if (kConfig.takes_turns && warp / 4 == kWarpgroups - 1) pass_baton(0);
#pragma unroll 1
      for (unsigned tile = blockIdx.x; tile < query_tiles(step); tile += gridDim.x)
        attend(step, extra, queues, tile, warp);
    } else {
      if constexpr (kBorrowsRegisters) shrink_registers<kWarpgroups == 2 ? 40 : 32>();
      if (warp == kMathWarps && elect_lane()) feed(step, queues, queries, keys, values);
    }
  }
};
