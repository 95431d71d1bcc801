// Convolution on Hopper's warpgroup products. One thread feeds a ring of stages (wgmma_ring.cuh),
// and one or two warpgroups multiply. A norm along the channels may follow, in the same registers.
#pragma once

#include "cluster_norm.cuh"
#include "lane_tile.cuh"
#include "wgmma_ring.cuh"

struct WgmmaConfig {
  int warpgroups;
  /// Whether two warpgroups take turns at whole tiles, so that the tensor cores work for one while
  /// the other stores its results. If not, they share each tile.
  bool alternates;
  int blocks_per_sm;
  /// Whether the feeding thread has a warpgroup of its own, which gives its registers to the
  /// others.
  bool borrows_registers;
  /// Whether registers allow holding these while the products run.
  bool loads_operands_early;
  bool loads_scales_early;
  /// It need not if only the norm reads it.
  bool stores_result;
};

/// `Ring` is a WgmmaRing, and `Wgmma` the instruction for its tile's width. `Norm` is void or a
/// RowNorm, for which the tiles across the output are a cluster.
template <WgmmaConfig kConfig, class Ring, class Wgmma, class Epilogue, class Norm>
struct ConvWgmma {
  static constexpr bool kAlternates = kConfig.alternates;
  static constexpr int kMathWarps = kConfig.warpgroups * 4;
  static constexpr int kThreads = kMathWarps * 32 + (kConfig.borrows_registers ? 128 : 32);
  static constexpr int kLeastBlocks = kConfig.blocks_per_sm;

  static constexpr int kTileColumns = Ring::kTileColumns;
  static constexpr int kRowBytes = Ring::kRowBytes;
  static constexpr int kVector = Ring::kVector;
  static constexpr int kSplit = Ring::kSplit;
  static constexpr int kBlocks = kTileColumns / Ring::kBlockColumns;
  static constexpr int kTileWarps = kAlternates ? 4 : kMathWarps;
  /// Of 64 rows, for each warpgroup.
  static constexpr int kSlabs = Ring::kTileRows / 16 / kTileWarps;
  static_assert(kSplit == 1 || (Ring::kTileRows == 64 && Ring::kTakesOneTile));

  using SharedMemory = typename Ring::SharedMemory;
  using Share = typename Ring::Share;
  using Tile = typename Ring::Tile;
  using Sum = typename Wgmma::Sum;
  using Sums = Sum[kSlabs][kTileColumns / 2];

  /// Where a warpgroup is in the ring.
  struct Reader {
    RingCursor<Ring::kStages> place;
    RingCursor<Ring::kSlots> slot;
    unsigned last_place;

    void skip_tile() {
      place.advance(Ring::kLoads * Ring::kLoadStages);
      slot.advance(Ring::kLoads);
    }
    void release(const SharedMemory& shared) const {
      if (Ring::kRefills && threadIdx.x % 32 == 0) shared.empty(last_place).arrive();
    }

    /// Starts the products of one tile. `warp` counts within the tile.
    void start_products(const StepArguments& step, const SharedMemory& shared, const Share& share,
                        int warp, Sums& sums) {
      constexpr int kLoadsEach = Ring::kLoadsEach;
      constexpr int kUnroll = Ring::kRefills ? 1 : kLoadsEach;
      const int warpgroup = kTileWarps > 4 ? warp / 4 : 0;
      const TileDescriptor<kRowBytes> first_pixels(shared.pixels(0) +
                                                   warpgroup * kSlabs * 64 * kRowBytes);
      const TileDescriptor<kRowBytes> first_weights(shared.weights(0));
      pin(sums);
#pragma unroll kUnroll
      for (int load = 0; load < kLoadsEach; ++load, slot.advance()) {
        if (load + 1 == kLoadsEach && share.loads < kLoadsEach) break;
        const auto pixels =
            first_pixels + (Ring::kHasHalo ? slot.index : place.index) * shared.slot_bytes;
        UNROLLED_FOR (int stage = 0; stage < Ring::kLoadStages; ++stage, place.advance()) {
          const auto weights = first_weights + place.index * Ring::kStageBytes;
          shared.full(place.index).await(place.phase);
          begin_products();
          UNROLLED_FOR (int i = 0; i < Ring::kStageSteps; ++i) {
            const unsigned first_row = Ring::halo_shift(step, stage * Ring::kStageSteps + i);
            UNROLLED_FOR (int byte = 0; byte < kRowBytes; byte += 32)
              UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
                Wgmma::multiply(sums[slab], pixels + ((slab * 64 + first_row) * kRowBytes + byte),
                                weights + (i * Ring::kStepBytes + byte));
          }
          close_product_group();
          if (!Ring::kRefills) continue;
          await_product_groups<1>();
          if (load > 0 || stage > 0) release(shared);
          last_place = place.index;
        }
      }
    }
  };

