// The matrix product in exact float32. A thread sums a few blocks of 4 x 4, and the next slab of
// each factor waits in registers while this one is multiplied.
#pragma once

#include "gemm_problems.cuh"
#include "gemm_tiles.cuh"

struct FmaConfig {
  /// A thread's blocks.
  int blocks_down;
  int blocks_across;
};

/// `Tile` is a GemmTile, and the factors are those of gemm_problems.cuh.
template <FmaConfig kConfig, class Tile, class Left, class Right>
struct GemmFma {
  static constexpr int kBlocksDown = kConfig.blocks_down;
  static constexpr int kBlocksAcross = kConfig.blocks_across;
  static constexpr int kThreadsDown = Tile::kRows / (4 * kBlocksDown);
  static constexpr int kThreadsAcross = Tile::kColumns / (4 * kBlocksAcross);
  static constexpr int kThreads = kThreadsDown * kThreadsAcross;
  static constexpr int kLeastBlocks = 0;

  using Quad = Packet<float, 4>;
  /// In shared memory a factor lies as [depth][row].
  template <int kRows>
  using Slab = float[Tile::kDepth][kRows + 4];

  template <class Factor, int kRows>
  struct SlabLoader {
    static constexpr int kQuadsDeep = Tile::kDepth / 4;
    static constexpr int kRowsAtOnce = kThreads / kQuadsDeep;
    static constexpr int kPasses = kRows / kRowsAtOnce;
    static_assert(kPasses * kRowsAtOnce == kRows);

    typename Factor::Cursor cursors[kPasses];
    Quad waiting[kPasses];

    static int row(int pass) { return pass * kRowsAtOnce + threadIdx.x / kQuadsDeep; }
    static int depth() { return threadIdx.x % kQuadsDeep * 4; }

    SlabLoader(const StepArguments& step, const Weights& weights, int slice, int first_row) {
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
        cursors[pass] = Factor::at(step, weights, slice, first_row + row(pass));
    }
    void load(const StepArguments& step, int first_depth) {
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
        waiting[pass] = fetch<Factor, float, 4>(step, cursors[pass], first_depth + depth());
    }
    void store(Slab<kRows>& slab) const {
      UNROLLED_FOR (int pass = 0; pass < kPasses; ++pass)
        UNROLLED_FOR (int i = 0; i < 4; ++i) slab[depth() + i][row(pass)] = waiting[pass][i];
    }
  };

  /// Where one of this thread's blocks begins in the tile.
  static unsigned row_of(int block) {
    return (block * kThreadsDown + threadIdx.x / kThreadsAcross) * 4;
  }
  static unsigned column_of(int block) {
    return (block * kThreadsAcross + threadIdx.x % kThreadsAcross) * 4;
  }

  static void run(const StepArguments& step, const Weights& weights) {
    __shared__ __align__(16) Slab<Tile::kRows> left_slabs[2];
    __shared__ __align__(16) Slab<Tile::kColumns> right_slabs[2];
    const Tile tile(step);
    SlabLoader<Left, Tile::kRows> left(step, weights, tile.slice, tile.first_row);
    SlabLoader<Right, Tile::kColumns> right(step, weights, tile.slice, tile.first_column);
    auto load_slabs = [&](int turn) {
      left.load(step, tile.first_depth + turn * Tile::kDepth);
      right.load(step, tile.first_depth + turn * Tile::kDepth);
    };
    await_earlier_kernels();

    const int turns = Tile::turns(step);
    float sums[kBlocksDown * 4][kBlocksAcross][4] = {};
    load_slabs(0);
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      left.store(left_slabs[turn % 2]);
      right.store(right_slabs[turn % 2]);
      __syncthreads();
      if (turn + 1 < turns) load_slabs(turn + 1);
      UNROLLED_FOR (int depth = 0; depth < Tile::kDepth; ++depth) {
        Quad a[kBlocksDown];
        Quad b[kBlocksAcross];
        UNROLLED_FOR (int i = 0; i < kBlocksDown; ++i)
          a[i] = Quad::load(&left_slabs[turn % 2][depth][row_of(i)]);
        UNROLLED_FOR (int j = 0; j < kBlocksAcross; ++j)
          b[j] = Quad::load(&right_slabs[turn % 2][depth][column_of(j)]);
        UNROLLED_FOR (int i = 0; i < kBlocksDown * 4; ++i)
          UNROLLED_FOR (int j = 0; j < kBlocksAcross * 4; ++j)
            sums[i][j / 4][j % 4] += a[i / 4][i % 4] * b[j / 4][j % 4];
      }
    }
    UNROLLED_FOR (int i = 0; i < kBlocksDown; ++i)
      UNROLLED_FOR (int j = 0; j < kBlocksAcross; ++j) {
        typename Tile::template Extras<4> extras[4];
        UNROLLED_FOR (int row = 0; row < 4; ++row)
          extras[row] = tile.template load_extras<4>(step, weights, row_of(i) + row, column_of(j));
        UNROLLED_FOR (int row = 0; row < 4; ++row)
          tile.deliver(step, row_of(i) + row, column_of(j), sums[i * 4 + row][j], extras[row]);
      }
  }
};
