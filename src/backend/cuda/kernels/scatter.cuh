// Scatter. Updates of one row are combined in their order, so results repeat to the bit.
#pragma once

#include "best_first.cuh"
#include "functions.cuh"
#include "selection_arguments.cuh"

enum class ScatterKind { replace, add, multiply, max, min };

struct ScatterConfig {
  /// A power of two from 64 on.
  int threads;
  ScatterKind kind;
};

template <ScatterConfig kConfig, class Element>
struct ScatterProblem {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;
  static constexpr bool kReplaces = kConfig.kind == ScatterKind::replace;
  using Value = decltype(widen(Element{}));

  static long long thread() { return static_cast<long long>(blockIdx.x) * kThreads + threadIdx.x; }
  static const Element* data(const StepArguments& step) {
    return static_cast<const Element*>(step.inputs[0]);
  }
  static const long long* rows(const StepArguments& step) {
    return static_cast<const long long*>(step.inputs[1]);
  }
  static void store(const StepArguments& step, long long element, Value value) {
    static_cast<Element*>(step.output)[element] = convert<Element>(value);
  }

  static Value updated(const StepArguments& step, Value value, long long update_element) {
    const Value update = widen(static_cast<const Element*>(step.inputs[2])[update_element]);
    if constexpr (kConfig.kind == ScatterKind::add) return value + update;
    if constexpr (kConfig.kind == ScatterKind::multiply) return value * update;
    if constexpr (kConfig.kind == ScatterKind::max) return value < update ? update : value;
    if constexpr (kConfig.kind == ScatterKind::min) return update < value ? update : value;
    return update;
  }
};

/// A thread for each element looks through all the updates. It suits a few.
template <class Problem>
struct ScatterBySearch : Problem {
  static void run(const StepArguments& step, const ScatterArguments& extra) {
    const long long element = Problem::thread();
    await_earlier_kernels();
    if (element >= step.count) return;
    const long long row = element / extra.width;
    const long long column = element % extra.width;
    auto value = widen(Problem::data(step)[element]);
#pragma unroll 4
    for (int i = 0; i < extra.updates; ++i)
      if (Problem::rows(step)[i] == row)
        value = Problem::updated(step, value, i * extra.width + column);
    Problem::store(step, element, value);
  }
};

// Three launches sort the updates by row, and then apply them. The workspace holds the sorted
// segments, and after them the merged keys.

inline Key* merged_keys(const StepArguments& step, const ScatterArguments& extra) {
  return static_cast<Key*>(step.workspace) + Key{kSortedSegment} * extra.segments;
}

/// The first blocks sort a segment each. The others copy the data meanwhile.
template <class Problem>
struct ScatterSort : Problem {
  static void run(const StepArguments& step, const ScatterArguments& extra) {
    constexpr int kThreads = Problem::kThreads;
    await_earlier_kernels();
    if (blockIdx.x >= extra.segments) {
      const long long copiers = static_cast<long long>(gridDim.x - extra.segments) * kThreads;
#pragma unroll 4
      for (long long i = Problem::thread() - extra.segments * kThreads; i < step.count;
           i += copiers)
        Problem::store(step, i, widen(Problem::data(step)[i]));
      return;
    }
    const int first = blockIdx.x * kSortedSegment;
    const int length = min(kSortedSegment, extra.updates - first);
    const auto key_at = [&](int i) { return key_of(Problem::rows(step)[first + i], first + i); };
    Key* run = static_cast<Key*>(step.workspace) + first;
    sort_segment<kThreads, kSortedSegment>(length, key_at, run, kSortedSegment);
  }
};

/// A warp for each update.
template <class Problem>
struct ScatterMerge : Problem {
  static void run(const StepArguments& step, const ScatterArguments& extra) {
    const long long entry = Problem::thread() / 32;
    const Key* runs = static_cast<const Key*>(step.workspace);
    await_earlier_kernels();
    if (entry >= extra.updates) return;
    const int place = count_larger(runs[entry], runs, extra.segments, kSortedSegment);
    if (threadIdx.x % 32 == 0) merged_keys(step, extra)[place] = runs[entry];
  }
};

/// A thread for each element of the updates. Of those for one row, the first applies them all, or
/// the last alone if they replace.
template <class Problem>
struct ScatterApply : Problem {
  static void run(const StepArguments& step, const ScatterArguments& extra) {
    const long long first = Problem::thread() / extra.width;
    const long long column = Problem::thread() % extra.width;
    const Key* keys = merged_keys(step, extra);
    await_earlier_kernels();
    if (first >= extra.updates) return;

    const long long row = keys[first] >> 32;
    auto is_of_row = [&](long long i) {
      return i >= 0 && i < extra.updates && keys[i] >> 32 == row;
    };
    if (is_of_row(Problem::kReplaces ? first + 1 : first - 1)) return;
    const long long element = row * extra.width + column;
    auto value = widen(Problem::data(step)[element]);
    for (long long i = first; is_of_row(i); ++i)
      value = Problem::updated(step, value, position_of(keys[i]) * extra.width + column);
    Problem::store(step, element, value);
  }
};
