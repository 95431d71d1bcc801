// Running sums and products. `step.count` is the number of lines, which are the rows of `Input`.
#pragma once

#include "matrix.cuh"

struct AccumulateConfig {
  int threads;
  /// A block takes so many lines side by side, and cuts each into a span for each of its threads.
  int lines;
  bool multiplies;
  bool is_exclusive;
};

template <AccumulateConfig kConfig, class Length, class Input, class Output>
struct Accumulate {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;
  static constexpr int kLines = kConfig.lines;
  static constexpr int kSpans = kThreads / kLines;
  static constexpr int kNeutral = kConfig.multiplies ? 1 : 0;
  using Value = decltype(widen(typename Input::Type{}));

  static Value combine(Value a, Value b) { return kConfig.multiplies ? a * b : a + b; }

  /// From this thread's total, what all the earlier spans of its line come to.
  static Value before_span(Value total) {
    __shared__ Value totals[kThreads];
    totals[threadIdx.x] = total;
    __syncthreads();
    for (int distance = kLines; distance < kThreads; distance *= 2) {
      if (threadIdx.x >= distance) total = combine(totals[threadIdx.x - distance], total);
      __syncthreads();
      totals[threadIdx.x] = total;
      __syncthreads();
    }
    return threadIdx.x >= kLines ? totals[threadIdx.x - kLines] : kNeutral;
  }

  static void run(const StepArguments& step) {
    const Count line = static_cast<Count>(blockIdx.x) * kLines + threadIdx.x % kLines;
    const Index length = line < static_cast<Count>(step.count) ? Length::value(step) : 0;
    const Index span = (length + kSpans - 1) / kSpans;
    const Index first = static_cast<Index>(threadIdx.x / kLines) * span;
    const Index last = min(first + span, length);
    const auto* input = static_cast<const typename Input::Type*>(step.inputs[0]);
    auto* output = static_cast<typename Output::Type*>(step.output);
    auto element = [&](Index i) { return widen(input[Input::offset(step, line, i)]); };
    await_earlier_kernels();

    Value total = kNeutral;
    if constexpr (kSpans > 1) {
#pragma unroll 4
      for (Index i = first; i < last; ++i) total = combine(total, element(i));
      total = before_span(total);
    }
#pragma unroll 4
    for (Index i = first; i < last; ++i) {
      const Value next = combine(total, element(i));
      const Value result = kConfig.is_exclusive ? total : next;
      output[Output::offset(step, line, i)] = convert<typename Output::Type>(result);
      total = next;
    }
  }
};
