// A dense layer for a few rows, whose time is that of reading its weights. A block makes 8 outputs
// of 8 rows, and its warps share the depth. As many weights as registers hold are fetched while
// earlier kernels still run.
#pragma once

#include "epilogue.cuh"
#include "thin_product.cuh"

struct DenseConfig {
  int warps;
  int depth;
  int outputs;
  /// Weights too large to stay in the L2 cache should not push others out of it.
  bool streams_weights;
};

/// `step.count` is the number of rows.
template <DenseConfig kConfig, class Input, class Epilogue>
struct Dense {
  static constexpr int kWarps = kConfig.warps;
  static constexpr int kThreads = kWarps * 32;
  static constexpr int kLeastBlocks = 0;
  static constexpr int kDepth = kConfig.depth;
  static constexpr int kOutputs = kConfig.outputs;
  static constexpr int kChunks = ceil_div(kDepth, 32);
  static constexpr int kRounds = ceil_div(kChunks, kWarps);
  static constexpr int kAtOnce = lesser(kRounds, 8);
  static constexpr unsigned kOutputBlocks = ceil_div(kOutputs, 8);

  static Halves load_weights(const half* from) {
    if constexpr (!kConfig.streams_weights) return Halves::load(from);
    Halves packet;
    unsigned(&r)[4] = packet.registers;
    asm volatile("ld.global.cs.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "l"(from));
    return packet;
  }

  static void run(const StepArguments& step, const Weights& weights) {
    __shared__ __align__(8) float partial[kWarps][8][8];
    const int warp = threadIdx.x / 32;
    const int lane = threadIdx.x % 32;
    const int first_output = blockIdx.x % kOutputBlocks * 8;
    const int row = blockIdx.x / kOutputBlocks * 8 + lane / 4;
    const bool has_row = row < static_cast<int>(step.count);
    // A warp reads neighbouring chunks together, as memory is slow in short runs.
    auto depth_of = [&](int first_round, int i) {
      return (first_round * kWarps + warp * kAtOnce + i) * 32 + depth_in_chunk();
    };

    // The first weights
    const half* own_weights =
        static_cast<const half*>(weights.values) + (first_output + lane / 4LL) * kChunks * 32;
    Halves held[kAtOnce];
    auto fetch = [&](int first_round) {
      UNROLLED_FOR (int i = 0; i < kAtOnce; ++i) {
        const int depth = depth_of(first_round, i);
        held[i] = depth < kDepth ? load_weights(own_weights + depth) : Halves{};
      }
    };
    fetch(0);
    const int output = first_output + lane % 4 * 2;
    const auto bias = Packet<float, 2>::load(weights.bias + output);
    await_earlier_kernels();

    // This warp's part of the sums
    float sums[2][4] = {};
#pragma unroll 1
    for (int first_round = 0; first_round < kRounds; first_round += kAtOnce) {
      if (first_round > 0) fetch(first_round);
      Halves inputs[kAtOnce];
      UNROLLED_FOR (int i = 0; i < kAtOnce; ++i) {
        const int depth = depth_of(first_round, i);
        const int count = columns_left<8, kDepth>(depth);
        inputs[i] = has_row && depth < kDepth
                        ? Input::template load<8>(step, step.inputs[0], row, depth, count)
                        : Halves{};
      }
      issue_loads_now(step);
      UNROLLED_FOR (int i = 0; i < kAtOnce; ++i) multiply_chunk(sums[i % 2], inputs[i], held[i]);
    }
    UNROLLED_FOR (int i = 0; i < 2; ++i)
      partial[warp][lane / 4][lane % 4 * 2 + i] = sums[0][i] + sums[1][i];
    __syncthreads();

    // The first warp adds up the parts.
    if (warp > 0 || !has_row || output >= kOutputs) return;
    float values[2] = {bias[0], bias[1]};
    UNROLLED_FOR (const auto& part : partial)
      UNROLLED_FOR (int i = 0; i < 2; ++i) values[i] += part[lane / 4][lane % 4 * 2 + i];
    Epilogue::finish(step, row, output, columns_left<2, kOutputs>(output), values);
  }
};
