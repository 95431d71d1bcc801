// Attention on Hopper. One thread brings queries, keys and values through TMA, and each warpgroup
// has 64 queries. A block takes one tile of queries after another.
//
// With heads this narrow the exponentials take as long as the products, so the two must overlap. As
// the FlashAttention-3 paper describes, a warpgroup starts the scores of one tile of keys together
// with the mixing of the one before, and works out the softmax while that runs, or while another
// warpgroup has its turn. Where there are too few queries for that, the warpgroups of a block share
// 64 of them, and each takes a part of the keys.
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
  /// If so, each warpgroup is a team with queues of its own, and a block has just one tile.
  bool splits_keys;
  int blocks_per_sm;
  /// Those of one sample.
  int heads;
};

/// `Problem` is an AttentionProblem, `QueryTiles` counts the tiles of a head, and `Wgmma` is as
/// wide as a tile of keys.
template <WgmmaAttentionConfig kConfig, class Problem, class QueryTiles, class Wgmma>
struct WgmmaAttention {
  static constexpr int kWarpgroups = kConfig.warpgroups;
  static constexpr int kTeams = kConfig.splits_keys ? kWarpgroups : 1;
  static constexpr int kTeamWarps = 4 * kWarpgroups / kTeams;
  static constexpr int kTileQueries = 16 * kTeamWarps;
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
  using Softmax = RunningSoftmax<Problem, kTileKeys>;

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
        empty(index).init(kTeamWarps);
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
    void skip() {
      front();
      __syncwarp();
      pop();
    }
  };
  using QueryQueue = Queue<kTileQueries, kKeyPanels, kTeams == 1 ? 2 : 1>;
  using KeyQueue = Queue<kTileKeys, kKeyPanels, kStages>;
  using ValueQueue = Queue<kTileKeys, kValuePanels, kStages>;

  /// Shared memory holds the tiles of all three for each team, and then their barriers.
  struct Queues {
    QueryQueue queries;
    KeyQueue keys;
    ValueQueue values;

    Queues(unsigned base, int team) {
      constexpr int kBytes = QueryQueue::kBytes + KeyQueue::kBytes + ValueQueue::kBytes;
      constexpr int kBarrierBytes = QueryQueue::kBarrierBytes + 2 * KeyQueue::kBarrierBytes;
      queries.tiles = base + team * kBytes;
      keys.tiles = queries.tiles + QueryQueue::kBytes;
      values.tiles = keys.tiles + KeyQueue::kBytes;
      queries.barriers = base + kTeams * kBytes + team * kBarrierBytes;
      keys.barriers = queries.barriers + QueryQueue::kBarrierBytes;
      values.barriers = keys.barriers + KeyQueue::kBarrierBytes;
    }
  };

  /// A team's part in a tile of queries. It goes through its tiles of keys from the last to the
  /// first, so that only its first pass looks for their end.
  struct Task {
    unsigned head;
    int first_query;
    int first_tile;
    int last_tile;

    Task(const StepArguments& step, unsigned tile, int team) {
      const auto queries = Problem::template query_tile<QueryTiles>(step, tile);
      head = queries.head;
      first_query = queries.position * kTileQueries;
      const auto keys = Problem::template key_tiles<kTileKeys>(step, first_query, kTileQueries);
      const int count = keys.last - keys.first + 1;
      first_tile = keys.first + count * team / kTeams;
      last_tile = keys.first + count * (team + 1) / kTeams - 1;
    }
  };

  /// Calls `visit(task)` for each of the block's tiles. Where these get ever shorter, the blocks
  /// take every other round of them in reverse.
  template <class Visitor>
  static void each_task(const StepArguments& step, int team, Visitor visit) {
    const unsigned tiles = step.count * QueryTiles::value(step);
    unsigned place = blockIdx.x;
#pragma unroll 1
    for (unsigned round_start = 0; round_start + place < tiles; round_start += gridDim.x) {
      visit(Task(step, round_start + place, team));
      if (Problem::kHasBand) place = gridDim.x - 1 - place;
    }
  }

  static void feed(const StepArguments& step, Queues& queues, int team, const TensorMap& queries,
                   const TensorMap& keys, const TensorMap& values) {
    await_earlier_kernels();
    each_task(step, team, [&](const Task& task) {
      queues.queries.push(queries, task.first_query, task.head);
#pragma unroll 1
      for (int key_tile = task.last_tile; key_tile >= task.first_tile; --key_tile) {
        queues.keys.push(keys, key_tile * kTileKeys, task.head);
        queues.values.push(values, key_tile * kTileKeys, task.head);
      }
    });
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

  /// The first team takes in what the others found, through the memory of the queues.
  static void gather_teams(int team, Softmax& softmax, Sums& sums) {
    constexpr int kCount = sizeof(Sums) / sizeof(float);
    // The state of the softmax follows the sums.
    auto* const found = dynamic_shared_memory<float[kCount + 4][128]>();
    const unsigned place = threadIdx.x % 128;
    sync_threads<kMathWarps * 32>();
    if (team > 0) {
      UNROLLED_FOR (int i = 0; i < kCount; ++i) found[team - 1][i][place] = sums[i];
      UNROLLED_FOR (int row = 0; row < 2; ++row) {
        found[team - 1][kCount + row][place] = softmax.largest[row];
        found[team - 1][kCount + 2 + row][place] = softmax.total[row];
      }
    }
    sync_threads<kMathWarps * 32>();
    if (team > 0) return;
    UNROLLED_FOR (int other = 0; other < kTeams - 1; ++other) {
      float weights[2];
      UNROLLED_FOR (int row = 0; row < 2; ++row)
        weights[row] = softmax.take_in(row, found[other][kCount + row][place],
                                       found[other][kCount + 2 + row][place]);
      softmax.rescale(sums);
      UNROLLED_FOR (int i = 0; i < kCount; ++i)
        sums[i] += found[other][i][place] * weights[i / 2 % 2];
    }
  }

  /// A warpgroup that has no queries in a head's last tile only keeps the queues moving.
  static void stand_by(Queues& queues, const Task& task, int warpgroup) {
    queues.queries.skip();
    queues.keys.skip();
#pragma unroll 1
    for (int key_tile = task.first_tile; key_tile < task.last_tile; ++key_tile) {
      queues.keys.skip();
      if (kConfig.takes_turns) await_baton(warpgroup);
      if (kConfig.takes_turns) pass_baton((warpgroup + 1) % kWarpgroups);
      queues.values.skip();
    }
    queues.values.skip();
  }

  /// One warpgroup's 64 queries of a tile.
  static void attend(const StepArguments& step, const AttentionArguments& extra, Queues& queues,
                     const Task& task, int warp) {
    const int warpgroup = warp / 4;
    const int team_warp = warp % kTeamWarps;
    if (kTeamWarps > 4 && task.first_query + warpgroup * 64 >= Problem::QueryCount::value(step))
      return stand_by(queues, task, warpgroup);
    const int upper_query = task.first_query + team_warp * 16 + threadIdx.x % 32 / 4;
    Softmax softmax(step, extra, task.head, upper_query);
    const Descriptor queries = queues.queries.front() + team_warp / 4 * 64 * kRowBytes;
    Scores scores;
    PackedWeights weights;
    Sums sums = {};

    // The first tile of keys has nothing to overlap with.
    start_scoring(queries, queues.keys.front(), scores);
    await_product_groups<0>();
    pin(scores);
    queues.keys.pop();
    softmax.template weigh<true>(step, task.last_tile * kTileKeys, scores);
    pack(scores, weights);

#pragma unroll 1
    for (int key_tile = task.last_tile - 1; key_tile >= task.first_tile; --key_tile) {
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
    if constexpr (kTeams > 1) gather_teams(warpgroup, softmax, sums);
    if (kTeams == 1 || warpgroup == 0) softmax.finish(step, sums);
  }

  static void run(const StepArguments& step, const AttentionArguments& extra,
                  const TensorMap& queries, const TensorMap& keys, const TensorMap& values) {
    const int warp = uniform_warp_index();
    const bool multiplies = warp < kMathWarps;
    // Each team has a feeding warp.
    const int team = kTeams == 1 ? 0 : multiplies ? warp / 4 : warp - kMathWarps;
    const bool feeds = !multiplies && warp < kMathWarps + kTeams;
    Queues queues(shared_address(dynamic_shared_memory<char>()), team);
    if (feeds && elect_lane()) {
      prefetch_map(queries);
      prefetch_map(keys);
      prefetch_map(values);
      queues.queries.set_up();
      queues.keys.set_up();
      queues.values.set_up();
      publish_barriers();
    }
    __syncthreads();

    if (multiplies) {
      if constexpr (kBorrowsRegisters) grow_registers<kWarpgroups == 2 ? 232 : 160>();
      await_earlier_kernels();
      if (kConfig.takes_turns && warp / 4 == kWarpgroups - 1) pass_baton(0);
      each_task(step, team, [&](const Task& task) { attend(step, extra, queues, task, warp); });
    } else {
      if constexpr (kBorrowsRegisters) shrink_registers<kWarpgroups == 2 ? 40 : 32>();
      if (feeds && elect_lane()) feed(step, queues, team, queries, keys, values);
    }
  }
};
