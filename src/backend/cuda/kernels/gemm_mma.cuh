// The matrix product on mma.sync, for every card from sm_75 up. Slabs of both factors pass through
// a ring of stages in shared memory, and from there through two sets of registers, so that neither
// kind of load holds up the tensor cores.
#pragma once

#include "gemm_problems.cuh"
#include "gemm_tiles.cuh"
#include "mma.cuh"

/// Warps divide the tile's rows and columns, and in a small tile the slab's depth too.
struct MmaConfig {
  int warps_down;
  int warps_across;
  int warps_deep;
  int stages;
};

/// `Tile` is a GemmTile, `Types` a ProductTypes, and the factors are those of gemm_problems.cuh.
template <MmaConfig kConfig, class Tile, class Types, class Left, class Right>
struct GemmMma {
  static constexpr int kWarpsDown = kConfig.warps_down;
  static constexpr int kWarpsAcross = kConfig.warps_across;
  static constexpr int kLayers = kConfig.warps_deep;
  static constexpr int kStages = kConfig.stages;
  static constexpr int kLayerThreads = 32 * kWarpsDown * kWarpsAcross;
  static constexpr int kThreads = kLayerThreads * kLayers;
  static constexpr int kLeastBlocks = 0;

  using LeftElement = typename Types::Left;
  static constexpr int kWarpRows = Tile::kRows / kWarpsDown;
  static constexpr int kWarpColumns = Tile::kColumns / kWarpsAcross;
  static constexpr int kPacket = 16 / sizeof(LeftElement);
  static constexpr int kRowPackets = Tile::kDepth / kPacket;
  /// A slice is the depth of one product, which is two packets. A warp has so many in each slab.
  static constexpr int kSlices = kRowPackets / 2 / kLayers;
  static_assert(kWarpRows % 16 == 0 && kWarpColumns % 32 == 0 && kSlices > 0);

  // A stage has the rows of the left slab, and then the columns of the right one.
  static constexpr int kRowBytes = kRowPackets * 16;
  static constexpr int kStageBytes = (Tile::kRows + Tile::kColumns) * kRowBytes;

  using Sums = typename Types::Sum[kWarpRows / 16][kWarpColumns / 8][4];

  /// Each row's packets are shuffled, so that those of eight rows lie in different banks.
  static unsigned offset_in_stage(unsigned row, unsigned packet) {
    const unsigned twist = kRowPackets < 8 ? row / 2 % 4 : row % 8;
    return row * kRowBytes + (packet ^ twist) * 16;
  }

  /// This thread's share of a slab: one packet of some rows.
  template <class Factor, class Element, int kRows, bool kIsRight>
  struct SlabLoader {
    static constexpr int kRowsAtOnce = kThreads / kRowPackets;
    static constexpr int kPasses = kRows / kRowsAtOnce;
    static_assert(kPasses * kRowsAtOnce == kRows && kRowsAtOnce % 8 == 0);

    typename Factor::Cursor cursors[kPasses];
    unsigned own_row = threadIdx.x / kRowPackets;
    unsigned own_packet = threadIdx.x % kRowPackets;

    SlabLoader(const StepArguments& step, const Weights& weights, int slice, int first_row) {
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass) {
        const int place = pass * kRowsAtOnce + own_row;
        const int row = kIsRight ? column_at(place) : place;
        cursors[pass] = Factor::at(step, weights, slice, first_row + row);
      }
    }

