// Elementwise steps, resampling, gathering, sampling and LRN, with a thread for each packet of the
// output.
#pragma once

#include "epilogue.cuh"
#include "map_sources.cuh"
#include "sampling.cuh"

struct MapConfig {
  int threads;
  int vector;
  /// For a transposition, neighbouring threads may do better on neighbouring rows.
  bool rows_fastest;
};

/// `Source::read` gives the anchor's values. `Packets` is the number of packets in a row of
/// `Columns`, and `step.count` the number of rows.
template <MapConfig kConfig, class Columns, class Packets, class Source, class Epilogue>
struct Map {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;
  static constexpr int kVector = kConfig.vector;
  /// So many rows go through the columns together.
  static constexpr int kBand = kConfig.rows_fastest ? 32 : 1;

  static void run(const StepArguments& step, const MapArguments& extra) {
    const Count item = static_cast<Count>(blockIdx.x) * kThreads + threadIdx.x;
    const Count row = Packets::divide(item / kBand, step) * kBand + item % kBand;
    const Index column = Packets::remainder(item / kBand, step) * kVector;
    const int count = columns_left<kVector, Columns>(step, column);
    if (row >= static_cast<Count>(step.count)) return;
    await_earlier_kernels();

    typename Source::Value values[kVector];
    Source::read(step, extra, row, column, count, values);
    Epilogue::finish(step, row, column, count, values);
  }
};
