// The positions of a mask's set elements, in order, then zeros; and their count. One block walks
// the mask, an element for each thread at a time.
#pragma once

#include "prelude.cuh"
#include "selection_arguments.cuh"

struct CompactConfig {
  /// A multiple of 32.
  int threads;
};

template <CompactConfig kConfig>
struct Compact {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const CompactArguments& extra) {
    constexpr int kWarps = kThreads / 32;
    __shared__ int set_in_warp[kWarps];
    const auto* mask = static_cast<const unsigned char*>(step.inputs[0]);
    auto* positions = static_cast<long long*>(step.output);
    const int lane = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;
    await_earlier_kernels();

    // Every thread keeps the same count.
    long long count = 0;
    for (long long start = 0; start < extra.size; start += kThreads) {
      const long long position = start + threadIdx.x;
      const bool is_set = position < extra.size && mask[position] != 0;
      const unsigned set_lanes = __ballot_sync(0xFFFFFFFF, is_set);
      if (lane == 0) set_in_warp[warp] = __popc(set_lanes);
      __syncthreads();

      const unsigned earlier_lanes = (1u << lane) - 1;
      int set_before = __popc(set_lanes & earlier_lanes);
      int set_in_round = 0;
      for (int other = 0; other < kWarps; ++other) {
        if (other < warp) set_before += set_in_warp[other];
        set_in_round += set_in_warp[other];
      }
      if (is_set) positions[count + set_before] = position;
      count += set_in_round;
      __syncthreads();  // the next round writes over `set_in_warp`
    }

    for (long long place = count + threadIdx.x; place < extra.size; place += kThreads)
      positions[place] = 0;
    if (threadIdx.x == 0) *extra.count = count;
  }
};
