// Tactics for reduce.cuh: reductions, softmax and the norms.
#include <algorithm>
#include <bit>

#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

/// A step in the terms of reduce.cuh: its axes ordered as kept, reduced, column.
struct Problem {
  explicit Problem(const Step& plain);

  Step step;
  bool along_columns = false;
  int64_t outer = 1, depth = 1, columns = 1;
};

Problem::Problem(const Step& plain) {
  const View& input = plain.inputs[0];
  const std::vector<size_t>& reduced =
      plain.as<Reduction>() ? plain.as<Reduction>()->axes : plain.as<Normalization>()->axes;
  auto is_reduced = [&](size_t axis) { return std::ranges::count(reduced, axis) > 0; };

  // The columns are the input's innermost axis that has a size to speak of.
  std::vector<size_t> order = input.axis_order();
  const auto innermost = std::find_if(order.rbegin(), order.rend() - 1, [&](size_t axis) {
    return input.shape[axis] > 1 && input.strides[axis] != 0;
  });
  std::rotate(innermost.base() - 1, innermost.base(), order.end());
  std::stable_partition(order.begin(), order.end() - 1, std::not_fn(is_reduced));

  step = with_output_order(plain, order);
  step.inputs[0] = input.transposed(order);
  along_columns = is_reduced(order.back());
  columns = input.shape[order.back()];
  for (size_t i = 0; i + 1 < order.size(); ++i)
    (is_reduced(order[i]) ? depth : outer) *= input.shape[order[i]];
}

std::string_view kind_of(const Step& step) {
  if (const auto* reduction = step.as<Reduction>())
    return std::array{"sum", "mean", "max", "min", "product"}[static_cast<size_t>(reduction->kind)];
  return std::array{"softmax", "log_softmax", "standardize",
                    "rms"}[static_cast<size_t>(step.as<Normalization>()->kind)];
}

void propose_team(Candidates& candidates, const std::shared_ptr<const Problem>& problem, int vector,
                  int team, int lanes) {
  const int threads = std::max(team * lanes, 128);
  const int64_t packets = ceil_div(problem->columns, vector),
                items = problem->depth * (problem->along_columns ? packets : 1);
  const int64_t blocks = ceil_div(
      problem->outer * (problem->along_columns ? 1 : ceil_div(packets, lanes)) * team * lanes,
      threads);
  auto source = [=] {
    const Step& step = problem->step;
    const float epsilon = step.as<Normalization>() ? step.as<Normalization>()->epsilon : 0;
    return SourceWriter({&step})
        .constants({{"kThreads", threads},
                    {"kTeam", team},
                    {"kLanes", lanes},
                    {"kVector", vector},
                    {"kColumns", problem->columns},
                    {"kDepth", problem->depth},
                    {"kAlongColumns", problem->along_columns}})
        .line(fmt::format("constexpr auto kKind = ReduceKind::{};", kind_of(step)))
        .line(fmt::format("inline float epsilon() {{ return {}; }}",
                          literal(epsilon, DataType::float32)))
        .alias("Input", matrix_type(step.inputs[0]))
        .epilogue("Epilogue", step)
        .finish("reduce.cuh");
  };
  auto prepare = [=](const Module& module) -> Launches {
    return [=, launch = launch_of(module, blocks, threads)](const Addresses& at) {
      return std::vector{launch.with(arguments_of(problem->step, at, problem->outer))};
    };
  };
  const int64_t instructions =
      40 + ceil_div(items, team) * (10 + 4 * vector) +
      std::bit_width(static_cast<unsigned>(team)) * (problem->along_columns ? 8 : 4 * vector);
  const int64_t warps_per_scheduler =
      ceil_div(blocks, candidates.target().multiprocessors) * threads / 128;
  candidates.add({fmt::format("teams of {}x{}", team, lanes),
                  static_cast<double>(1500 + instructions * (4 + warps_per_scheduler)), source,
                  prepare});
}

}  // namespace

void propose_reduce(Candidates& candidates) {
  const auto problem = std::make_shared<const Problem>(candidates.step());
  const int vector = packet_width(problem->step, problem->columns);
  const int64_t packets = ceil_div(problem->columns, vector),
                items = problem->depth * (problem->along_columns ? packets : 1);
  const auto widest =
      static_cast<int>(std::min<size_t>(std::bit_ceil(static_cast<size_t>(packets)), 32));
  for (const int lanes : problem->along_columns
                             ? std::vector{1}
                             : std::vector{widest, std::min(widest, 8), std::min(widest, 2)})
    for (const int64_t rounds : {1, 4, 16}) {
      const auto team = static_cast<int>(std::min<size_t>(
          std::bit_ceil(static_cast<size_t>(ceil_div(items, rounds))), 512 / lanes));
      propose_team(candidates, problem, vector, team, lanes);
    }
}

}  // namespace ingot::cuda
