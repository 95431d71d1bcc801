// Which tile a block works on, and where its sums go. With kSplit > 1 each block sums a part of the
// depth into the workspace, and a second kernel adds the parts up in a fixed order.
//
// Given: kTileRows, kTileColumns, kTileDepth, kDepth, kSplit, Result, Epilogue.
#pragma once

constexpr int kStepsEach = ceil_div(ceil_div(kDepth, kTileDepth), kSplit);
constexpr int kPartialPitch = ceil_div(Result::kColumns, 8) * 8;

inline float* partial_sums(const StepArguments& step, int part, int slice, int row, int column) {
  const long long line =
      (static_cast<long long>(part) * Result::slices(step) + slice) * Result::rows(step) + row;
  return static_cast<float*>(step.workspace) + line * kPartialPitch + column;
}

template <int N>
inline void finish_sums(const StepArguments& step, const Weights& weights, int slice, int row,
                        int column, float (&sums)[N]) {
  UNROLLED_FOR (int i = 0; i < N; ++i) sums[i] = Result::value(weights, slice, column + i, sums[i]);
  Epilogue::finish(step, Result::output_row(slice, row), Result::output_column(slice, column),
                   columns_left<N, Result::kColumns>(column), sums);
}

struct Tile {
  int slice, first_row, first_column, first_depth;

  explicit Tile(const StepArguments& step) {
    constexpr unsigned kAcross = ceil_div(Result::kColumns, kTileColumns);
    const unsigned down = ceil_div(Result::rows(step), kTileRows),
                   block = step.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x,
                   band = block / kAcross;
    slice = Result::slices(step) > 1 ? band / down : 0;
    first_row = (band - slice * down) * kTileRows;
    first_column = block % kAcross * kTileColumns;
    first_depth = kSplit > 1 ? blockIdx.y * kStepsEach * kTileDepth : 0;
  }

  /// Takes the sums of N neighbouring columns, at a position inside the tile.
  template <int N>
  void deliver(const StepArguments& step, const Weights& weights, int row, int column,
               float (&sums)[N]) const {
    row += first_row;
    column += first_column;
    if (row >= Result::rows(step) || column >= Result::kColumns) return;
    if (kSplit > 1)
      Packet<float, N>::from(sums).store(partial_sums(step, blockIdx.y, slice, row, column));
    else
      finish_sums(step, weights, slice, row, column, sums);
  }
};

KERNEL(128) add_parts(PARAMETER StepArguments step, PARAMETER Weights weights) {
  if constexpr (kSplit > 1) {
    constexpr int kVector = 4, kPackets = ceil_div(Result::kColumns, kVector);
    const unsigned item = blockIdx.x * 128 + threadIdx.x, line = item / kPackets;
    const int column = item % kPackets * kVector, slice = line / Result::rows(step),
              row = line % Result::rows(step);
    await_earlier_kernels();
    if (slice >= Result::slices(step)) return;
    float sums[kVector] = {};
    UNROLLED_FOR (int part = 0; part < kSplit; ++part) {
      const auto packet =
          Packet<float, kVector>::load(partial_sums(step, part, slice, row, column));
      UNROLLED_FOR (int i = 0; i < kVector; ++i) sums[i] += packet[i];
    }
    finish_sums(step, weights, slice, row, column, sums);
  }
}
