// The best k of each line, in order. An element's place in the output is the number of elements
// that come before it. A warp counts those for one element, and gives up once there are k. No two
// elements have the same place, so warps share nothing.
#pragma once

#include "packet.cuh"
#include "selection_arguments.cuh"

struct TopKConfig {
  /// A multiple of 32.
  int threads;
  bool largest;
};

/// A total order, in which a NaN is above every number.
template <class T>
inline bool is_below(T a, T b) {
  const bool only_b_is_nan = b != b && a == a;
  return a < b || only_b_is_nan;
}

template <TopKConfig kConfig, class Element>
struct TopK {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const TopKArguments& extra) {
    constexpr int kWarps = kThreads / 32;
    constexpr bool kLargest = kConfig.largest;
    constexpr int kLoadsPerRound = 8;

    // This warp's element. All its lanes take the same way through the loops below.
    const int lane = threadIdx.x % 32;
    const long long element = static_cast<long long>(blockIdx.x) * kWarps + threadIdx.x / 32;
    const long long line_in_slab = element % extra.stride;
    const long long position = element / extra.stride % extra.length;
    const long long slab = element / extra.stride / extra.length;
    await_earlier_kernels();
    if (slab >= extra.slabs) return;

    const Element* line = static_cast<const Element*>(step.inputs[0]) +
                          slab * extra.length * extra.stride + line_in_slab;
    const Element stored = line[position * extra.stride];
    const auto value = widen(stored);

    // Count the elements that are better, or equal and earlier.
    long long place = 0;
    for (long long start = 0; start < extra.length && place < extra.k;
         start += 32 * kLoadsPerRound) {
      int ahead = 0;
      UNROLLED_FOR (int load = 0; load < kLoadsPerRound; ++load) {
        const long long other_position = start + load * 32 + lane;
        const bool is_inside = other_position < extra.length;
        const auto other = widen(line[(is_inside ? other_position : position) * extra.stride]);
        const bool is_better = kLargest ? is_below(value, other) : is_below(other, value);
        const bool is_worse = kLargest ? is_below(other, value) : is_below(value, other);
        const bool comes_before = is_better || (!is_worse && other_position < position);
        ahead += is_inside && comes_before;
      }
      UNROLLED_FOR (int distance = 16; distance > 0; distance /= 2)
        ahead += __shfl_xor_sync(0xFFFFFFFF, ahead, distance);
      place += ahead;
    }

    if (lane != 0 || place >= extra.k) return;
    const long long target = (slab * extra.k + place) * extra.stride + line_in_slab;
    static_cast<Element*>(step.output)[target] = stored;
    extra.positions[target] = position;
  }
};
