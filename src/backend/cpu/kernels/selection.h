#pragma once

#include "backend/cpu/machine.h"

// The tactics for the anchors of steps/selection.h and steps/sampling.h.
namespace ingot::cpu {

Tactic top_k_tactic(const SharedMachine& machine, const Step& step);
Tactic compact_tactic(const SharedMachine& machine, const Step& step);
Tactic suppression_tactic(const SharedMachine& machine, const Step& step);
Tactic accumulation_tactic(const SharedMachine& machine, const Step& step);
Tactic scatter_tactic(const SharedMachine& machine, const Step& step);
/// For Sampling and RegionPooling.
Tactic sampling_tactic(const SharedMachine& machine, const Step& step);

/// The most lines that a kernel walks along side by side.
inline constexpr int64_t kMostLines = 256;

/// Calls `visit(first, count)` in parallel on runs of rows that are evenly spaced in all three.
/// The runs are long if the input's rows are interleaved, and `few` if each is contiguous.
template <class Visitor>
void for_each_run_of_lines(ThreadPool& pool, const View& input, const std::array<Matrix, 3>& all,
                           int64_t few, const Visitor& visit) {
  const int64_t most = std::abs(input.strides.back()) > 1 ? kMostLines : few;
  const int64_t per_task = round_up(ceil_div(kRegionElements, input.shape.back()), most);
  const Partition tasks = Partition::at_most(all[0].rows(), per_task, most);
  pool.for_each(tasks.count(), [&](int64_t task) {
    const int64_t end = tasks.begin(task + 1);
    for (int64_t first = tasks.begin(task); first < end;) {
      int64_t count = std::min(most, end - first);
      for (const Matrix& matrix : all) count = std::min(count, matrix.even_rows_from(first));
      visit(first, count);
      first += count;
    }
  });
}

}  // namespace ingot::cpu
