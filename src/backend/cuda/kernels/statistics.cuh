// What is known of a part of a set of elements. A thread's `Tally` takes elements one by one, and
// gives a summary. Summaries of two parts merge into that of both.
#pragma once

#include "reduce_problem.cuh"

template <ReduceKind kKind>
struct Total {
  using Tally = Total;
  float value;

  static Total of_nothing() {
    if (kKind == ReduceKind::max) return {-infinity()};
    if (kKind == ReduceKind::min) return {infinity()};
    return {kKind == ReduceKind::product ? 1.0f : 0.0f};
  }
  void add(float x) {
    if (kKind == ReduceKind::max)
      value = exact::max(value, x);
    else if (kKind == ReduceKind::min)
      value = exact::min(value, x);
    else
      value = kKind == ReduceKind::product ? value * x : value + x;
  }
  Total summary() const { return *this; }
  void merge(const Total& other) { add(other.value); }
  Total of_other_lane(int distance) const { return {__shfl_xor_sync(~0u, value, distance)}; }
};

/// Sums of squares would cancel where the mean is large against the spread, so these are taken
/// about the mean, and merged by Chan's formula.
struct Moments {
  float count;
  float mean;
  /// Of the deviations from the mean.
  float squares;

  /// It takes its first element for the mean.
  struct Tally {
    float count;
    float origin;
    float sum;
    float squares;

    static Tally of_nothing() { return {}; }
    void add(float x) {
      origin = count == 0 ? x : origin;
      count += 1;
      sum += x - origin;
      squares += (x - origin) * (x - origin);
    }
    Moments summary() const {
      const float shift = sum / fmaxf(count, 1);
      return {count, origin + shift, squares - sum * shift};
    }
  };

  static Moments of_nothing() { return {}; }
  void merge(const Moments& other) {
    const float share = other.count / fmaxf(count + other.count, 1);
    const float gap = other.mean - mean;
    squares += other.squares + (gap * count) * (gap * share);
    mean += gap * share;
    count += other.count;
  }
  Moments of_other_lane(int distance) const {
    return {__shfl_xor_sync(~0u, count, distance), __shfl_xor_sync(~0u, mean, distance),
            __shfl_xor_sync(~0u, squares, distance)};
  }
};

/// Merges the summaries of a block's threads that lie `kLanes` apart, into the first `kLanes`.
template <int kThreads, int kLanes, class Summary, int kSets>
inline void merge_in_block(Summary (&summaries)[kSets]) {
  UNROLLED_FOR (int distance = kLanes; distance < 32; distance *= 2)
    UNROLLED_FOR (Summary& summary : summaries) summary.merge(summary.of_other_lane(distance));

  __shared__ Summary of_warps[kThreads / 32][kSets][kLanes];
  if (threadIdx.x % 32 < kLanes)
    UNROLLED_FOR (int set = 0; set < kSets; ++set)
      of_warps[threadIdx.x / 32][set][threadIdx.x % 32] = summaries[set];
  __syncthreads();
  if (threadIdx.x >= kLanes) return;
#pragma unroll 1
  for (int warp = 1; warp < kThreads / 32; ++warp)
    UNROLLED_FOR (int set = 0; set < kSets; ++set)
      summaries[set].merge(of_warps[warp][set][threadIdx.x]);
}
