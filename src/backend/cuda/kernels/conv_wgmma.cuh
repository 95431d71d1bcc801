// Convolution on Hopper's warpgroup products. One thread feeds a ring of stages (wgmma_ring.cuh),
// and one or two warpgroups multiply. Two either share each tile, or (kAlternates) take turns at
// whole tiles, so that the tensor cores work for one while the other stores its results.
//
// A block takes tile after tile, or just one, whose steps the kSplit blocks of a cluster may share.
// The steps of a Shortcut, a second convolution that is added to the first, follow those of the
// Main one.
//
// Given: kTileRows, kTileColumns, kStepChannels, kWarpgroups, kAlternates, kStages, kStageSteps,
// kSlots, kTakesOneTile, kSplit, kBlocksPerSm, kBorrowsRegisters, kLoadsOperandsEarly,
// kLoadsScalesEarly, kPrefetchesWeights, kGroups, kGroupColumns, kVector, Sum, CLUSTER, Main,
// Shortcut, Halo, Epilogue, and wgmma() for the tile's width. `step.count` is the number of rows.
#pragma once

#include "wgmma_ring.cuh"

constexpr int kBlocks = kTileColumns / kBlockColumns;
constexpr int kMathWarps = kWarpgroups * 4, kTileWarps = kAlternates ? 4 : kMathWarps;
constexpr int kSlabs = kTileRows / 16 / kTileWarps;  // of 64 rows, for each warpgroup
static_assert(kSplit == 1 || (kTileRows == 64 && kTakesOneTile));

using Sums = Sum[kSlabs][kTileColumns / 2];

/// Where a warpgroup is in the ring.
struct Reader {
  Cursor<kStages> place;
  Cursor<kSlots> slot;
  unsigned last_place;

  void skip_tile() {
    place.advance<kLoads * kLoadStages>();
    slot.advance<kLoads>();
  }
  void release(const SharedMemory& shared) const {
    if (kRefills && threadIdx.x % 32 == 0) shared.empty(last_place).arrive();
  }

  /// Starts the products of one tile. `warp` counts within the tile.
  void start_products(const SharedMemory& shared, const Share& share, int warp, Sums& sums) {
    constexpr int kUnroll = kRefills ? 1 : kLoadsEach;
    const TileDescriptor<kRowBytes> first_pixels(
        shared.pixels(0) + (kTileWarps > 4 ? warp / 4 : 0) * kSlabs * 64 * kRowBytes),
        first_weights(shared.weights(0));
    pin(sums);
#pragma unroll kUnroll
    for (int load = 0; load < kLoadsEach; ++load, slot.advance()) {
      if (load + 1 == kLoadsEach && share.loads < kLoadsEach) break;
      const auto pixels = first_pixels + (kHasHalo ? slot.index : place.index) * shared.kSlotBytes;
      UNROLLED_FOR (int stage = 0; stage < kLoadStages; ++stage, place.advance()) {
        const auto weights = first_weights + place.index * shared.kStageBytes;
        shared.full(place.index).await(place.phase);
        begin_products();
        UNROLLED_FOR (int step = 0; step < kStageSteps; ++step)
          UNROLLED_FOR (int byte = 0; byte < kRowBytes; byte += 32)
            UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
              wgmma(sums[slab],
                    pixels +
                        ((slab * 64 + halo_shift(stage * kStageSteps + step)) * kRowBytes + byte),
                    weights + (step * kStepBytes + byte));
        close_product_group();
        if (!kRefills) continue;
        await_product_groups<1>();
        if (load > 0 || stage > 0) release(shared);
        last_place = place.index;
      }
    }
  }
};

/// The rows of warp w are added up by block w % kSplit of the cluster, in a fixed order.
inline void gather_split_sums(const SharedMemory& shared, const char* memory, int rank, int warp,
                              Sum (&sums)[kTileColumns / 2]) {
  auto offset = [&](int sender, int quad) {
    return SharedMemory::kPartialSums +
           (((warp / kSplit * kSplit + sender) * (kTileColumns / 8) + quad) * 32 +
            threadIdx.x % 32) *
               16;
  };
  if (const int owner = warp % kSplit; owner != rank) {
    const unsigned there = in_block(shared.base, owner),
                   barrier = in_block(shared.gathered().address, owner);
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
      const auto part = Packet<Sum, 4>::load(
          reinterpret_cast<const Sum*>(memory + offset((rank + other) % kSplit, quad)));
      UNROLLED_FOR (int i = 0; i < 4; ++i) sums[quad * 4 + i] += part[i];
    }
}

/// A lane's part of a tile. Thanks to `column_at` it is a packet in each block of columns, in two
/// rows of each slab.
struct Fragment {
  static constexpr int kBands = kSlabs * 2;
  using Floats = Packet<float, kVector>;

  int pixels[kBands], first_column, group_start;
  Sums sums;
  Epilogue::Operands<kVector> operands[kBands][kBlocks];
  Floats scales[kBlocks], biases[kBlocks];

