// The best k of each line, in order. `step.count` is the number of lines.
#pragma once

#include "best_first.cuh"
#include "matrix.cuh"
#include "selection_arguments.cuh"

struct TopKConfig {
  /// A multiple of 32.
  int threads;
};

/// A total order, in which a NaN is above every number.
template <class T>
inline bool is_below(T a, T b) {
  const bool only_b_is_nan = b != b && a == a;
  return a < b || only_b_is_nan;
}

/// One line of a step. The three views are Matrix types whose rows are the lines.
template <bool kLargest, class Input, class Values, class Positions>
struct RankedLine {
  using Element = typename Input::Type;
  using Value = decltype(widen(Element{}));

  const StepArguments& step;
  const TopKArguments& extra;
  Count line;
  const Element* elements =
      static_cast<const Element*>(step.inputs[0]) + Input::offset(step, line, 0);

  Element stored(int position) const {
    return elements[position * Input::ColumnStride::value(step)];
  }
  Value operator[](int position) const { return widen(stored(position)); }

  static bool is_better(Value a, Value b) { return kLargest ? is_below(b, a) : is_below(a, b); }
  static bool comes_before(Value a, int a_position, Value b, int b_position) {
    return is_better(a, b) || (!is_better(b, a) && a_position < b_position);
  }
  /// For types of up to 32 bits.
  Key key(int position) const {
    const unsigned rank = rank_of((*this)[position]);
    return key_of(kLargest ? rank : ~rank, position);
  }

  void write(int place, int position) const { write(place, position, stored(position)); }
  void write(int place, int position, Element value) const {
    static_cast<Element*>(step.output)[Values::offset(step, line, place)] = value;
    extra.positions[Positions::offset(step, line, place)] = position;
  }
};

/// For k = 1. A line has `kLanes` threads, which are `kLaneDistance` apart in a warp: 1 suits lines
/// whose own elements are neighbours, and more those that are interleaved.
template <TopKConfig kConfig, int kLanes, int kLaneDistance, class Line>
struct BestOfLine {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const TopKArguments& extra) {
    constexpr int kGroup = kLanes * kLaneDistance;
    const Count thread = static_cast<Count>(blockIdx.x) * kThreads + threadIdx.x;
    const Count own_line = thread / kGroup * kLaneDistance + thread % kLaneDistance;
    const int lane = thread % kGroup / kLaneDistance;
    const bool exists = own_line < static_cast<Count>(step.count);
    const Line line{step, extra, exists ? own_line : 0};
    await_earlier_kernels();

    int position = min(lane, extra.length - 1);
    auto best = line[position];
    auto consider = [&](auto other, int other_position) {
      if (!Line::comes_before(other, other_position, best, position)) return;
      best = other;
      position = other_position;
    };
#pragma unroll 8
    for (int i = lane + kLanes; i < extra.length; i += kLanes) consider(line[i], i);
    UNROLLED_FOR (int distance = kLaneDistance; distance < kGroup; distance *= 2) {
      const auto other = static_cast<decltype(best)>(__shfl_xor_sync(kAllLanes, +best, distance));
      consider(other, __shfl_xor_sync(kAllLanes, position, distance));
    }
    if (exists && lane == 0) line.write(0, position);
  }
};

/// An element's place in the output is the number of elements that come before it. A warp counts
/// those for one element, and gives up once there are k. It takes any type, and suits short lines.
template <TopKConfig kConfig, class Line>
struct TopKByCounting {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const TopKArguments& extra) {
    constexpr int kLoadsPerRound = 8;
    const int lane = threadIdx.x % 32;
    const Count element = static_cast<Count>(blockIdx.x) * (kThreads / 32) + threadIdx.x / 32;
    const int position = element % extra.length;
    const Line line{step, extra, element / extra.length};
    await_earlier_kernels();
    if (line.line >= static_cast<Count>(step.count)) return;

    const auto value = line[position];
    int place = 0;
    for (int start = 0; start < extra.length && place < extra.k; start += 32 * kLoadsPerRound) {
      int ahead = 0;
      UNROLLED_FOR (int load = 0; load < kLoadsPerRound; ++load) {
        const int wanted = start + load * 32 + lane;
        const int other = wanted < extra.length ? wanted : position;
        ahead += Line::comes_before(line[other], other, value, position);
      }
      place += __shfl_sync(kAllLanes, sum_up_to_lane(ahead), 31);
    }
    if (lane == 0 && place < extra.k) line.write(place, position);
  }
};

/// A block for each line. k is at most `kSortedSegment`.
template <TopKConfig kConfig, class Line>
struct TopKInOneBlock {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const TopKArguments& extra) {
    __shared__ BestFirst<kThreads, kSortedSegment> best;
    const Line line{step, extra, blockIdx.x};
    await_earlier_kernels();
    best.take(extra.length, [&](int i) { return line.key(i); }, extra.k);
    for (int place = threadIdx.x; place < extra.k; place += kThreads)
      line.write(place, position_of(best.keys[place]));
  }
};

/// A block for each segment of each line leaves its best keys in the workspace.
template <TopKConfig kConfig, class Line>
struct TopKOfSegments {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const TopKArguments& extra) {
    const Line line{step, extra, blockIdx.x / extra.segments};
    const int first = blockIdx.x % extra.segments * kSortedSegment;
    Key* run = static_cast<Key*>(step.workspace) + Key{blockIdx.x} * extra.run_length;
    await_earlier_kernels();
    const int length = min(kSortedSegment, extra.length - first);
    const auto key_at = [&](int i) { return line.key(first + i); };
    sort_segment<kThreads, kSortedSegment>(length, key_at, run, extra.run_length);
  }
};

/// A warp for each of those keys then finds its place.
template <TopKConfig kConfig, class Line>
struct TopKMerge {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;

  static void run(const StepArguments& step, const TopKArguments& extra) {
    const Count entry = static_cast<Count>(blockIdx.x) * (kThreads / 32) + threadIdx.x / 32;
    const Count line_entries = static_cast<Count>(extra.segments) * extra.run_length;
    const Line line{step, extra, entry / line_entries};
    const Key* keys = static_cast<const Key*>(step.workspace);
    await_earlier_kernels();
    if (line.line >= static_cast<Count>(step.count)) return;

    const Key key = keys[entry];
    if (key == kNoKey) return;
    const Key* runs = keys + line.line * line_entries;
    const int place = count_larger(key, runs, extra.segments, extra.run_length);
    if (threadIdx.x % 32 == 0 && place < extra.k) line.write(place, position_of(key));
  }
};
