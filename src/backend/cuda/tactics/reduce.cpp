// Tactics for reduce.cuh: reductions, softmax and the norms.
#include <algorithm>
#include <bit>

#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

/// A step in the terms of reduce.cuh: its axes ordered as kept, reduced, column.
struct Problem {
  Problem(const Step& plain, Form form);

  Form form;
  Step step;
  bool along_columns = false;
  int64_t outer = 1;
  int64_t depth = 1;
  int64_t columns = 1;
};

Problem::Problem(const Step& plain, Form form) : form(form) {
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
  for (size_t i = 0; i + 1 < order.size(); ++i) {
    int64_t& product = is_reduced(order[i]) ? depth : outer;
    product *= input.shape[order[i]];
  }
}

/// How the threads divide a problem.
struct Teams {
  Teams(const Problem& problem, bool takes_any_length)
      : takes_any_length(takes_any_length),
        has_free_columns(problem.form == Form::general &&
                         (takes_any_length || !problem.along_columns)),
        vector(has_free_columns ? packet_width(problem.step)
                                : packet_width(problem.step, problem.columns)),
        packets(ceil_div(problem.columns, vector)),
        items(problem.depth * (problem.along_columns ? packets : 1)) {}

  int threads() const { return std::max(size * lanes, 128); }
  int64_t lane_groups(const Problem& problem) const {
    return problem.along_columns ? 1 : ceil_div(packets, lanes);
  }
  int64_t blocks(const Problem& problem) const {
    return ceil_div(problem.outer * lane_groups(problem) * size * lanes, threads());
  }

  /// If not, even the general form compiles in the length of a set, which may then stay in
  /// registers.
  bool takes_any_length;
  bool has_free_columns;
  int vector;
  int64_t packets;
  int64_t items;
  int size = 1;
  int lanes = 1;
};

std::string kind_of(const Step& step) {
  constexpr std::array kReductions{"sum", "mean", "max", "min", "product"};
  constexpr std::array kNormalizations{"softmax", "log_softmax", "standardize", "rms"};
  const auto* reduction = step.as<Reduction>();
  return std::string("ReduceKind::") +
         (reduction ? kReductions[static_cast<size_t>(reduction->kind)]
                    : kNormalizations[static_cast<size_t>(step.as<Normalization>()->kind)]);
}

Source source_of(const Problem& problem, const Teams& teams) {
  const Step& step = problem.step;
  const auto* normalization = step.as<Normalization>();
  SourceWriter writer("reduce.cuh", problem.form, {&step});
  auto size = [&](int64_t value, bool is_free) {
    return is_free ? writer.size(value) : writer.fixed(value);
  };
  const Columns columns = teams.has_free_columns ? Columns::free : Columns::fixed;
  const std::string settings =
      config("ReduceConfig", {{"kind", kind_of(step)},
                              {"epsilon", normalization ? normalization->epsilon : 0},
                              {"threads", teams.threads()},
                              {"team", teams.size},
                              {"lanes", teams.lanes},
                              {"vector", teams.vector},
                              {"along_columns", problem.along_columns}});
  return writer.finish({instance(
      "Reduce",
      {settings, size(problem.depth, teams.takes_any_length),
       size(problem.columns, teams.has_free_columns), size(teams.packets, teams.has_free_columns),
       size(teams.lane_groups(problem), !problem.along_columns),
       writer.matrix(step.inputs[0], columns), writer.epilogue(step, columns)})});
}

void propose_teams(Candidates& candidates, const std::shared_ptr<const Problem>& problem,
                   const Teams& teams) {
  const int64_t blocks = teams.blocks(*problem);
  auto prepare = [=](const Module& module) -> Launches {
    const Launch launch = launch_of(module, blocks, teams.threads());
    return [=](const Addresses& at) {
      return std::vector{launch.with(arguments_of(problem->step, at, problem->outer))};
    };
  };
  const int64_t loading = ceil_div(teams.items, teams.size) * (10 + 4 * teams.vector);
  const int64_t shuffling = std::bit_width(static_cast<unsigned>(teams.size)) *
                            (problem->along_columns ? 8 : 4 * teams.vector);
  const int64_t warps_per_scheduler =
      ceil_div(blocks, candidates.target().multiprocessors) * teams.threads() / 128;
  candidates.add({.name = fmt::format("teams of {}x{}{}", teams.size, teams.lanes,
                                      teams.takes_any_length ? " for any length" : ""),
                  .estimate = static_cast<double>(1500 + (40 + loading + shuffling) *
                                                             (4 + warps_per_scheduler)),
                  .source = [=] { return source_of(*problem, teams); },
                  .prepare = prepare,
                  .fits_any_size = teams.takes_any_length});
}

int power_of_two(int64_t least, int most) {
  return static_cast<int>(std::min<size_t>(std::bit_ceil(static_cast<size_t>(least)), most));
}

}  // namespace

void propose_reduce(Candidates& candidates) {
  const auto problem = std::make_shared<const Problem>(candidates.step(), candidates.form());
  Teams teams(*problem, false);
  const int widest = problem->along_columns ? 1 : power_of_two(teams.packets, 32);
  for (const int most_lanes : {32, 8, 2})
    for (const int64_t rounds : {1, 4, 16}) {
      teams.lanes = std::min(widest, most_lanes);
      teams.size = power_of_two(ceil_div(teams.items, rounds), 512 / teams.lanes);
      propose_teams(candidates, problem, teams);
    }
  if (!candidates.is_general()) return;

  teams = Teams(*problem, true);
  teams.lanes = problem->along_columns ? 1 : 8;
  for (const int threads : {32, 128, 512}) {
    teams.size = threads / teams.lanes;
    propose_teams(candidates, problem, teams);
  }
}

}  // namespace ingot::cuda
