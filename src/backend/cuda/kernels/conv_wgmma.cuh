// Convolution on Hopper's warpgroup products. One thread feeds a ring of stages through TMA, each stage a tile of
// pixels and a tile of weights for one tap and kStepChannels channels. One or two warpgroups multiply.
//
// A block takes tile after tile, or else (kSplit > 1) the blocks of a cluster share the steps of one tile.
// The steps of a Shortcut, a second convolution that is added to the first, follow those of the Main one.
//
// Given: kTileRows, kTileColumns, kStepChannels, kWarpgroups, kStages, kSplit, kBlocksPerSm, kLoadsOperandsEarly,
// kLoadsScalesEarly, kPrefetchesWeights, kGroups, kGroupColumns, kVector, Sum, CLUSTER, Main, Shortcut, Epilogue, and
// wgmma() for the tile's width. `step.count` is the number of output pixels.
#pragma once

#include "hopper.cuh"

constexpr bool kIsInteger = kSame<Sum, int>;
constexpr int kRowBytes = kStepChannels * (kIsInteger ? 1 : sizeof(half));
constexpr int kBlockColumns = 4 * kVector, kBlocks = kTileColumns / kBlockColumns;
constexpr int kPixelBytes = kTileRows * kRowBytes, kWeightBytes = kTileColumns * kRowBytes,
              kStageBytes = kPixelBytes + kWeightBytes;
constexpr int kSteps = Main::kSteps + Shortcut::kSteps;
constexpr int kSlabs = kTileRows / 64 / kWarpgroups;  // of 64 rows, for each warpgroup
constexpr int kMathWarps = kWarpgroups * 4;
constexpr int kTilesInGroup = ceil_div(kGroupColumns, kTileColumns), kTilesAcross = kGroups * kTilesInGroup;
static_assert(kSplit == 1 || kTileRows == 64);

using Sums = Sum[kSlabs][kTileColumns / 2];

struct SharedMemory {
  static constexpr int kBarriers = kStages * kStageBytes, kPartialSums = kBarriers + 512;
  unsigned base;

  unsigned pixels(unsigned turn) const { return base + turn % kStages * kStageBytes; }
  unsigned weights(unsigned turn) const { return pixels(turn) + kPixelBytes; }
  Barrier full(unsigned turn) const { return {base + kBarriers + turn % kStages * 8}; }
  Barrier empty(unsigned turn) const { return {full(turn).address + kStages * 8}; }
  Barrier gathered() const { return {base + kBarriers + kStages * 16}; }
};

struct Tile {
  int first_row, group, first_column;

  Tile(const StepArguments& step, unsigned index)
      : first_row((step.backwards ? ceil_div(step.count, kTileRows) - 1 - index / kTilesAcross : index / kTilesAcross) *
                  kTileRows),
        group(index % kTilesAcross / kTilesInGroup),
        first_column(index % kTilesInGroup * kTileColumns) {}
};

/// This block's part of the work.
struct Share {
  int rank, first_step, last_step, first_tile, tile_stride, tiles;

  explicit Share(const StepArguments& step)
      : rank(blockIdx.x % kSplit),
        first_step(kSteps * rank / kSplit),
        last_step(kSteps * (rank + 1) / kSplit),
        first_tile(blockIdx.x / kSplit),
        tile_stride(gridDim.x / kSplit),
        tiles(ceil_div(step.count, kTileRows) * kTilesAcross) {}
};

/// Weights are packed as [group][step][column], each column's row swizzled already, so a tile is one run of bytes.
template <class Source>
inline const char* weights_of(const Weights& weights, const Tile& tile, int step) {
  const long long row = static_cast<long long>(tile.group * Source::kSteps + step) *
                            ceil_div(kGroupColumns, kBlockColumns) * kBlockColumns +
                        tile.first_column;
  return static_cast<const char*>(weights.values) + row * kRowBytes;
}

template <class Source>
inline void load_pixels(unsigned to, const TensorMap& map, const Tile& tile, unsigned step, Barrier done) {
  constexpr unsigned kStepsInTap = ceil_div(Source::kGroupChannels, kStepChannels);
  const int channel = tile.group * Source::kGroupChannels + step % kStepsInTap * kStepChannels;
  if constexpr (Source::kIsPointwise) {
    copy_box(to, map, channel, tile.first_row, done);
  } else {
    using Window = typename Source::Window;
    const auto [image, top, left] = Window::corner_of(tile.first_row);
    const unsigned tap = step / kStepsInTap;
    copy_patches(to, map, channel, left, top, image, tap % Window::kColumns * Window::kDilationAcross,
                 tap / Window::kColumns * Window::kDilationDown, done);
  }
}

