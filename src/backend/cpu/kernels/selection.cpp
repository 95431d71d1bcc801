// Steps that pick elements by their values: TopK and Compact.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "backend/cpu/kernels/kernels.h"
#include "core/types.h"

namespace ingot::cpu {
namespace {

/// A total order, in which a NaN is above every number.
template <class T>
bool is_below(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a < b;
  } else {
    const auto x = static_cast<double>(a);
    const auto y = static_cast<double>(b);
    return x < y || (std::isnan(y) && !std::isnan(x));
  }
}

template <class T>
class TopKKernel : public Kernel {
 public:
  TopKKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        input_(step.inputs[0]),
        values_(step.outputs[0]),
        positions_(step.outputs[1]),
        largest_(step.as<TopK>()->largest) {
    const size_t axis = step.as<TopK>()->axis;
    length_ = input_.shape[axis];
    k_ = values_.shape[axis];
    stride_ = element_count(input_.shape, axis + 1, input_.rank());
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    constexpr int64_t kElementsPerTask = 8192;
    const int64_t slabs = input_.size() / (length_ * stride_);
    const int64_t slabs_per_task = ceil_div(kElementsPerTask, length_ * stride_);
    const Partition tasks = Partition::at_most(slabs, slabs_per_task);
    machine_->pool.for_each(tasks.count(), [&](int64_t task) {
      for (int64_t slab = tasks.begin(task); slab < tasks.begin(task + 1); ++slab)
        select_in_slab(addresses, slab);
    });
  }

 private:
  /// A slab is `stride_` interleaved lines. A kernel has no scratch memory of its own, so each line
  /// is sorted in its places in the output.
  void select_in_slab(const Addresses& addresses, int64_t slab) const {
    for (int64_t line = 0; line < stride_; ++line) {
      const T* input = addresses.of<T>(input_) + slab * length_ * stride_ + line;
      const int64_t first_output = slab * k_ * stride_ + line;
      int64_t* positions = addresses.of<int64_t>(positions_) + first_output;
      T* values = addresses.of<T>(values_) + first_output;
      find_best(input, positions);
      for (int64_t i = 0; i < k_; ++i)
        values[i * stride_] = input[positions[i * stride_] * stride_];
    }
  }

  void find_best(const T* input, int64_t* positions) const {
    const auto comes_before = [&](int64_t a, int64_t b) {
      const T x = input[a * stride_];
      const T y = input[b * stride_];
      if (is_below(x, y)) return !largest_;
      if (is_below(y, x)) return largest_;
      return a < b;
    };
    const auto place = [&](int64_t i) -> int64_t& { return positions[i * stride_]; };
    auto best =
        std::views::iota(int32_t{0}, static_cast<int32_t>(k_)) | std::views::transform(place);

    // The heap's top is the worst of the best so far.
    for (int64_t i = 0; i < k_; ++i) place(i) = i;
    std::ranges::make_heap(best, comes_before);
    for (int64_t candidate = k_; candidate < length_; ++candidate) {
      if (!comes_before(candidate, place(0))) continue;
      std::ranges::pop_heap(best, comes_before);
      place(k_ - 1) = candidate;
      std::ranges::push_heap(best, comes_before);
    }
    std::ranges::sort_heap(best, comes_before);
  }

  SharedMachine machine_;
  View input_;
  View values_;
  View positions_;
  bool largest_;
  int64_t length_ = 0;
  int64_t k_ = 0;
  int64_t stride_ = 0;
};

class CompactKernel : public Kernel {
 public:
  CompactKernel(const SharedMachine&, const Step& step)
      : mask_(step.inputs[0]), positions_(step.outputs[0]), count_(step.outputs[1]) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t size = mask_.size();
    const uint8_t* mask = addresses.of<uint8_t>(mask_);
    int64_t* positions = addresses.of<int64_t>(positions_);
    int64_t count = 0;
    // Without a branch: a position that is not set is written over by the next.
    for (int64_t i = 0; i < size; ++i) {
      positions[count] = i;
      count += mask[i] != 0;
    }
    std::fill(positions + count, positions + size, 0);
    *addresses.of<int64_t>(count_) = count;
  }

 private:
  View mask_;
  View positions_;
  View count_;
};

}  // namespace

Tactic top_k_tactic(const SharedMachine& machine, const Step& step) {
  return with_type(step.inputs[0].type,
                   [&]<class T>(T) { return tactic_of<TopKKernel<T>>("top k", machine, step); });
}

Tactic compact_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<CompactKernel>("compact", machine, step);
}

}  // namespace ingot::cpu