  Fragment(const StepArguments& step, const Tile& tile, int warp)
      : first_column(tile.first_column + threadIdx.x % 4 * kVector),
        group_start(tile.group * kGroupColumns) {
    const int first_row =
        tile.first_row + warp / 4 * kSlabs * 64 + warp % 4 * 16 + threadIdx.x % 32 / 4;
    UNROLLED_FOR (int band = 0; band < kBands; ++band)
      pixels[band] = output_pixel(step, first_row + band / 2 * 64 + band % 2 * 8);
  }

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
  void each_band(int block, Visitor visit) const {
    const int column = first_column + block * kBlockColumns;
    UNROLLED_FOR (int band = 0; band < kBands; ++band)
      if (pixels[band] >= 0 && (kGroupColumns % kTileColumns == 0 || column < kGroupColumns))
        visit(band, pixels[band], group_start + column,
              columns_left<kVector, kGroupColumns>(column));
  }

  void load_scales(const Weights& weights, int block) {
    if (!kIsInteger) return;
    scales[block] = per_column(weights.scales, block);
    biases[block] = per_column(weights.bias, block);
  }
  void load_operands(const StepArguments& step, int block) {
    each_band(block, [&](int band, int row, int column, int count) {
      operands[band][block] = Epilogue::load<kVector>(step, row, column, count);
    });
  }

  void finish(const StepArguments& step, int block) {
    each_band(block, [&](int band, int row, int column, int count) {
      float values[kVector];
      UNROLLED_FOR (int i = 0; i < kVector; ++i)
        values[i] = kIsInteger ? sum(band, block, i) * scales[block][i] + biases[block][i]
                               : sum(band, block, i);
      Epilogue::finish(step, row, column, count, values, operands[band][block]);
    });
  }
};

inline void compute(const SharedMemory& shared, const char* memory, const Share& share,
                    int block_warp, const StepArguments& step, const Weights& main,
                    const Weights& shortcut) {
  const int team = kAlternates ? block_warp / 4 : 0, warp = block_warp % kTileWarps;
  const bool finishes = warp % kSplit == share.rank;
  const unsigned first = share.first_tile + team * share.tile_stride;
  Reader reader;
  if (team > 0) reader.skip_tile();
  if (kAlternates) await_earlier_kernels();
  for (unsigned index = first; kTakesOneTile ? index == first : index < share.tiles;
       index += kTakesOneTile ? 1 : share.tile_stride * (kAlternates ? 2 : 1)) {
    Fragment fragment(step, Tile(step, index), warp);
    fragment.start(finishes, main, shortcut);
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
      if (kLoadsScalesEarly) fragment.load_scales(main, block);
    if (!kAlternates && index == first) await_earlier_kernels();
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
      if (kLoadsOperandsEarly && finishes) fragment.load_operands(step, block);

    if (kAlternates && index != share.first_tile) await_baton(team);
    reader.start_products(shared, share, warp, fragment.sums);
    if (kAlternates && index + share.tile_stride < share.tiles) pass_baton(1 - team);
    await_product_groups<0>();
    pin(fragment.sums);
    reader.release(shared);
    if (kAlternates) reader.skip_tile();

    if (kSplit > 1) gather_split_sums(shared, memory, share.rank, warp, fragment.sums[0]);
    if (!finishes) continue;
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
      if (!kLoadsScalesEarly) fragment.load_scales(main, block);
      if (!kLoadsOperandsEarly) fragment.load_operands(step, block);
      fragment.finish(step, block);
    }
  }
}

KERNEL(kMathWarps * 32 + (kBorrowsRegisters ? 128 : 32), kBlocksPerSm)
CLUSTER run(PARAMETER StepArguments step, PARAMETER Weights main_weights,
            PARAMETER Weights shortcut_weights, PARAMETER TensorMap main_map,
            PARAMETER TensorMap shortcut_map) {
  extern __shared__ __align__(1024) char memory[];
  const SharedMemory shared{shared_address(memory)};
  const Share share(step);
  const int warp = uniform_warp_index();
  if (warp == kMathWarps && elect_lane()) {
    prefetch_map(main_map);
    if (Shortcut::kSteps > 0) prefetch_map(shortcut_map);
    UNROLLED_FOR (int stage = 0; stage < kStages; ++stage) {
      shared.full(stage).init(1);
      if (kRefills) shared.empty(stage).init(kTileWarps);
    }
    if (kSplit > 1) {
      shared.gathered().init(1);
      shared.gathered().arrive_expecting(kTileRows / kSplit * kTileColumns * sizeof(float) *
                                         (kSplit - 1));
    }
    publish_barriers();
  }
  if (kSplit > 1)
    sync_cluster();
  else
    __syncthreads();

  if (warp < kMathWarps) {
    if constexpr (kBorrowsRegisters) grow_registers<232>();
    compute(shared, memory, share, warp, step, main_weights, shortcut_weights);
  } else {
    if constexpr (kBorrowsRegisters) shrink_registers<40>();
    if (warp == kMathWarps && elect_lane())
      feed_ring(shared, share, {main_weights, shortcut_weights, main_map, shortcut_map}, step);
  }
}