inline void feed(const SharedMemory& shared, const Share& share, const StepArguments& arguments,
                 const TensorMap& main_map, const Weights& main_weights, const TensorMap& shortcut_map,
                 const Weights& shortcut_weights) {
  auto is_main = [](int step) { return Shortcut::kSteps == 0 || step < Main::kSteps; };
  auto weights = [&](const Tile& tile, int step) {
    return is_main(step) ? weights_of<Main>(main_weights, tile, step)
                         : weights_of<Shortcut>(shortcut_weights, tile, step - Main::kSteps);
  };
  auto load_weights = [&](unsigned turn, const Tile& tile, int step) {
    shared.full(turn).arrive_expecting(kStageBytes);
    copy_bytes(shared.weights(turn), weights(tile, step), kWeightBytes, shared.full(turn));
  };

  // Weights do not depend on earlier kernels. While those run, the ring fills with them and the rest come into L2.
  const Tile first(arguments, share.first_tile);
  const int primed = min(share.last_step - share.first_step, kStages);
  for (int turn = 0; turn < primed; ++turn) load_weights(turn, first, share.first_step + turn);
  if (kPrefetchesWeights && share.first_tile < kTilesAcross)
    for (int step = share.first_step + primed; step < share.last_step; ++step)
      prefetch_bytes(weights(first, step), kWeightBytes);
  await_earlier_kernels();

  // If a stage always serves the same step of the same columns, its weights need loading only once.
  const bool keeps_weights = kSplit == 1 && kStages % kSteps == 0 && share.tile_stride % kTilesAcross == 0;
  unsigned turn = 0;
  for (int index = share.first_tile; index < share.tiles; index += share.tile_stride) {
    const Tile tile(arguments, index);
    for (int step = share.first_step; step < share.last_step; ++step, ++turn) {
      if (turn >= kStages) shared.empty(turn).await(turn / kStages - 1);
      if (keeps_weights && turn >= kStages)
        shared.full(turn).arrive_expecting(kPixelBytes);
      else if (turn >= primed)
        load_weights(turn, tile, step);
      if (is_main(step))
        load_pixels<Main>(shared.pixels(turn), main_map, tile, step, shared.full(turn));
      else
        load_pixels<Shortcut>(shared.pixels(turn), shortcut_map, tile, step - Main::kSteps, shared.full(turn));
    }
  }
}

inline void multiply(const SharedMemory& shared, int steps, int warp, unsigned& turn, Sums& sums) {
  const bool reports = threadIdx.x % 32 == 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step, ++turn) {
    shared.full(turn).await(turn / kStages);
    pin(sums);
    begin_products();
    const auto pixels = describe_tile<kRowBytes>(shared.pixels(turn) + warp / 4 * kSlabs * 64 * kRowBytes);
    const auto weights = describe_tile<kRowBytes>(shared.weights(turn));
    UNROLLED_FOR (int byte = 0; byte < kRowBytes; byte += 32)
      UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
        wgmma(sums[slab], pixels + (slab * 64 * kRowBytes + byte) / 16, weights + byte / 16);
    close_product_group();
    await_product_groups<1>();
    if (step > 0 && reports) shared.empty(turn - 1).arrive();
  }
  await_product_groups<0>();
  pin(sums);
  if (reports) shared.empty(turn - 1).arrive();
}

/// The rows of warp w are added up by block w % kSplit of the cluster, in a fixed order.
inline void gather_split_sums(const SharedMemory& shared, const char* memory, int rank, int warp,
                              Sum (&sums)[kTileColumns / 2]) {
  auto offset = [&](int sender, int quad) {
    return SharedMemory::kPartialSums +
           (((warp / kSplit * kSplit + sender) * (kTileColumns / 8) + quad) * 32 + threadIdx.x % 32) * 16;
  };
  if (const int owner = warp % kSplit; owner != rank) {
    const unsigned there = in_block(shared.base, owner), barrier = in_block(shared.gathered().address, owner);
    UNROLLED_FOR (int quad = 0; quad < kTileColumns / 8; ++quad) {
      Packet<Sum, 4> part;
      UNROLLED_FOR (int i = 0; i < 4; ++i) part.at[i] = sums[quad * 4 + i];
      send_word(there + offset(rank, quad), part.words[0], barrier);
    }
    return;
  }
  shared.gathered().await_cluster(0);
  UNROLLED_FOR (int other = 1; other < kSplit; ++other)
    UNROLLED_FOR (int quad = 0; quad < kTileColumns / 8; ++quad) {
      const auto part =
          Packet<Sum, 4>::load(reinterpret_cast<const Sum*>(memory + offset((rank + other) % kSplit, quad)));
      UNROLLED_FOR (int i = 0; i < 4; ++i) sums[quad * 4 + i] += part[i];
    }
}

/// A lane's part of a tile. Thanks to `column_at` it is a packet in each block of columns, in two rows of each slab.
struct Fragment {
  static constexpr int kBands = kSlabs * 2;
  using Floats = Packet<float, kVector>;

  int first_row, first_column, group_start;
  Sums sums;
  Epilogue::Operands<kVector> operands[kBands][kBlocks];
  Floats scales[kBlocks], biases[kBlocks];

