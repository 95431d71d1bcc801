// The matrix product on mma.sync, for every card from sm_75 up. Slabs of both factors pass through
// a ring of kStages in shared memory. Warps divide the tile's rows and columns, and in a small tile
// the slab's depth too.
//
// Given: kWarpsDown, kWarpsAcross, kWarpsDeep, kStages, Left, Right, and what gemm_tiles.cuh asks
// for.
#pragma once

#include "gemm_tiles.cuh"
#include "mma.cuh"

constexpr int kThreads = 32 * kWarpsDown * kWarpsAcross * kWarpsDeep;
constexpr int kWarpRows = kTileRows / kWarpsDown, kWarpColumns = kTileColumns / kWarpsAcross,
              kWarpDepth = kTileDepth / kWarpsDeep;
// Float16 arithmetic converts what it is given; integer factors are each of their own sign.
constexpr bool kIsInteger = sizeof(Right::Type) == 1;
using LeftElement = Either<kIsInteger, Left::Type, half>;
using RightElement = Either<kIsInteger, Right::Type, half>;
constexpr int kPacket = 16 / sizeof(LeftElement);
constexpr int kPitch = kTileDepth + kPacket;  // the padding spreads eight rows over all banks
static_assert(kWarpRows % 16 == 0 && kWarpColumns % 32 == 0 && kWarpDepth % (2 * kPacket) == 0);

struct Stage {
  LeftElement left[kTileRows][kPitch];
  RightElement right[kTileColumns][kPitch];
};
using Sums = Either<kIsInteger, int, float>[kWarpRows / 16][kWarpColumns / 8][4];

template <class Factor, int kRows, bool kPermutes>
struct SlabLoader {
  static constexpr int kPacketsDeep = kTileDepth / kPacket, kRowsAtOnce = kThreads / kPacketsDeep,
                       kPasses = kRows / kRowsAtOnce;
  static_assert(kPasses * kRowsAtOnce == kRows);

  typename Factor::Cursor cursors[kPasses];

  static int place(int pass) { return pass * kRowsAtOnce + threadIdx.x / kPacketsDeep; }

  SlabLoader(const StepArguments& step, const Weights& weights, int slice, int first_row) {
    UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
      cursors[pass] = Factor::at(step, weights, slice,
                                 first_row + (kPermutes ? column_at(place(pass)) : place(pass)));
  }

  template <class Element>
  void load(Element (&slab)[kRows][kPitch], int first_depth) const {
    const int depth = threadIdx.x % kPacketsDeep * kPacket;
    UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass) {
      if constexpr (Factor::kIsPacked) {
        const auto [first, count] =
            Factor::template run<kPacket>(cursors[pass], first_depth + depth);
        copy_packet(&slab[place(pass)][depth], first, count);
      } else {
        fetch<Factor, Element, kPacket>(cursors[pass], first_depth + depth)
            .store(&slab[place(pass)][depth]);
      }
    }
  }
};

inline void multiply(const Stage& stage, int first_row, int first_column, int first_depth,
                     Sums& sums) {
  const int lane = threadIdx.x % 32;
  UNROLLED_FOR (int k = 0; k < kWarpDepth; k += 2 * kPacket) {
    unsigned a[kWarpRows / 16][4];
    UNROLLED_FOR (int i = 0; i < kWarpRows / 16; ++i)
      load_blocks(
          a[i], &stage.left[first_row + i * 16 + lane % 16][first_depth + k + lane / 16 * kPacket]);
    UNROLLED_FOR (int j = 0; j < kWarpColumns / 8; j += 2) {
      unsigned b[4];
      load_blocks(b, &stage.right[first_column + j * 8 + lane / 16 * 8 + lane % 8]
                                 [first_depth + k + lane / 8 % 2 * kPacket]);
      UNROLLED_FOR (int i = 0; i < kWarpRows / 16; ++i) {
        mma<LeftElement>(sums[i][j], a[i], b[0], b[1]);
        mma<LeftElement>(sums[i][j + 1], a[i], b[2], b[3]);
      }
    }
  }
}

