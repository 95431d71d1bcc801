// Tactics for reduce.cuh: reductions, softmax and the norms.
#include <algorithm>

#include "backend/cuda/tactics/reduce_problem.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::reduce {
namespace {

/// How the threads divide a problem.
struct Teams {
  Teams(const ReduceProblem& problem, bool takes_any_length)
      : takes_any_length(takes_any_length),
        has_free_columns(problem.form == Form::general &&
                         (takes_any_length || !problem.along_columns)),
        vector(problem.vector(has_free_columns)),
        packets(ceil_div(problem.columns, vector)),
        items(problem.depth * (problem.along_columns ? packets : 1)) {}

  int threads() const { return std::max(size * lanes, 128); }
  int64_t lane_groups(const ReduceProblem& problem) const {
    return problem.along_columns ? 1 : ceil_div(packets, lanes);
  }
  int64_t blocks(const ReduceProblem& problem) const {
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

Source source_of(const ReduceProblem& problem, const Teams& teams) {
  const Step& step = problem.step;
  SourceWriter writer = problem.writer("reduce.cuh");
  auto size = [&](int64_t value, bool is_free) {
    return is_free ? writer.size(value) : writer.fixed(value);
  };
  const Columns columns = teams.has_free_columns ? Columns::free : Columns::fixed;
  const std::string settings = config("ReduceConfig", {{"kind", problem.kind()},
                                                       {"epsilon", problem.epsilon()},
                                                       {"threads", teams.threads()},
                                                       {"team", teams.size},
                                                       {"lanes", teams.lanes},
                                                       {"vector", teams.vector},
                                                       {"along_columns", problem.along_columns}});
  std::vector<std::string> arguments{settings,
                                     size(problem.depth, teams.takes_any_length),
                                     size(problem.columns, teams.has_free_columns),
                                     size(teams.packets, teams.has_free_columns),
                                     size(teams.lane_groups(problem), !problem.along_columns),
                                     problem.write_input(writer, columns),
                                     writer.epilogue(step, columns)};
  if (problem.is_expectation()) arguments.push_back(problem.write_source(writer, columns));
  return writer.finish({instance("Reduce", arguments)});
}

void propose_teams(Candidates& candidates, const std::shared_ptr<const ReduceProblem>& problem,
                   const Teams& teams) {
  const int64_t blocks = teams.blocks(*problem);
  auto prepare = [=](const Module& module) -> Launches {
    const Launch launch = launch_of(module, blocks, teams.threads());
    return [=](const Addresses& at) { return std::vector{launch.with(problem->arguments(at))}; };
  };
  const double estimate =
      reduce_cycles(blocks, teams.threads(), ceil_div(teams.items, teams.size), teams.vector,
                    teams.size, problem->along_columns ? 1 : teams.vector, candidates.target());
  candidates.add({.name = fmt::format("teams of {}x{}{}{}", teams.size, teams.lanes,
                                      problem->is_expectation() ? " with sum" : "",
                                      teams.takes_any_length ? " for any length" : ""),
                  .estimate = estimate,
                  .source = [=] { return source_of(*problem, teams); },
                  .prepare = prepare,
                  .covers = problem->covers(),
                  .fits_any_size = teams.takes_any_length});
}

void propose_for(Candidates& candidates, const ReduceProblem& found) {
  const auto problem = std::make_shared<const ReduceProblem>(found);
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

}  // namespace

void propose(Candidates& candidates) {
  for (const auto& found : {find_reduce_problem(candidates), find_expectation(candidates)})
    if (found) propose_for(candidates, *found);
}

}  // namespace ingot::cuda::reduce
