// The matrix product on mma.sync, for every card from sm_75 up. Slabs of both factors pass through
// a ring of stages in shared memory.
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
  static constexpr int kWarpDepth = Tile::kDepth / kLayers;
  static constexpr int kPacket = 16 / sizeof(LeftElement);
  static constexpr int kPitch =
      Tile::kDepth + kPacket;  // the padding spreads eight rows over all banks
  static_assert(kWarpRows % 16 == 0 && kWarpColumns % 32 == 0 && kWarpDepth % (2 * kPacket) == 0);

  struct Stage {
    LeftElement left[Tile::kRows][kPitch];
    typename Types::Right right[Tile::kColumns][kPitch];
  };
  using Sums = typename Types::Sum[kWarpRows / 16][kWarpColumns / 8][4];

  template <class Factor, int kRows, bool kPermutes>
  struct SlabLoader {
    static constexpr int kPacketsDeep = Tile::kDepth / kPacket;
    static constexpr int kRowsAtOnce = kThreads / kPacketsDeep;
    static constexpr int kPasses = kRows / kRowsAtOnce;
    static_assert(kPasses * kRowsAtOnce == kRows);

    typename Factor::Cursor cursors[kPasses];

    static int place(int pass) { return pass * kRowsAtOnce + threadIdx.x / kPacketsDeep; }

    SlabLoader(const StepArguments& step, const Weights& weights, int slice, int first_row) {
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass) {
        const int row = kPermutes ? column_at(place(pass)) : place(pass);
        cursors[pass] = Factor::at(step, weights, slice, first_row + row);
      }
    }

    template <class Element>
    void load(const StepArguments& step, Element (&slab)[kRows][kPitch], int first_depth) const {
      const int depth = threadIdx.x % kPacketsDeep * kPacket;
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass) {
        Element* const to = &slab[place(pass)][depth];
        if constexpr (Factor::kIsPacked) {
          const auto [first, count] =
              Factor::template run<kPacket>(step, cursors[pass], first_depth + depth);
          copy_packet(to, first, count);
        } else {
          fetch<Factor, Element, kPacket>(step, cursors[pass], first_depth + depth).store(to);
        }
      }
    }
  };

  /// A warp's part of the tile.
  struct Warp {
    int index = threadIdx.x / 32;
    int lane = threadIdx.x % 32;
    int layer = index / (kWarpsDown * kWarpsAcross);
    int first_row = index / kWarpsAcross % kWarpsDown * kWarpRows;
    int first_column = index % kWarpsAcross * kWarpColumns;
  };

  static void multiply(const Stage& stage, const Warp& warp, Sums& sums) {
    const int lane = warp.lane;
    UNROLLED_FOR (int k = 0; k < kWarpDepth; k += 2 * kPacket) {
      const int depth = warp.layer * kWarpDepth + k;
      unsigned a[kWarpRows / 16][4];
      UNROLLED_FOR (int i = 0; i < kWarpRows / 16; ++i)
        load_blocks(a[i],
                    &stage.left[warp.first_row + i * 16 + lane % 16][depth + lane / 16 * kPacket]);
      UNROLLED_FOR (int j = 0; j < kWarpColumns / 8; j += 2) {
        const int column = warp.first_column + j * 8 + lane / 16 * 8 + lane % 8;
        unsigned b[4];
        load_blocks(b, &stage.right[column][depth + lane / 8 % 2 * kPacket]);
        UNROLLED_FOR (int i = 0; i < kWarpRows / 16; ++i) {
          mma<LeftElement>(sums[i][j], a[i], b[0], b[1]);
          mma<LeftElement>(sums[i][j + 1], a[i], b[2], b[3]);
        }
      }
    }
  }

  /// A lane has a packet of 8 columns in each 8 rows and 32 columns. The layers of warps share
  /// those out to add up, in the memory of the ring.
  static void finish(const StepArguments& step, const Weights& weights, const Tile& tile,
                     const Warp& warp, const Sums& sums, Stage* ring) {
    constexpr int kPacketsAcross = kWarpColumns / 32;
    constexpr int kPackets = kWarpRows / 8 * kPacketsAcross;
    static_assert(kPackets % kLayers == 0);
    auto sum = [&](int packet, int i) -> float {
      const int band = packet / kPacketsAcross;
      return sums[band / 2][packet % kPacketsAcross * 4 + i / 2][band % 2 * 2 + i % 2];
    };
    auto partial = reinterpret_cast<float(*)[kPackets][8][kLayerThreads]>(ring);
    const unsigned place = threadIdx.x % kLayerThreads;
    if constexpr (kLayers > 1) {
      static_assert(kLayers * sizeof(*partial) <= kStages * sizeof(Stage));
      __syncthreads();
      UNROLLED_FOR (int packet = 0; packet < kPackets; ++packet)
        UNROLLED_FOR (int i = 0; i < 8; ++i) partial[warp.layer][packet][i][place] = sum(packet, i);
      __syncthreads();
    }
    UNROLLED_FOR (int first = 0; first < kPackets; first += kLayers) {
      const int packet = first + (kLayers > 1 ? warp.layer : 0);
      float values[8] = {};
      UNROLLED_FOR (int i = 0; i < 8; ++i) {
        if constexpr (kLayers == 1) {
          values[i] = sum(first, i);
        } else {
          UNROLLED_FOR (int layer = 0; layer < kLayers; ++layer)
            values[i] += partial[layer][packet][i][place];
        }
      }
      const int row = warp.first_row + packet / kPacketsAcross * 8 + warp.lane / 4;
      const int column = warp.first_column + packet % kPacketsAcross * 32 + warp.lane % 4 * 8;
      tile.deliver(step, weights, row, column, values);
    }
  }

  static void run(const StepArguments& step, const Weights& weights) {
    Stage* const ring = dynamic_shared_memory<Stage>();
    const Tile tile(step);
    const SlabLoader<Left, Tile::kRows, false> left(step, weights, tile.slice, tile.first_row);
    const SlabLoader<Right, Tile::kColumns, true> right(step, weights, tile.slice,
                                                        tile.first_column);
    auto depth_of = [&](int turn) { return tile.first_depth + turn * Tile::kDepth; };
    const Warp warp{};
    const int turns = Tile::turns(step);

    // Fill the ring. Weights need not wait for earlier kernels.
    if (!Right::kIsConstant) await_earlier_kernels();
    UNROLLED_FOR (int turn = 0; turn < kStages - 1; ++turn)
      if (turn < turns) right.load(step, ring[turn].right, depth_of(turn));
    if (Right::kIsConstant) await_earlier_kernels();
    UNROLLED_FOR (int turn = 0; turn < kStages - 1; ++turn) {
      if (turn < turns) left.load(step, ring[turn].left, depth_of(turn));
      close_copy_group();
    }

    // Multiply one stage while the last one's place is filled again.
    Sums sums = {};
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      await_copy_groups<kStages - 2>();
      __syncthreads();
      const int ahead = turn + kStages - 1;
      if (ahead < turns) {
        left.load(step, ring[ahead % kStages].left, depth_of(ahead));
        right.load(step, ring[ahead % kStages].right, depth_of(ahead));
      }
      close_copy_group();
      multiply(ring[turn % kStages], warp, sums);
    }
    finish(step, weights, tile, warp, sums, ring);
  }
};
