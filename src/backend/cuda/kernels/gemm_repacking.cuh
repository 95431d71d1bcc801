// A matrix product on copies of the factors that cannot be read in packets, such as a transposed
// one. Every tile would otherwise gather them again.
#pragma once

#include "gemm_mma.cuh"

/// In the workspace, each slice has the rows of the left factor and then the columns of the right
/// one, as lines of `pitch` elements that end in zeros.
struct RepackedConfig {
  int rows;
  int columns;
  int pitch;

  constexpr int lines() const { return rows + columns; }
};

/// A factor that RepackFactors has put there.
template <RepackedConfig kConfig, class T, bool kIsRight>
struct RepackedFactor {
  using Type = T;
  using Cursor = const T*;
  static constexpr bool kIsPacked = true;
  static constexpr bool kIsConstant = false;

  static Cursor at(const StepArguments& step, const Weights&, int slice, int line) {
    const int own =
        kIsRight ? kConfig.rows + min(line, kConfig.columns - 1) : min(line, kConfig.rows - 1);
    const long long place = static_cast<long long>(slice) * kConfig.lines() + own;
    return static_cast<const T*>(step.workspace) + place * kConfig.pitch;
  }
  template <int N>
  static Run<T> run(const StepArguments&, Cursor cursor, unsigned depth) {
    return {cursor + depth, depth < kConfig.pitch ? N : 0};
  }
};

/// The kernel that runs first. A factor that can be read in packets is left out, and has no lines.
template <RepackedConfig kConfig, class T, class Left, class Right>
struct RepackFactors {
  static constexpr int kThreads = 128;
  static constexpr int kLeastBlocks = 0;
  /// A thread writes a whole sector of the cache.
  static constexpr int kPiece = 32 / sizeof(T);
  static constexpr int kPieces = kConfig.pitch / kPiece;

  static void run(const StepArguments& step, const Weights& weights) {
    // Neighbouring lines lie side by side in a transposed factor.
    const long long item = static_cast<long long>(blockIdx.x) * kThreads + threadIdx.x;
    const int line = item % kConfig.lines();
    const int depth = item / kConfig.lines() % kPieces * kPiece;
    const long long slice = item / kConfig.lines() / kPieces;
    await_earlier_kernels();
    if (slice >= step.count) return;
    const auto piece =
        line < kConfig.rows
            ? fetch<Left, T, kPiece>(step, Left::at(step, weights, slice, line), depth)
            : fetch<Right, T, kPiece>(step, Right::at(step, weights, slice, line - kConfig.rows),
                                      depth);
    piece.store(static_cast<T*>(step.workspace) + (slice * kConfig.lines() + line) * kConfig.pitch +
                depth);
  }
};
