// The matrix product in exact float32. A thread sums kBlocksDown x kBlocksAcross blocks of 4 x 4,
// and the next slab of each factor waits in registers while this one is multiplied.
//
// Given: kBlocksDown, kBlocksAcross, Left, Right, and what gemm_tiles.cuh asks for.
#pragma once

#include "gemm_tiles.cuh"

constexpr int kThreadsDown = kTileRows / (4 * kBlocksDown),
              kThreadsAcross = kTileColumns / (4 * kBlocksAcross);
constexpr int kThreads = kThreadsDown * kThreadsAcross;
using Quad = Packet<float, 4>;

/// Moves a slab of a factor to shared memory, where it lies as [depth][row].
template <class Factor, int kRows>
struct SlabLoader {
  static constexpr int kQuadsDeep = kTileDepth / 4, kRowsAtOnce = kThreads / kQuadsDeep,
                       kPasses = kRows / kRowsAtOnce;
  static_assert(kPasses * kRowsAtOnce == kRows);
  using Slab = float[kTileDepth][kRows + 4];

  typename Factor::Cursor cursors[kPasses];
  Quad waiting[kPasses];

  static int row(int pass) { return pass * kRowsAtOnce + threadIdx.x / kQuadsDeep; }
  static int depth() { return threadIdx.x % kQuadsDeep * 4; }

  SlabLoader(const StepArguments& step, const Weights& weights, int slice, int first_row) {
    UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
      cursors[pass] = Factor::at(step, weights, slice, first_row + row(pass));
  }
  void load(int first_depth) {
    UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
      waiting[pass] = fetch<Factor, float, 4>(cursors[pass], first_depth + depth());
  }
  void store(Slab& slab) const {
    UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
      UNROLLED_FOR (int i = 0; i < 4; ++i) slab[depth() + i][row(pass)] = waiting[pass][i];
  }
};

KERNEL(kThreads) run(PARAMETER StepArguments step, PARAMETER Weights weights) {
  __shared__ __align__(16) SlabLoader<Left, kTileRows>::Slab left_slabs[2];
  __shared__ __align__(16) SlabLoader<Right, kTileColumns>::Slab right_slabs[2];
  const Tile tile(step);
  SlabLoader<Left, kTileRows> left(step, weights, tile.slice, tile.first_row);
  SlabLoader<Right, kTileColumns> right(step, weights, tile.slice, tile.first_column);
  auto row_of = [](int block) { return (block * kThreadsDown + threadIdx.x / kThreadsAcross) * 4; };
  auto column_of = [](int block) {
    return (block * kThreadsAcross + threadIdx.x % kThreadsAcross) * 4;
  };
  await_earlier_kernels();

  float sums[kBlocksDown * 4][kBlocksAcross][4] = {};
  left.load(tile.first_depth);
  right.load(tile.first_depth);
#pragma unroll 1
  for (int turn = 0; turn < kStepsEach; ++turn) {
    left.store(left_slabs[turn % 2]);
    right.store(right_slabs[turn % 2]);
    __syncthreads();
    if (turn + 1 < kStepsEach) {
      left.load(tile.first_depth + (turn + 1) * kTileDepth);
      right.load(tile.first_depth + (turn + 1) * kTileDepth);
    }
    UNROLLED_FOR (int depth = 0; depth < kTileDepth; ++depth) {
      Quad a[kBlocksDown], b[kBlocksAcross];
      UNROLLED_FOR (int i = 0; i < kBlocksDown; ++i)
        a[i] = Quad::load(&left_slabs[turn % 2][depth][row_of(i)]);
      UNROLLED_FOR (int j = 0; j < kBlocksAcross; ++j)
        b[j] = Quad::load(&right_slabs[turn % 2][depth][column_of(j)]);
      UNROLLED_FOR (int i = 0; i < kBlocksDown * 4; ++i)
        UNROLLED_FOR (int j = 0; j < kBlocksAcross * 4; ++j)
          sums[i][j / 4][j % 4] += a[i / 4][i % 4] * b[j / 4][j % 4];
    }
  }
  UNROLLED_FOR (int i = 0; i < kBlocksDown * 4; ++i)
    UNROLLED_FOR (int j = 0; j < kBlocksAcross; ++j)
      tile.deliver(step, weights, row_of(i / 4) + i % 4, column_of(j), sums[i][j]);
}
