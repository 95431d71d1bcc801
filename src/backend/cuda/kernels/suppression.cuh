// Greedy suppression of overlapping boxes, with a block for each class of each image. It takes the
// candidates in batches, the best first and one for each thread, until enough are kept.
#pragma once

#include "best_first.cuh"
#include "matrix.cuh"
#include "selection_arguments.cuh"

struct SuppressionConfig {
  /// A power of two from 64 on.
  int threads;
  bool has_centres;
};

/// Each product is rounded, as in the reference, so that close calls fall the same way.
struct alignas(16) Box {
  float low[2];
  float high[2];

  float area() const { return __fmul_rn(high[0] - low[0], high[1] - low[1]); }
  /// A quick test that most pairs fail. It has no branches, so that many are in flight.
  bool touches(const Box& other) const {
    return (high[0] > other.low[0]) & (other.high[0] > low[0]) & (high[1] > other.low[1]) &
           (other.high[1] > low[1]);
  }
  bool hides(const Box& other, float most_overlap) const {
    const float across = fminf(high[0], other.high[0]) - fmaxf(low[0], other.low[0]);
    const float down = fminf(high[1], other.high[1]) - fmaxf(low[1], other.low[1]);
    const float shared = __fmul_rn(fmaxf(across, 0), fmaxf(down, 0));
    const float overlap = shared > 0 ? shared / (area() + other.area() - shared) : 0;
    return overlap > most_overlap;
  }
};

/// `Boxes` has a row for each box of each line, and `Scores` one for each line.
template <SuppressionConfig kConfig, class Boxes, class Scores>
struct Suppression {
  static constexpr int kThreads = kConfig.threads;
  static constexpr int kLeastBlocks = 1;

  struct Shared {
    BestFirst<kThreads, kThreads> best;
    Box boxes[kThreads];
    unsigned kept_lanes[kThreads / 32];
  };

  struct Line {
    const StepArguments& step;
    const SuppressionArguments& extra;
    Shared& shared;
    float most_overlap;
    long long* kept;
    int kept_count = 0;

    Box box_at(int position) const {
      const Count row = static_cast<Count>(blockIdx.x) * extra.boxes + position;
      const auto numbers = Boxes::template load<4>(step, step.inputs[0], row, 0, 4);
      Box box;
      UNROLLED_FOR (int i = 0; i < 2; ++i) {
        const float a = numbers[i];
        const float b = numbers[i + 2];
        box.low[i] = kConfig.has_centres ? a - b / 2 : fminf(a, b);
        box.high[i] = kConfig.has_centres ? a + b / 2 : fmaxf(a, b);
        if (a != a || b != b) box.low[i] = box.high[i] = 0;
      }
      return box;
    }

    bool survives_earlier_batches(const Box& box, bool is_alive) const {
      for (int first = 0; first < kept_count; first += kThreads) {
        const int count = min(kThreads, kept_count - first);
        if (threadIdx.x < count) shared.boxes[threadIdx.x] = box_at(kept[first + threadIdx.x]);
        __syncthreads();
        for (int warp = 0; warp * 32 < count && is_alive; ++warp) {
          const int lanes = min(32, count - warp * 32);
          is_alive = hiders_among(kAllLanes >> (32 - lanes), warp, box) == 0;
        }
        __syncthreads();
      }
      return is_alive;
    }

    /// Those of a warp's lanes that hide the box.
    unsigned hiders_among(unsigned lanes, int warp, const Box& box) const {
      unsigned near = most_overlap < 0 ? kAllLanes : 0;
      UNROLLED_FOR (int lane = 0; lane < 32; ++lane) {
        const Box other = shared.boxes[warp * 32 + lane];
        if (other.touches(box)) near |= 1u << lane;
      }
      unsigned hiders = 0;
      for (lanes &= near; lanes != 0; lanes &= lanes - 1) {
        const int lane = __ffs(lanes) - 1;
        if (shared.boxes[warp * 32 + lane].hides(box, most_overlap)) hiders |= 1u << lane;
      }
      return hiders;
    }

    /// Each round settles one more lane at least, so this ends at the greedy choice.
    static unsigned settle_warp(bool is_alive, unsigned hiders) {
      unsigned chosen = __ballot_sync(kAllLanes, is_alive);
      while (true) {
        const unsigned next = __ballot_sync(kAllLanes, is_alive && (hiders & chosen) == 0);
        if (next == chosen) return chosen;
        chosen = next;
      }
    }

    /// Warp after warp makes its choice, which the later ones then apply to their own boxes.
    void keep_from_batch(int count) {
      const int own_warp = threadIdx.x / 32;
      const unsigned own_lane = 1u << threadIdx.x % 32;
      const bool exists = threadIdx.x < count;
      const int position = exists ? position_of(shared.best.keys[threadIdx.x]) : 0;
      const Box box = box_at(position);
      bool is_alive = survives_earlier_batches(box, exists);
      shared.boxes[threadIdx.x] = box;
      __syncwarp();
      const unsigned hiders = is_alive ? hiders_among(own_lane - 1, own_warp, box) : 0;

      for (int warp = 0; warp * 32 < count && kept_count < extra.most_kept; ++warp) {
        if (warp == own_warp) {
          const unsigned chosen = settle_warp(is_alive, hiders);
          const int place = kept_count + __popc(chosen & (own_lane - 1));
          if ((chosen & own_lane) && place < extra.most_kept) kept[place] = position;
          if (own_lane == 1) shared.kept_lanes[warp] = chosen;
        }
        __syncthreads();
        const unsigned chosen = shared.kept_lanes[warp];
        kept_count = min(kept_count + __popc(chosen), extra.most_kept);
        if (own_warp > warp && is_alive) is_alive = hiders_among(chosen, warp, box) == 0;
      }
    }
  };

  static void run(const StepArguments& step, const SuppressionArguments& extra) {
    __shared__ Shared shared;
    const auto* scores = static_cast<const typename Scores::Type*>(step.inputs[1]) +
                         Scores::offset(step, blockIdx.x, 0);
    auto* kept = static_cast<long long*>(step.output) + Key{blockIdx.x} * extra.most_kept;
    await_earlier_kernels();

    const float least_score = *static_cast<const float*>(step.inputs[3]);
    const auto key_at = [&](int i) {
      const float score = widen(scores[i * Scores::ColumnStride::value(step)]);
      return score > least_score ? key_of(rank_of(score), i) : kNoKey;
    };
    Line line{step, extra, shared, *static_cast<const float*>(step.inputs[2]), kept};
    constexpr int kLeastInBatch = kThreads * 3 / 4;
    Key ceiling = kAboveEveryKey;
    for (int left = extra.candidates; left > 0 && line.kept_count < extra.most_kept;) {
      const int count = shared.best.take(extra.boxes, key_at, kLeastInBatch, ceiling, true);
      line.keep_from_batch(min(count, left));
      if (count < kLeastInBatch) break;
      ceiling = shared.best.keys[count - 1];
      left -= count;
    }
    for (int i = line.kept_count + threadIdx.x; i < extra.most_kept; i += kThreads) kept[i] = -1;
    if (threadIdx.x == 0) extra.counts[blockIdx.x] = line.kept_count;
  }
};