  Fragment(const Tile& tile, int warp)
      : first_row(tile.first_row + warp / 4 * kSlabs * 64 + warp % 4 * 16 + threadIdx.x % 32 / 4),
        first_column(tile.first_column + threadIdx.x % 4 * kVector),
        group_start(tile.group * kGroupColumns) {}

  Sum& sum(int band, int block, int i) {
    return sums[band / 2][block * 2 * kVector + i / 2 * 4 + band % 2 * 2 + i % 2];
  }
  Floats per_column(const float* values, int block) const {
    return Floats::load(values + group_start + first_column + block * kBlockColumns);
  }

  /// Real sums start from the bias. Integer ones get it with their scale, at the end.
  void start(bool has_bias, const Weights& main, const Weights& shortcut) {
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
      const Floats bias = kIsInteger ? Floats{} : per_column(main.bias, block);
      const Floats more = Shortcut::kSteps > 0 ? per_column(shortcut.bias, block) : bias;
      UNROLLED_FOR (int band = 0; band < kBands; ++band)
        UNROLLED_FOR (int i = 0; i < kVector; ++i)
          sum(band, block, i) = !has_bias ? 0 : Shortcut::kSteps > 0 ? bias[i] + more[i] : bias[i];
    }
  }

  template <class Visitor>
  void each_band(const StepArguments& step, int block, Visitor visit) const {
    const int column = first_column + block * kBlockColumns;
    UNROLLED_FOR (int band = 0; band < kBands; ++band) {
      const int row = first_row + band / 2 * 64 + band % 2 * 8;
      if (row < static_cast<int>(step.count) && (kGroupColumns % kTileColumns == 0 || column < kGroupColumns))
        visit(band, row, group_start + column, columns_left<kVector, kGroupColumns>(column));
    }
  }

  void load_scales(const Weights& weights, int block) {
    if (!kIsInteger) return;
    scales[block] = per_column(weights.scales, block);
    biases[block] = per_column(weights.bias, block);
  }
  void load_operands(const StepArguments& step, int block) {
    each_band(step, block, [&](int band, int row, int column, int count) {
      operands[band][block] = Epilogue::load<kVector>(step, row, column, count);
    });
  }

  void finish(const StepArguments& step, int block) {
    each_band(step, block, [&](int band, int row, int column, int count) {
      float values[kVector];
      UNROLLED_FOR (int i = 0; i < kVector; ++i)
        values[i] = kIsInteger ? sum(band, block, i) * scales[block][i] + biases[block][i] : sum(band, block, i);
      Epilogue::finish(step, row, column, count, values, operands[band][block]);
    });
  }
};

inline void compute(const SharedMemory& shared, const char* memory, const Share& share, int warp,
                    const StepArguments& step, const Weights& main, const Weights& shortcut) {
  const bool finishes = warp % kSplit == share.rank;
  unsigned turn = 0;
  for (int index = share.first_tile; index < share.tiles; index += share.tile_stride) {
    Fragment fragment(Tile(step, index), warp);
    fragment.start(finishes, main, shortcut);
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
      if (kLoadsScalesEarly) fragment.load_scales(main, block);
    if (index == share.first_tile) await_earlier_kernels();
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
      if (kLoadsOperandsEarly && finishes) fragment.load_operands(step, block);

    multiply(shared, share.last_step - share.first_step, warp, turn, fragment.sums);
    if (kSplit > 1) gather_split_sums(shared, memory, share.rank, warp, fragment.sums[0]);
    if (!finishes) continue;
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
      if (!kLoadsScalesEarly) fragment.load_scales(main, block);
      if (!kLoadsOperandsEarly) fragment.load_operands(step, block);
      fragment.finish(step, block);
    }
  }
}

KERNEL(kMathWarps * 32 + 32, kBlocksPerSm)
CLUSTER run(PARAMETER StepArguments step, PARAMETER Weights main_weights, PARAMETER Weights shortcut_weights,
            PARAMETER TensorMap main_map, PARAMETER TensorMap shortcut_map) {
  extern __shared__ __align__(1024) char memory[];
  let_next_kernel_start();
  const SharedMemory shared{shared_address(memory)};
  const Share share(step);
  const int warp = uniform_warp_index();
  if (threadIdx.x == 0) {
    prefetch_map(main_map);
    if (Shortcut::kSteps > 0) prefetch_map(shortcut_map);
    for (int stage = 0; stage < kStages; ++stage) {
      shared.full(stage).init(1);
      shared.empty(stage).init(kMathWarps);
    }
    if (kSplit > 1) {
      shared.gathered().init(1);
      shared.gathered().arrive_expecting(kTileRows / kSplit * kTileColumns * sizeof(float) * (kSplit - 1));
    }
    publish_barriers();
  }
  if (kSplit > 1)
    sync_cluster();
  else
    __syncthreads();

  if (warp < kMathWarps)
    compute(shared, memory, share, warp, step, main_weights, shortcut_weights);
  else if (threadIdx.x % 32 == 0)
    feed(shared, share, step, main_map, main_weights, shortcut_map, shortcut_weights);
}