KERNEL(kThreads) run(PARAMETER StepArguments step, PARAMETER Weights weights) {
  extern __shared__ __align__(16) Stage ring[];
  const Tile tile(step);
  const SlabLoader<Left, kTileRows, false> left(step, weights, tile.slice, tile.first_row);
  const SlabLoader<Right, kTileColumns, true> right(step, weights, tile.slice, tile.first_column);
  auto depth_of = [&](int turn) { return tile.first_depth + turn * kTileDepth; };
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32,
            layer = warp / (kWarpsDown * kWarpsAcross);
  const int warp_row = warp / kWarpsAcross % kWarpsDown * kWarpRows,
            warp_column = warp % kWarpsAcross * kWarpColumns;

  constexpr int kPrimed = lesser(kStages - 1, kStepsEach);
  if (!Right::kIsConstant) await_earlier_kernels();
  UNROLLED_FOR (int turn = 0; turn < kPrimed; ++turn) right.load(ring[turn].right, depth_of(turn));
  if (Right::kIsConstant) await_earlier_kernels();
  UNROLLED_FOR (int turn = 0; turn < kStages - 1; ++turn) {
    if (turn < kPrimed) left.load(ring[turn].left, depth_of(turn));
    close_copy_group();
  }

  Sums sums = {};
#pragma unroll 1
  for (int turn = 0; turn < kStepsEach; ++turn) {
    await_copy_groups<kStages - 2>();
    __syncthreads();
    if (const int ahead = turn + kStages - 1; ahead < kStepsEach) {
      left.load(ring[ahead % kStages].left, depth_of(ahead));
      right.load(ring[ahead % kStages].right, depth_of(ahead));
    }
    close_copy_group();
    multiply(ring[turn % kStages], warp_row, warp_column, layer * kWarpDepth, sums);
  }

  // A lane has a packet of 8 columns in each 8 rows and 32 columns. The layers of warps share those
  // out to add up.
  constexpr int kPacketsAcross = kWarpColumns / 32, kPackets = kWarpRows / 8 * kPacketsAcross,
                kLayerThreads = kThreads / kWarpsDeep;
  static_assert(kPackets % kWarpsDeep == 0);
  auto sum = [&](int packet, int i) -> float {
    const int band = packet / kPacketsAcross;
    return sums[band / 2][packet % kPacketsAcross * 4 + i / 2][band % 2 * 2 + i % 2];
  };
  auto partial = reinterpret_cast<float(*)[kPackets][8][kLayerThreads]>(ring);
  if (kWarpsDeep > 1) {
    static_assert(kWarpsDeep == 1 || kWarpsDeep * sizeof(*partial) <= kStages * sizeof(Stage));
    __syncthreads();
    UNROLLED_FOR (int packet = 0; packet < kPackets; ++packet)
      UNROLLED_FOR (int i = 0; i < 8; ++i)
        partial[layer][packet][i][threadIdx.x % kLayerThreads] = sum(packet, i);
    __syncthreads();
  }
  UNROLLED_FOR (int first = 0; first < kPackets; first += kWarpsDeep) {
    const int packet = first + (kWarpsDeep > 1 ? layer : 0);
    float values[8] = {};
    UNROLLED_FOR (int i = 0; i < 8; ++i) {
      if (kWarpsDeep == 1) values[i] = sum(first, i);
      if (kWarpsDeep > 1)
        UNROLLED_FOR (int other = 0; other < kWarpsDeep; ++other)
          values[i] += partial[other][packet][i][threadIdx.x % kLayerThreads];
    }
    tile.deliver(step, weights, warp_row + packet / kPacketsAcross * 8 + lane / 4,
                 warp_column + packet % kPacketsAcross * 32 + lane % 4 * 8, values);
  }
}