    /// Does part `part` of `kParts`.
    template <int kParts>
    void load(const StepArguments& step, char* stage, int first_depth, int part = 0) const {
      const int depth = first_depth + own_packet * kPacket;
      char* const first = stage + offset_in_stage(own_row + kIsRight * Tile::kRows, own_packet);
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass) {
        if (pass * kParts / kPasses != part) continue;
        auto* const to = reinterpret_cast<Element*>(first + pass * kRowsAtOnce * kRowBytes);
        if constexpr (Factor::kIsPacked) {
          const auto [from, count] = Factor::template run<kPacket>(step, cursors[pass], depth);
          copy_packet(to, from, count);
        } else {
          fetch<Factor, Element, kPacket>(step, cursors[pass], depth).store(to);
        }
      }
    }
  };

  /// A warp's part of the tile.
  struct Warp {
    unsigned index = threadIdx.x / 32;
    unsigned lane = threadIdx.x % 32;
    unsigned layer = kLayers > 1 ? index / (kWarpsDown * kWarpsAcross) : 0;
    unsigned first_row = index / kWarpsAcross % kWarpsDown * kWarpRows;
    unsigned first_column = index % kWarpsAcross * kWarpColumns;
    /// What this lane points at, for the warp's first slice.
    unsigned left = offset_in_stage(first_row + lane % 16, layer* kSlices * 2 + lane / 16);
    unsigned right = offset_in_stage(Tile::kRows + first_column + lane / 16 * 8 + lane % 8,
                                     layer* kSlices * 2 + lane / 8 % 2);
  };

  /// A warp's factors for one slice.
  struct Factors {
    unsigned left[kWarpRows / 16][4];
    unsigned right[kWarpColumns / 16][4];

    Factors(const char* stage, const Warp& warp, int slice) {
      UNROLLED_FOR (int i = 0; i < kWarpRows / 16; ++i)
        load_blocks(left[i], stage + (warp.left ^ slice * 32) + i * 16 * kRowBytes);
      UNROLLED_FOR (int j = 0; j < kWarpColumns / 16; ++j)
        load_blocks(right[j], stage + (warp.right ^ slice * 32) + j * 16 * kRowBytes);
    }

    void add_product_to(Sums& sums) const {
      UNROLLED_FOR (int j = 0; j < kWarpColumns / 8; ++j)
        UNROLLED_FOR (int i = 0; i < kWarpRows / 16; ++i)
          mma<LeftElement>(sums[i][j], left[i], right[j / 2][j % 2 * 2],
                           right[j / 2][j % 2 * 2 + 1]);
    }
  };

  /// A lane has a packet of 8 columns in each 8 rows and 32 columns. The layers of warps share
  /// those out, and each finishes its own in batches.
  struct Results {
    static constexpr int kPacketsAcross = kWarpColumns / 32;
    static constexpr int kPackets = kWarpRows / 8 * kPacketsAcross;
    static constexpr int kOwnPackets = kPackets / kLayers;
    static constexpr int kBatch = Tile::packets_at_once(kOwnPackets);
    /// A few leave registers to load their extras before the products.
    static constexpr bool kLoadsEarly = kOwnPackets <= 4 && kBatch == kOwnPackets;
    static_assert(kPackets % kLayers == 0 && kOwnPackets % kBatch == 0);

    const Tile& tile;
    const Warp& warp;
    typename Tile::template Extras<8> extras[kBatch];

    int packet_of(int own) const { return own * kLayers + warp.layer; }
    int row_of(int own) const {
      return warp.first_row + packet_of(own) / kPacketsAcross * 8 + warp.lane / 4;
    }
    int column_of(int own) const {
      return warp.first_column + packet_of(own) % kPacketsAcross * 32 + warp.lane % 4 * 8;
    }

    void load_extras(const StepArguments& step, const Weights& weights, int first) {
      UNROLLED_FOR (int i = 0; i < kBatch; ++i)
        extras[i] =
            tile.template load_extras<8>(step, weights, row_of(first + i), column_of(first + i));
    }
    void prepare(const StepArguments& step, const Weights& weights) {
      if constexpr (kLoadsEarly)
        load_extras(step, weights, 0);
      else
        tile.template prefetch_operands<kThreads>(step);
    }

    /// The layers add up their sums in the memory of the ring.
    void finish(const StepArguments& step, const Weights& weights, const Sums& sums, char* ring) {
      auto sum = [&](int packet, int i) -> float {
        const int band = packet / kPacketsAcross;
        return sums[band / 2][packet % kPacketsAcross * 4 + i / 2][band % 2 * 2 + i % 2];
      };
      auto partial = reinterpret_cast<float(*)[kPackets][8][kLayerThreads]>(ring);
      const unsigned place = threadIdx.x % kLayerThreads;
      if constexpr (kLayers > 1) {
        static_assert(kLayers * sizeof(*partial) <= kStages * kStageBytes);
        __syncthreads();
        UNROLLED_FOR (int packet = 0; packet < kPackets; ++packet)
          UNROLLED_FOR (int i = 0; i < 8; ++i)
            partial[warp.layer][packet][i][place] = sum(packet, i);
        __syncthreads();
      }
      UNROLLED_FOR (int own = 0; own < kOwnPackets; ++own) {
        if (!kLoadsEarly && own % kBatch == 0) load_extras(step, weights, own);
        float values[8] = {};
        UNROLLED_FOR (int i = 0; i < 8; ++i) {
          if constexpr (kLayers == 1) {
            values[i] = sum(own, i);
          } else {
            UNROLLED_FOR (int layer = 0; layer < kLayers; ++layer)
              values[i] += partial[layer][packet_of(own)][i][place];
          }
        }
        tile.deliver(step, row_of(own), column_of(own), values, extras[own % kBatch]);
      }
    }
  };

  static void run(const StepArguments& step, const Weights& weights) {
    char* const ring = dynamic_shared_memory<char>();
    const Tile tile(step);
    const SlabLoader<Left, LeftElement, Tile::kRows, false> left(step, weights, tile.slice,
                                                                 tile.first_row);
    const SlabLoader<Right, typename Types::Right, Tile::kColumns, true> right(
        step, weights, tile.slice, tile.first_column);
    auto depth_of = [&](int turn) { return tile.first_depth + turn * Tile::kDepth; };
    const Warp warp{};
    const int turns = Tile::turns(step);

    // Fill the ring. Weights need not wait for earlier kernels.
    if (!Right::kIsConstant) await_earlier_kernels();
    UNROLLED_FOR (int turn = 0; turn < kStages - 1; ++turn)
      if (turn < turns) right.template load<1>(step, ring + turn * kStageBytes, depth_of(turn));
    if (Right::kIsConstant) await_earlier_kernels();
    UNROLLED_FOR (int turn = 0; turn < kStages - 1; ++turn) {
      if (turn < turns) left.template load<1>(step, ring + turn * kStageBytes, depth_of(turn));
      close_copy_group();
    }
    Results results{tile, warp};
    results.prepare(step, weights);
    await_copy_groups<kStages - 2>();
    __syncthreads();

    // Multiply one stage while the last one's place is filled again. Copies that do not wait are
    // spread over the slices before the barrier.
    constexpr bool kSpreadsCopies = kCopiesAreAsynchronous && Left::kIsPacked && Right::kIsPacked;
    constexpr int kParts = kSpreadsCopies && kSlices > 1 ? kSlices - 1 : 1;
    int reading = 0;
    int filling = (kStages - 1) * kStageBytes;
    Factors next(ring, warp, 0);
    Sums sums = {};
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      const int ahead = turn + kStages - 1;
      UNROLLED_FOR (int slice = 0; slice < kSlices; ++slice) {
        const Factors now = next;
        if (slice + 1 < kSlices) next = Factors(ring + reading, warp, slice + 1);
        if (slice < kParts && ahead < turns) {
          left.template load<kParts>(step, ring + filling, depth_of(ahead), slice);
          right.template load<kParts>(step, ring + filling, depth_of(ahead), slice);
        }
        if (slice + 1 == kSlices) {
          close_copy_group();
          await_copy_groups<kStages - 2>();
          __syncthreads();
          filling = reading;
          reading = reading == (kStages - 1) * kStageBytes ? 0 : reading + kStageBytes;
          next = Factors(ring + reading, warp, 0);
        }
        now.add_product_to(sums);
      }
    }
    results.finish(step, weights, sums, ring);
  }
};
