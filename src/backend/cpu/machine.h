#pragma once

#include <algorithm>
#include <memory>

#include "backend/cpu/epilogue.h"
#include "core/shape.h"
#include "core/thread_pool.h"
#include "lower/weight_cache.h"

namespace ingot::cpu {

/// What the kernels of one engine share.
struct Machine {
  Machine(const Routines& routines, int threads) : routines(routines), pool(threads) {}

  /// The filter as `pack` writes it into `floats` of new memory, or as it was packed before under `layout`.
  std::shared_ptr<const float> packed(const Filter& filter, const std::string& layout, int64_t floats,
                                      const std::function<void(float*)>& pack);

  const Routines& routines;
  ThreadPool pool;
  WeightCache weights;
};

using SharedMachine = std::shared_ptr<Machine>;

/// Uninitialised and aligned to 64. Large blocks get huge pages where the system has them, and go back to it when
/// freed.
Memory allocate_pages(size_t bytes);

/// `total` things cut into `count` parts that are as equal as can be, at multiples of `grain`.
class Partition {
 public:
  Partition(int64_t total, int64_t count, int64_t grain = 1)
      : total_(total), grain_(grain), grains_(ceil_div(total, grain)), count_(std::clamp<int64_t>(count, 1, grains_)) {}
  /// Into as few parts as keep each within `most`, which is at least `grain`.
  static Partition at_most(int64_t total, int64_t most, int64_t grain = 1) {
    return {total, ceil_div(ceil_div(total, grain), most / grain), grain};
  }

  int64_t count() const { return count_; }
  int64_t begin(int64_t part) const { return std::min(grains_ * part / count_ * grain_, total_); }
  int64_t size(int64_t part) const { return begin(part + 1) - begin(part); }
  int64_t largest() const { return std::min(ceil_div(grains_, count_) * grain_, total_); }

 private:
  int64_t total_, grain_, grains_, count_;
};

/// Cuts a matrix into regions of at most `widest` columns and `kRegionElements`, and calls `visit` on each in parallel.
template <class Visitor>
void for_each_region(ThreadPool& pool, int64_t rows, int64_t columns, int64_t widest, const Visitor& visit) {
  const Partition across = Partition::at_most(columns, widest, kMostLanes);
  const Partition down = Partition::at_most(rows, kRegionElements / across.largest());
  pool.for_each(down.count() * across.count(), [&](int64_t task) {
    const int64_t y = task / across.count(), x = task % across.count();
    visit(Region{down.begin(y), down.size(y), across.begin(x), across.size(x)});
  });
}

/// A tactic whose kernel is a `K` made from the machine, the step and `settings`.
template <class K, class... Settings>
Tactic tactic_of(std::string name, const SharedMachine& machine, const Step& step, Settings... settings) {
  return {.name = std::move(name), .make = [=, &step] { return std::make_unique<K>(machine, step, settings...); }};
}

}  // namespace ingot::cpu
