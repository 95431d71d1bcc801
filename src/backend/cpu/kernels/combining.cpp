// Steps that combine elements in a fixed order: Accumulation and Scatter.
#include <cstring>

#include "backend/cpu/kernels/selection.h"

namespace ingot::cpu {
namespace {

/// What sums and products of a type are computed in. Integers wrap around.
template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

template <class T, class Combine>
class AccumulationKernel : public Kernel {
 public:
  AccumulationKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        accumulation_(*step.as<Accumulation>()),
        input_(step.inputs[0]),
        matrices_{Matrix(input_), Matrix(step.output()), Matrix(step.output())} {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    constexpr int64_t kChains = 4;  // they hide the latency of an addition
    for_each_run_of_lines(machine_->pool, input_, matrices_, kChains,
                          [&](int64_t first, int64_t lines) {
                            accumulate(matrices_[0].at(addresses, first, 0),
                                       matrices_[1].at(addresses, first, 0), lines);
                          });
  }

 private:
  void accumulate(const Block input, const Block output, int64_t lines) const {
    const bool is_exclusive = accumulation_.is_exclusive;
    Total<T> totals[kMostLines];
    std::fill_n(totals, lines, accumulation_.multiplies ? 1 : 0);
    for (int64_t i = 0; i < input_.shape.back(); ++i)
      for (int64_t line = 0; line < lines; ++line) {
        const Total<T> next = Combine()(totals[line], input.element<T>(line, i));
        output.element<T>(line, i) = static_cast<T>(is_exclusive ? totals[line] : next);
        totals[line] = next;
      }
  }

  SharedMachine machine_;
  Accumulation accumulation_;
  View input_;
  std::array<Matrix, 3> matrices_;
};

template <class T>
Tactic accumulation_of(const SharedMachine& machine, const Step& step) {
  if (step.as<Accumulation>()->multiplies)
    return tactic_of<AccumulationKernel<T, std::multiplies<>>>("accumulation", machine, step);
  return tactic_of<AccumulationKernel<T, std::plus<>>>("accumulation", machine, step);
}

/// Combines a row of updates with a row of the output.
using RowUpdate = void (*)(void* row, const void* updates, int64_t width);

template <class T, Scatter::Kind kKind>
void update_row(void* row, const void* updates, int64_t width) {
  using enum Scatter::Kind;
  T* const values = static_cast<T*>(row);
  for (int64_t i = 0; i < width; ++i) {
    const T update = static_cast<const T*>(updates)[i];
    if (kKind == add) values[i] = static_cast<T>(Total<T>(values[i]) + Total<T>(update));
    if (kKind == multiply) values[i] = static_cast<T>(Total<T>(values[i]) * Total<T>(update));
    if (kKind == max) values[i] = std::max(values[i], update);
    if (kKind == min) values[i] = std::min(values[i], update);
  }
}

/// Null for a plain copy.
template <class T>
RowUpdate row_update(Scatter::Kind kind) {
  using enum Scatter::Kind;
  constexpr std::array<RowUpdate, 5> kByKind{nullptr, update_row<T, add>, update_row<T, multiply>,
                                             update_row<T, max>, update_row<T, min>};
  return kByKind.at(static_cast<size_t>(kind));
}

/// Each thread owns some rows, so it meets their updates in order.
class ScatterKernel : public Kernel {
 public:
  ScatterKernel(SharedMachine machine, const Step& step, RowUpdate update)
      : machine_(std::move(machine)), step_(step), update_(update) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const View& output = step_.output();
    const int64_t width = output.shape[1];
    const size_t row_bytes = width * size_of(output.type);
    const std::span rows(addresses.of<const int64_t>(step_.inputs[1]), step_.inputs[1].size());
    const int64_t worthwhile_tasks = ceil_div(output.size(), 8 * kRegionElements);
    const Partition tasks(output.shape[0],
                          std::min<int64_t>(worthwhile_tasks, machine_->pool.size()));
    machine_->pool.for_each(tasks.count(), [&](int64_t task) {
      const int64_t first = tasks.begin(task);
      const int64_t last = tasks.begin(task + 1);
      char* const results = addresses.of<char>(output);
      const char* const data = addresses.of<char>(step_.inputs[0]);
      std::memcpy(results + first * row_bytes, data + first * row_bytes,
                  (last - first) * row_bytes);
      for (size_t i = 0; i < rows.size(); ++i) {
        if (rows[i] < first || rows[i] >= last) continue;
        const char* const updates = addresses.of<char>(step_.inputs[2]) + i * row_bytes;
        if (update_)
          update_(results + rows[i] * row_bytes, updates, width);
        else
          std::memcpy(results + rows[i] * row_bytes, updates, row_bytes);
      }
    });
  }

 private:
  SharedMachine machine_;
  Step step_;
  RowUpdate update_;
};

}  // namespace

Tactic accumulation_tactic(const SharedMachine& machine, const Step& step) {
  if (step.output().type == DataType::int32) return accumulation_of<int32_t>(machine, step);
  if (step.output().type == DataType::int64) return accumulation_of<int64_t>(machine, step);
  return accumulation_of<float>(machine, step);
}

Tactic scatter_tactic(const SharedMachine& machine, const Step& step) {
  const Scatter::Kind kind = step.as<Scatter>()->kind;
  RowUpdate update = row_update<float>(kind);
  if (step.output().type == DataType::int32) update = row_update<int32_t>(kind);
  if (step.output().type == DataType::int64) update = row_update<int64_t>(kind);
  return tactic_of<ScatterKernel>("scatter", machine, step, update);
}

}  // namespace ingot::cpu
