// The positions of a mask's set elements, in order, then zeros; and their count. Each block takes a
// span of the mask. It counts the whole mask for itself, so blocks share nothing.
#pragma once

#include "best_first.cuh"
#include "selection_arguments.cuh"

struct CompactConfig {
  /// A multiple of 32.
  int threads;
};

template <CompactConfig kConfig>
struct Compact {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  struct Sums {
    int before_thread;
    int of_block;
  };

  static Sums add_up(int value) {
    __shared__ int warp_sums[32];
    const int lane = threadIdx.x % 32;
    const int in_warp = sum_up_to_lane(value);
    __syncthreads();  // the last call may still be reading
    if (lane == 31) warp_sums[threadIdx.x / 32] = in_warp;
    __syncthreads();
    const int own = lane < kThreads / 32 ? warp_sums[lane] : 0;
    const int up_to_warp = sum_up_to_lane(own);
    const int before_warp = __shfl_sync(kAllLanes, up_to_warp - own, threadIdx.x / 32);
    return {before_warp + in_warp - value, __shfl_sync(kAllLanes, up_to_warp, 31)};
  }

  /// This thread's share of those in [first, last).
  static int count_set(const unsigned char* mask, long long first, long long last) {
    constexpr int kWord = sizeof(uint4);
    const bool is_aligned = reinterpret_cast<unsigned long long>(mask + first) % kWord == 0;
    const long long words = is_aligned ? (last - first) / kWord : 0;
    auto set_bytes = [](unsigned four) { return __popc(__vsetne4(four, 0)); };
    int count = 0;
#pragma unroll 4
    for (long long i = threadIdx.x; i < words; i += kThreads) {
      const uint4 word = reinterpret_cast<const uint4*>(mask + first)[i];
      count += set_bytes(word.x) + set_bytes(word.y) + set_bytes(word.z) + set_bytes(word.w);
    }
    for (long long i = first + words * kWord + threadIdx.x; i < last; i += kThreads)
      count += mask[i] != 0;
    return count;
  }

  /// `step.count` is the length of a span, which is a multiple of the threads.
  static void run(const StepArguments& step, const CompactArguments& extra) {
    const auto* mask = static_cast<const unsigned char*>(step.inputs[0]);
    auto* positions = static_cast<long long*>(step.output);
    const long long first = blockIdx.x * step.count;
    const long long last = min(first + step.count, extra.size);
    await_earlier_kernels();

    const int own_before = count_set(mask, 0, first);
    const int own_after = count_set(mask, first, extra.size);
    int place = add_up(own_before).of_block;
    const int total = place + add_up(own_after).of_block;
    for (long long start = first; start < last; start += kThreads) {
      const long long position = start + threadIdx.x;
      const bool is_set = position < last && mask[position] != 0;
      const Sums sums = add_up(is_set);
      if (is_set) positions[place + sums.before_thread] = position;
      if (position < last && position >= total) positions[position] = 0;
      place += sums.of_block;
    }
    if (blockIdx.x == 0 && threadIdx.x == 0) *extra.count = total;
  }
};
