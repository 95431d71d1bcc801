// Which tile of a product a block works on, and where its sums go.
#pragma once

#include "epilogue.cuh"

struct TileConfig {
  int rows;
  int columns;
  int depth;
  /// If it is over 1, each block sums a part of the depth into the workspace, and a second kernel
  /// adds the parts up in a fixed order.
  int split;
};

/// `Result` is one of gemm_problems.cuh, and `Depth` the length of its sums.
template <TileConfig kConfig, class Depth, class Result, class Epilogue>
struct GemmTile {
  static constexpr int kRows = kConfig.rows;
  static constexpr int kColumns = kConfig.columns;
  static constexpr int kDepth = kConfig.depth;
  static constexpr int kSplit = kConfig.split;

  int slice;
  int first_row;
  int first_column;
  int first_depth;

  explicit GemmTile(const StepArguments& step) {
    const unsigned across = ceil_div(columns(step), kColumns);
    const unsigned down = ceil_div(Result::rows(step), kRows);
    const unsigned block = block_index(step);
    const unsigned band = block / across;
    slice = Result::slices(step) > 1 ? band / down : 0;
    first_row = (band - slice * down) * kRows;
    first_column = block % across * kColumns;
    first_depth = kSplit > 1 ? blockIdx.y * turns(step) * kDepth : 0;
  }

  /// How many slabs of kDepth a block multiplies.
  static int turns(const StepArguments& step) {
    return ceil_div(ceil_div(Depth::value(step), kDepth), kSplit);
  }

  /// What the sums of N neighbouring columns need from memory to become results. Loads that stand
  /// between stores wait one after another, so a kernel asks for those of many packets first.
  template <int N>
  struct Extras {
    typename Result::template Terms<N> terms;
    typename Epilogue::template Operands<N> operands;
  };

  /// For how many packets of 8 the extras fit in registers. It halves their number until they do.
  static constexpr int packets_at_once(int packets) {
    constexpr int kMostBytes = 256;
    while (packets > 1 && packets * 8 * Epilogue::kBytesByElement > kMostBytes) packets /= 2;
    return packets;
  }

  /// The position is inside the tile. One beyond the result reads the last packet there is.
  template <int N>
  Extras<N> load_extras(const StepArguments& step, const Weights& weights, int row,
                        int column) const {
    if constexpr (kSplit > 1) return {};
    const int last_packet = (columns(step) - 1) / N * N;
    return extras_at<N>(step, weights, slice, min(first_row + row, Result::rows(step) - 1),
                        min(first_column + column, last_packet));
  }

  /// Has the block's threads bring the tile's operands to the L2 cache.
  template <int kThreads>
  void prefetch_operands(const StepArguments& step) const {
    constexpr int kLineColumns = 64;
    constexpr int kLinesAcross = ceil_div(kColumns, kLineColumns);
    if constexpr (kSplit > 1) return;
    UNROLLED_FOR (int first = 0; first < kRows * kLinesAcross; first += kThreads) {
      const unsigned line = first + threadIdx.x;
      const int row = first_row + line / kLinesAcross;
      const int column = first_column + line % kLinesAcross * kLineColumns;
      if (row < min(first_row + kRows, Result::rows(step)) && column < columns(step))
        Epilogue::prefetch_operands(step, Result::output_row(step, slice, row),
                                    Result::output_column(slice, column));
    }
  }

  /// Takes the sums of N neighbouring columns, at a position inside the tile.
  template <int N>
  void deliver(const StepArguments& step, int row, int column, float (&sums)[N],
               const Extras<N>& extras) const {
    row += first_row;
    column += first_column;
    if (row >= Result::rows(step) || column >= columns(step)) return;
    if (kSplit > 1)
      Packet<float, N>::from(sums).store(partial_sums(step, blockIdx.y, slice, row, column));
    else
      finish(step, slice, row, column, sums, extras);
  }

  /// The second kernel of a split product.
  struct AddParts {
    static constexpr int kThreads = 128;
    static constexpr int kLeastBlocks = 0;
    static constexpr int kVector = 4;

    static void run(const StepArguments& step, const Weights& weights) {
      const unsigned packets = ceil_div(columns(step), kVector);
      const unsigned item = blockIdx.x * kThreads + threadIdx.x;
      const unsigned line = item / packets;
      const int column = item % packets * kVector;
      const int slice = line / Result::rows(step);
      const int row = line % Result::rows(step);
      await_earlier_kernels();
      if (slice >= Result::slices(step)) return;
      const auto extras = extras_at<kVector>(step, weights, slice, row, column);
      float sums[kVector] = {};
      UNROLLED_FOR (int part = 0; part < kSplit; ++part) {
        const auto packet =
            Packet<float, kVector>::load(partial_sums(step, part, slice, row, column));
        UNROLLED_FOR (int i = 0; i < kVector; ++i) sums[i] += packet[i];
      }
      finish(step, slice, row, column, sums, extras);
    }
  };

 private:
  static int columns(const StepArguments& step) { return Result::Columns::value(step); }

  static float* partial_sums(const StepArguments& step, long long part, int slice, int row,
                             int column) {
    const long long line = (part * Result::slices(step) + slice) * Result::rows(step) + row;
    return static_cast<float*>(step.workspace) + line * round_up(columns(step), 8) + column;
  }

  template <int N>
  static Extras<N> extras_at(const StepArguments& step, const Weights& weights, int slice, int row,
                             int column) {
    const int count = columns_left<N, typename Result::Columns>(step, column);
    const Index output_column = Result::output_column(slice, column);
    return {Result::template Terms<N>::load(weights, output_column),
            Epilogue::template load<N>(step, Result::output_row(step, slice, row), output_column,
                                       count)};
  }

  template <int N>
  static void finish(const StepArguments& step, int slice, int row, int column, float (&sums)[N],
                     const Extras<N>& extras) {
    UNROLLED_FOR (int i = 0; i < N; ++i) sums[i] = extras.terms.applied(sums[i], i);
    const int count = columns_left<N, typename Result::Columns>(step, column);
    Epilogue::finish(step, Result::output_row(step, slice, row),
                     Result::output_column(slice, column), count, sums, extras.operands);
  }
};