  /// The rows of warp w are added up by block w % kSplit of the cluster, in a fixed order.
  static void gather_split_sums(const SharedMemory& shared, const char* memory, int rank, int warp,
                                Sum (&sums)[kTileColumns / 2]) {
    constexpr int kQuads = kTileColumns / 8;
    auto offset = [&](int sender, int quad) {
      const int sent_warp = warp / kSplit * kSplit + sender;
      return shared.received_offset() + ((sent_warp * kQuads + quad) * 32 + threadIdx.x % 32) * 16;
    };
    const int owner = warp % kSplit;
    if (owner != rank) {
      const unsigned there = in_block(shared.base, owner);
      const unsigned barrier = in_block(shared.gathered().address, owner);
      UNROLLED_FOR (int quad = 0; quad < kQuads; ++quad) {
        Packet<Sum, 4> part;
        UNROLLED_FOR (int i = 0; i < 4; ++i) part.at[i] = sums[quad * 4 + i];
        send_word(there + offset(rank, quad), part.words[0], barrier);
      }
      return;
    }
    shared.gathered().await_cluster(0);
    UNROLLED_FOR (int other = 1; other < kSplit; ++other)
      UNROLLED_FOR (int quad = 0; quad < kQuads; ++quad) {
        const char* sent = memory + offset((rank + other) % kSplit, quad);
        const auto part = Packet<Sum, 4>::load(reinterpret_cast<const Sum*>(sent));
        UNROLLED_FOR (int i = 0; i < 4; ++i) sums[quad * 4 + i] += part[i];
      }
  }

  static constexpr LaneTileConfig kLane{kVector, 2 * kSlabs, kBlocks, Ring::kGroupColumns};
  using Lane = LaneTile<kLane, Epilogue>;
  static constexpr bool kHasNorm = !kSame<Norm, void>;
  using Normalizer = ClusterNorm<Lane, Norm>;

  /// A lane's part of a tile, with its sums.
  struct Fragment : Lane {
    static constexpr int kBands = Lane::kBands;
    using Floats = Packet<float, kVector>;

    Sums sums;
    Floats scales[kBlocks];
    Floats biases[kBlocks];

    Fragment(const StepArguments& step, const Tile& tile, int warp) {
      this->first_column = tile.first_column;
      this->group_start = tile.group * Ring::kGroupColumns;
      const int first_row =
          tile.first_row + warp / 4 * kSlabs * 64 + warp % 4 * 16 + threadIdx.x % 32 / 4;
      UNROLLED_FOR (int band = 0; band < kBands; ++band)
        this->rows[band] = Ring::output_pixel(step, first_row + band / 2 * 64 + band % 2 * 8);
    }

    Sum& sum(int band, int block, int i) { return sums[band / 2][Lane::sum_index(band, block, i)]; }
    Floats per_column(const float* values, int block) const {
      return Floats::load(values + this->group_start + this->column_of(block));
    }

    /// Real sums start from the bias. Integer ones get it with their scale, at the end.
    void start(bool has_bias, const Weights& main, const Weights& shortcut) {
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
        const Floats bias = Wgmma::kIsScaled ? Floats{} : per_column(main.bias, block);
        const Floats more = Ring::kHasShortcut ? per_column(shortcut.bias, block) : bias;
        UNROLLED_FOR (int band = 0; band < kBands; ++band)
          UNROLLED_FOR (int i = 0; i < kVector; ++i) {
            const float both = Ring::kHasShortcut ? bias[i] + more[i] : bias[i];
            sum(band, block, i) = has_bias ? both : 0;
          }
      }
    }

    void load_scales(const Weights& weights, int block) {
      if (!Wgmma::kIsScaled) return;
      scales[block] = per_column(weights.scales, block);
      biases[block] = per_column(weights.bias, block);
    }

    /// Asks for the operands, as far as registers allow before the products.
    void prepare_operands(const StepArguments& step) {
      if (kConfig.loads_operands_early) return this->load_operands(step);
      this->prefetch_operands(step);
    }

