// A lane's part of a tile that tensor cores have made, on its way through the step's epilogue.
// Thanks to `column_at` it is a packet in each block of columns, in each band of 8 rows.
#pragma once

#include "epilogue.cuh"

struct LaneTileConfig {
  int vector;
  int bands;
  int blocks;
  /// Those of a group of the convolution.
  int columns;
};

template <LaneTileConfig kConfig, class Epilogue>
struct LaneTile {
  static constexpr int kVector = kConfig.vector;
  static constexpr int kBands = kConfig.bands;
  static constexpr int kBlocks = kConfig.blocks;
  static constexpr int kColumns = kConfig.columns;
  static constexpr int kBlockColumns = 4 * kVector;
  static_assert(kBlocks <= 8);

  using Operands = typename Epilogue::template Operands<kVector>;
  using Results = Packet<typename Epilogue::Type, kVector>[kBands];

  /// The output's row for each band. Negative if there is none.
  int rows[kBands];
  /// Of the tile, within its group.
  int first_column = 0;
  int group_start = 0;
  Operands operands[kBands][kBlocks];
  /// The warp's eight quads of lanes each keep one block's.
  Operands by_column;

  /// Where the sums of a slab of 16 rows have element `i` of a packet.
  static constexpr int sum_index(int band, int block, int i) {
    return block * 2 * kVector + i / 2 * 4 + band % 2 * 2 + i % 2;
  }

  /// The same part of the tile, for a later step.
  template <class Other>
  LaneTile<kConfig, Other> for_epilogue() const {
    LaneTile<kConfig, Other> lane;
    UNROLLED_FOR (int band = 0; band < kBands; ++band) lane.rows[band] = rows[band];
    lane.first_column = first_column;
    return lane;
  }

  int column_of(int block) const {
    return first_column + block * kBlockColumns + threadIdx.x % 4 * kVector;
  }
  bool has_columns(int block) const {
    return kColumns % (kBlocks * kBlockColumns) == 0 || column_of(block) < kColumns;
  }
  int count_in(int block) const { return columns_left<kVector, kColumns>(column_of(block)); }

  void load_by_column(const StepArguments& step) {
    const int block = threadIdx.x % 32 / 4;
    if (block < kBlocks && has_columns(block))
      by_column = Epilogue::template load<kVector, WhichOperands::by_column>(
          step, 0, group_start + column_of(block), count_in(block));
  }
  void load_by_element(const StepArguments& step, int block) {
    UNROLLED_FOR (int band = 0; band < kBands; ++band)
      if (rows[band] >= 0 && has_columns(block))
        operands[band][block] = Epilogue::template load<kVector, WhichOperands::by_element>(
            step, rows[band], group_start + column_of(block), count_in(block));
  }
  void load_operands(const StepArguments& step) {
    load_by_column(step);
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block) load_by_element(step, block);
  }

  /// Brings operands to the L2 cache, where registers do not allow loading them yet.
  void prefetch_operands(const StepArguments& step) const {
    constexpr int kLineColumns = 64;
    UNROLLED_FOR (int first = 0; first < kBlocks * kBlockColumns; first += 4 * kLineColumns) {
      const int in_tile = first + threadIdx.x % 4 * kLineColumns;
      const int column = first_column + in_tile;
      UNROLLED_FOR (int band = 0; band < kBands; ++band)
        if (rows[band] >= 0 && in_tile < kBlocks * kBlockColumns && column < kColumns)
          Epilogue::prefetch_operands(step, rows[band], group_start + column);
    }
  }

  /// `anchor(band, i)` gives the anchor's results in the block. The whole warp calls it.
  template <class Anchor>
  void compute(int block, Anchor anchor, Results& results) {
    const Operands shared = by_column.by_column_of_lane(block * 4 + threadIdx.x % 4);
    UNROLLED_FOR (int band = 0; band < kBands; ++band) {
      float values[kVector];
      UNROLLED_FOR (int i = 0; i < kVector; ++i) values[i] = anchor(band, i);
      operands[band][block].take_by_column(shared);
      results[band] = Epilogue::compute(values, operands[band][block]);
    }
  }

  void store(const StepArguments& step, int block, const Results& results) const {
    UNROLLED_FOR (int band = 0; band < kBands; ++band)
      if (rows[band] >= 0 && has_columns(block))
        Epilogue::store(step, rows[band], group_start + column_of(block), count_in(block),
                        results[band]);
  }

  template <class Anchor>
  void finish(const StepArguments& step, int block, Anchor anchor) {
    Results results;
    compute(block, anchor, results);
    store(step, block, results);
  }
};

/// The four lanes of a quad share their rows.
inline float sum_of_quad(float value) {
  value += __shfl_xor_sync(~0u, value, 1);
  return value + __shfl_xor_sync(~0u, value, 2);
}

struct NormConfig {
  /// Whether it takes the mean off.
  bool centres;
  float epsilon;
};

/// A norm along rows, as a part of another kernel.
template <NormConfig kConfig, class NormEpilogue>
struct RowNorm {
  using Epilogue = NormEpilogue;
  static constexpr bool kCentres = kConfig.centres;
  static constexpr float kEpsilon = kConfig.epsilon;
};
