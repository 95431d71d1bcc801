#pragma once

#include <algorithm>

#include "backend/cpu/block.h"
#include "core/shape.h"
#include "core/thread_pool.h"

// Cutting a step into tasks.
namespace ingot::cpu {

/// `total` things cut into `count` parts that are as equal as can be, at multiples of `grain`.
class Partition {
 public:
  Partition(int64_t total, int64_t count, int64_t grain = 1)
      : total_(total),
        grain_(grain),
        grains_(ceil_div(total, grain)),
        count_(std::clamp<int64_t>(count, 1, grains_)) {}
  /// Into as few parts as keep each within `most`, which is at least `grain`.
  static Partition at_most(int64_t total, int64_t most, int64_t grain = 1) {
    return {total, ceil_div(ceil_div(total, grain), most / grain), grain};
  }

  int64_t count() const { return count_; }
  int64_t begin(int64_t part) const { return std::min(grains_ * part / count_ * grain_, total_); }
  int64_t size(int64_t part) const { return begin(part + 1) - begin(part); }
  int64_t largest() const { return std::min(ceil_div(grains_, count_) * grain_, total_); }

 private:
  int64_t total_;
  int64_t grain_;
  int64_t grains_;
  int64_t count_;
};

inline Partition columns_of_regions(int64_t columns, int64_t widest) {
  return Partition::at_most(columns, widest, kMostLanes);
}

/// Cuts a matrix into regions of at most `widest` columns and `kRegionElements`, and calls `visit`
/// on each in parallel.
template <class Visitor>
void for_each_region(ThreadPool& pool, int64_t rows, int64_t columns, int64_t widest,
                     const Visitor& visit) {
  const Partition across = columns_of_regions(columns, widest);
  const Partition down = Partition::at_most(rows, kRegionElements / across.largest());
  pool.for_each(down.count() * across.count(), [&](int64_t task) {
    const int64_t y = task / across.count();
    const int64_t x = task % across.count();
    visit(Region{down.begin(y), down.size(y), across.begin(x), across.size(x)});
  });
}

}  // namespace ingot::cpu