    /// Hands each block's results to `keep` too.
    template <class Keeper>
    void finish(const StepArguments& step, const Weights& weights, Keeper keep) {
      if (!kConfig.loads_operands_early) {
        this->load_by_column(step);
        this->load_by_element(step, 0);
      }
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block) {
        if (!kConfig.loads_scales_early) load_scales(weights, block);
        if (!kConfig.loads_operands_early && block + 1 < kBlocks)
          this->load_by_element(step, block + 1);
        const auto anchor = [&](int band, int i) -> float {
          const Sum total = sum(band, block, i);
          return Wgmma::kIsScaled ? total * scales[block][i] + biases[block][i] : total;
        };
        typename Lane::Results results;
        this->compute(block, anchor, results);
        if (kConfig.stores_result) this->store(step, block, results);
        keep(block, results);
      }
    }

    void finish_with_norm(const StepArguments& step, const Weights& weights,
                          const StepArguments& norm_step, Normalizer& normalizer) {
      typename Normalizer::Values values;
      finish(step, weights, [&](int block, const typename Lane::Results& results) {
        UNROLLED_FOR (int band = 0; band < kBands; ++band)
          UNROLLED_FOR (int i = 0; i < kVector; ++i) values[band][block][i] = results[band][i];
      });
      auto lane = this->template for_epilogue<typename Norm::Epilogue>();
      lane.load_operands(norm_step);
      normalizer.normalize(values);
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
        lane.finish(norm_step, block, [&](int band, int i) { return values[band][block][i]; });
    }
  };

  static void compute(const SharedMemory& shared, char* memory, const Share& share, int block_warp,
                      const StepArguments& step, const Weights& main, const Weights& shortcut,
                      const StepArguments& norm_step) {
    const int team = kAlternates ? block_warp / 4 : 0;
    const int warp = block_warp % kTileWarps;
    const bool finishes = warp % kSplit == share.rank;
    const unsigned first = share.first_tile + team * share.tile_stride;
    const unsigned stride = Ring::kTakesOneTile ? 1 : share.tile_stride * (kAlternates ? 2 : 1);
    Normalizer normalizer(memory + shared.received_offset(), block_warp);
    Reader reader;
    if (team > 0) reader.skip_tile();
    if (kAlternates) await_earlier_kernels();
    for (unsigned index = first; Ring::kTakesOneTile ? index == first : index < share.tiles;
         index += stride) {
      // What can be loaded ahead
      Fragment fragment(step, Tile(step, index), warp);
      fragment.start(finishes, main, shortcut);
      UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
        if (kConfig.loads_scales_early) fragment.load_scales(main, block);
      if (!kAlternates) await_earlier_kernels();  // after the first tile it passes at once
      if (finishes) fragment.prepare_operands(step);

      // The products
      if (kAlternates && index != share.first_tile) await_baton(team);
      reader.start_products(step, shared, share, warp, fragment.sums);
      if (kAlternates && index + share.tile_stride < share.tiles) pass_baton(1 - team);
      await_product_groups<0>();
      pin(fragment.sums);
      reader.release(shared);
      if (kAlternates) reader.skip_tile();

      // The results
      if constexpr (kSplit > 1)
        gather_split_sums(shared, memory, share.rank, warp, fragment.sums[0]);
      if constexpr (kHasNorm)
        fragment.finish_with_norm(step, main, norm_step, normalizer);
      else if (finishes)
        fragment.finish(step, main, [](int, const auto&) {});
    }
  }

  static void set_up_barriers(const SharedMemory& shared, char* memory) {
    UNROLLED_FOR (int stage = 0; stage < Ring::kStages; ++stage) {
      shared.full(stage).init(1);
      if (Ring::kRefills) shared.empty(stage).init(kTileWarps);
    }
    if (kSplit > 1) {
      constexpr int kOwnSums = Ring::kTileRows / kSplit * kTileColumns;
      shared.gathered().init(1);
      shared.gathered().arrive_expecting(kOwnSums * sizeof(Sum) * (kSplit - 1));
    }
    if constexpr (kHasNorm) Normalizer::set_up(memory + shared.received_offset(), kMathWarps);
    publish_barriers();
  }

  static void run(const StepArguments& step, const Weights& main_weights,
                  const Weights& shortcut_weights, const TensorMap& main_map,
                  const TensorMap& shortcut_map, const StepArguments& norm_step) {
    char* const memory = dynamic_shared_memory<char>();
    const SharedMemory shared(step, memory);
    const Share share(step);
    const int warp = uniform_warp_index();
    if (warp == kMathWarps && elect_lane()) {
      prefetch_map(main_map);
      if (Ring::kHasShortcut) prefetch_map(shortcut_map);
      set_up_barriers(shared, memory);
    }
    if (kSplit > 1 || kHasNorm)
      sync_cluster();
    else
      __syncthreads();

    if (warp < kMathWarps) {
      if constexpr (kConfig.borrows_registers) grow_registers<232>();
      compute(shared, memory, share, warp, step, main_weights, shortcut_weights, norm_step);
    } else {
      if constexpr (kConfig.borrows_registers) shrink_registers<40>();
      if (warp == kMathWarps && elect_lane())
        Ring::feed(shared, share, {main_weights, shortcut_weights, main_map, shortcut_map}, step);
    }
  }

  /// Without a norm. Each further parameter would lengthen the launch.
  static void run(const StepArguments& step, const Weights& main_weights,
                  const Weights& shortcut_weights, const TensorMap& main_map,
                  const TensorMap& shortcut_map) {
    run(step, main_weights, shortcut_weights, main_map, shortcut_map, step);
  }
};
