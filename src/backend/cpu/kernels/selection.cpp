// Steps that pick elements by their values: TopK and Compact.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

#include "backend/cpu/kernels/selection.h"
#include "core/types.h"

namespace ingot::cpu {
namespace {

/// A total order, in which a NaN is above every number.
template <class T>
bool is_below(T a, T b) {
  if constexpr (std::is_integral_v<T>)
    return a < b;
  else
    return !(a >= b) & !std::isnan(a);
}

/// Numbers that are ordered as the values are.
template <class T>
int32_t rank_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<int32_t>(value - (std::is_same_v<T, uint32_t> ? 1u << 31 : 0));
  } else {
    if (std::isnan(value)) return INT32_MAX;
    const auto size = std::bit_cast<int32_t>(std::abs(value));
    return value < 0 ? -size : size;
  }
}

/// The best entries so far, in a row of a block, with the worst of them first.
template <class Order>
class EntryHeap {
 public:
  /// The row holds the first `count`.
  EntryHeap(const Block& row, int64_t count, const Order& comes_before)
      : entries_(static_cast<int64_t*>(row.data)),
        stride_(row.stride),
        count_(count),
        comes_before_(comes_before) {
    for (int64_t place = count / 2; place-- > 0;) sink(place, at(place));
  }

  int64_t worst() const { return at(0); }
  void replace_worst(int64_t entry) { sink(0, entry); }
  /// Ends the heap.
  void sort() {
    const auto in_order = [&](int64_t a, int64_t b) { return comes_before_(a, b); };
    if (stride_ == 1) return std::sort(entries_, entries_ + count_, in_order);
    while (--count_ > 0) sink(0, std::exchange(at(count_), worst()));
  }

 private:
  int64_t& at(int64_t place) const { return entries_[place * stride_]; }

  /// The standard's heaps would take two passes to replace their top.
  void sink(int64_t place, int64_t entry) const {
    for (int64_t child = 2 * place + 1; child < count_; child = 2 * place + 1) {
      child += child + 1 < count_ && comes_before_(at(child), at(child + 1));
      if (!comes_before_(entry, at(child))) break;
      at(place) = at(child);
      place = child;
    }
    at(place) = entry;
  }

  int64_t* entries_;
  int64_t stride_;
  int64_t count_;
  const Order& comes_before_;
};

template <class T, bool kLargest>
class TopKKernel : public Kernel {
 public:
  TopKKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        input_(step.inputs[0]),
        matrices_{Matrix(input_), Matrix(step.outputs[0]), Matrix(step.outputs[1])},
        length_(input_.shape.back()),
        k_(step.output().shape.back()) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    for_each_run_of_lines(
        machine_->pool, input_, matrices_, kMostLanes, [&](int64_t first, int64_t count) {
          const Block input = matrices_[0].at(addresses, first, 0);
          const Block values = matrices_[1].at(addresses, first, 0);
          const Block positions = matrices_[2].at(addresses, first, 0);
          const bool is_side_by_side = k_ == 1 && (input.stride != 1 || length_ < kLongLine);
          if (is_side_by_side) find_best_of_each(input, count, positions);
          for (int64_t line = 0; line < count; ++line) {
            if (!is_side_by_side) find_best(input.at(line, 0), positions.at(line, 0));
            for (int64_t i = 0; i < k_; ++i)
              values.element<T>(line, i) =
                  input.element<T>(line, positions.element<int64_t>(line, i));
          }
        });
  }

 private:
  using Value = std::conditional_t<std::is_same_v<T, Half>, float, T>;

  /// Along a line this long, few elements beat the best so far.
  static constexpr int64_t kLongLine = 256;

  static bool is_better(Value a, Value b) { return kLargest ? is_below(b, a) : is_below(a, b); }

  const Ranking& ranking() const {
    return kLargest ? machine_->routines.largest : machine_->routines.smallest;
  }

  void find_best_of_each(const Block& input, int64_t lines, const Block& positions) const {
    int32_t found[kMostLines] = {};
    const bool fits_buffer = lines * length_ <= kRegionElements;
    if (std::is_same_v<T, float> && (input.pitch == 1 || fits_buffer)) {
      alignas(64) float spare[kRegionElements];
      const Rows x = as_float_rows(machine_->routines, input.transposed(), length_, lines, spare);
      ranking().best_of_columns(x, length_, lines, found);
    } else {
      compare_one_by_one(input, lines, found);
    }
    for (int64_t line = 0; line < lines; ++line) positions.element<int64_t>(line, 0) = found[line];
  }

  void compare_one_by_one(const Block& input, int64_t lines, int32_t* found) const {
    Value best[kMostLines];
    for (int64_t line = 0; line < lines; ++line) best[line] = input.element<T>(line, 0);
    for (int32_t i = 1; i < length_; ++i)
      for (int64_t line = 0; line < lines; ++line) {
        // Without a branch, which nothing could predict.
        const Value values[] = {best[line], input.element<T>(line, i)};
        const int wins = is_better(values[1], values[0]);
        best[line] = values[wins];
        found[line] += (i - found[line]) & -wins;
      }
  }

  /// A kernel has no scratch memory of its own, so a line is sorted in its places in the output.
  void find_best(const Block& input, const Block& positions) const {
    const auto value = [&](int64_t i) -> Value { return input.element<T>(0, i); };
    if constexpr (sizeof(Value) <= 4) {
      // With the rank above the position, entries compare as plain numbers.
      const auto entry_of = [&](int64_t i) {
        const int64_t rank = rank_of(value(i));
        return (kLargest ? ~rank : rank) << 32 | i;
      };
      select(input, positions, entry_of, std::less<int64_t>());
    } else {
      const std::function<bool(int64_t, int64_t)> comes_before = [&](int64_t a, int64_t b) {
        return a < b ? !is_better(value(b), value(a)) : is_better(value(a), value(b));
      };
      select(input, positions, std::identity(), comes_before);
    }
  }

  /// An entry's low half is its position.
  template <class Entries, class Order>
  void select(const Block& input, const Block& positions, const Entries& entry_of,
              const Order& comes_before) const {
    const auto value = [&](int64_t entry) -> Value {
      return input.element<T>(0, entry & UINT32_MAX);
    };
    for (int64_t i = 0; i < k_; ++i) positions.element<int64_t>(0, i) = entry_of(i);
    EntryHeap heap(positions, k_, comes_before);
    Value worst = value(heap.worst());
    for (int64_t candidate = k_; candidate < length_; ++candidate) {
      if (input.has_float_rows())
        candidate += ranking().count_no_better(input.floats() + candidate, length_ - candidate - 1,
                                               static_cast<float>(worst));
      if (!is_better(value(candidate), worst)) continue;
      heap.replace_worst(entry_of(candidate));
      worst = value(heap.worst());
    }
    heap.sort();
    for (int64_t i = 0; i < k_; ++i) positions.element<int64_t>(0, i) &= UINT32_MAX;
  }

  SharedMachine machine_;
  View input_;
  std::array<Matrix, 3> matrices_;
  int64_t length_;
  int64_t k_;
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
  return with_type(step.inputs[0].type, [&]<class T>(T) {
    if (step.as<TopK>()->largest) return tactic_of<TopKKernel<T, true>>("top k", machine, step);
    return tactic_of<TopKKernel<T, false>>("top k", machine, step);
  });
}

Tactic compact_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<CompactKernel>("compact", machine, step);
}

}  // namespace ingot::cpu
