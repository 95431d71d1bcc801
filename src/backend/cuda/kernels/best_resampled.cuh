// The best class of each pixel of enlarged scores, as at the end of a segmenter. A thread works out
// its pixel's scores, and they are never stored.
#pragma once

#include "map_sources.cuh"
#include "top_k.cuh"

struct BestResampledConfig {
  int threads;
  int classes;
  int vector;
};

/// `Source` is a ResampleSource whose columns are the classes, and `Line` the RankedLine that would
/// read its result. `step.count` is the number of pixels.
template <BestResampledConfig kConfig, class Source, class Line>
struct BestResampled {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 0;
  static constexpr int kVector = kConfig.vector;
  using Element = typename Line::Element;

  static void run(const StepArguments& step, const TopKArguments& extra, const MapArguments& taps) {
    const Count pixel = static_cast<Count>(blockIdx.x) * kThreads + threadIdx.x;
    await_earlier_kernels();
    if (pixel >= static_cast<Count>(step.count)) return;

    float best = 0;
    int position = 0;
#pragma unroll 4
    for (int first = 0; first < kConfig.classes; first += kVector) {
      const int count = columns_left<kVector, kConfig.classes>(first);
      float values[kVector];
      Source::read(step, taps, pixel, first, count, values);
      // They are rounded as if they were stored, so that every tactic breaks ties alike.
      const auto scores = Packet<Element, kVector>::from(values);
      UNROLLED_FOR (int i = 0; i < kVector; ++i) {
        const bool wins = first + i == 0 || (i < count && Line::is_better(scores[i], best));
        best = wins ? scores[i] : best;
        position = wins ? first + i : position;
      }
    }
    Line{step, extra, pixel}.write(0, position, convert<Element>(best));
  }
};
