// Tactics for reduce_spread.cuh.
#include <algorithm>

#include "backend/cuda/tactics/reduce_problem.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::reduce_spread {
namespace {

constexpr int kSpreadThreads = 256;
constexpr int kMergingThreads = 128;

/// How the blocks divide a problem.
struct Spread {
  Spread(const ReduceProblem& problem, int blocks_per_sm, const Target& target)
      : vector(problem.vector(problem.form == Form::general)),
        packets(ceil_div(problem.columns, vector)),
        items(problem.depth * (problem.along_columns ? packets : 1)),
        slots(problem.along_columns ? 1 : problem.columns) {
    constexpr int kMostLanes = 8;
    constexpr int kLeastRounds = 4;
    if (!problem.along_columns)
      lanes = problem.form == Form::general ? kMostLanes : power_of_two(packets, kMostLanes);
    lane_groups = problem.along_columns ? 1 : ceil_div(packets, lanes);
    columns_of_blocks = problem.outer * lane_groups;
    parts = std::clamp(int64_t{target.multiprocessors} * blocks_per_sm / columns_of_blocks,
                       int64_t{1}, ceil_div(items, int64_t{team()} * kLeastRounds));
  }

  int team() const { return kSpreadThreads / lanes; }

  int vector;
  int64_t packets;
  int64_t items;
  int64_t slots;
  int lanes = 1;
  int64_t lane_groups = 1;
  /// The grid's two sizes
  int64_t columns_of_blocks = 1;
  int64_t parts = 1;
};

Source source_of(const ReduceProblem& problem, const Spread& spread) {
  SourceWriter writer = problem.writer("reduce_spread.cuh");
  const std::string settings = config("SpreadConfig", {{"kind", problem.kind()},
                                                       {"epsilon", problem.epsilon()},
                                                       {"threads", kSpreadThreads},
                                                       {"merging_threads", kMergingThreads},
                                                       {"lanes", spread.lanes},
                                                       {"vector", spread.vector},
                                                       {"along_columns", problem.along_columns},
                                                       {"group", problem.group}});
  const std::string all = writer.alias(
      "Spread",
      instance("SpreadReduce", {settings, writer.size(problem.depth), writer.size(problem.columns),
                                writer.size(spread.packets), writer.size(spread.lane_groups),
                                problem.write_input(writer, Columns::free),
                                writer.epilogue(problem.step, Columns::free)}));
  std::vector<SourceWriter::Entry> entries{
      {.kernel = all + "::Measure", .parameters = {"int"}},
      {.kernel = all + "::Merge", .parameters = {"int"}, .name = "merge"}};
  if (problem.step.as<Normalization>())
    entries.push_back({.kernel = all + "::Apply", .parameters = {"int"}, .name = "apply"});
  return writer.finish(entries);
}

Launches prepare(const Module& module, const std::shared_ptr<const ReduceProblem>& problem,
                 const Spread& spread) {
  const auto over_input = [&](const char* entry) {
    return launch_of(module, spread.columns_of_blocks, kSpreadThreads, 0, spread.parts, entry);
  };
  const int64_t sets = problem->outer * spread.slots / problem->group;
  std::vector launches{over_input("run"), launch_of(module, sets, kMergingThreads, 0, 1, "merge")};
  if (problem->step.as<Normalization>()) launches.push_back(over_input("apply"));
  return [=](const Addresses& at) {
    std::vector<Launch> ready;
    for (const Launch& launch : launches)
      ready.push_back(launch.with(problem->arguments(at), static_cast<int>(spread.parts)));
    return ready;
  };
}

double estimate(const ReduceProblem& problem, const Spread& spread, const Target& target) {
  const double further_launches = problem.step.as<Normalization>() ? 3000 : 2000;
  const int64_t rounds = ceil_div(spread.items, spread.team() * spread.parts);
  return further_launches + reduce_cycles(spread.columns_of_blocks * spread.parts, kSpreadThreads,
                                          rounds, spread.vector, spread.team(),
                                          problem.along_columns ? 1 : spread.vector, target);
}

size_t workspace_bytes(const ReduceProblem& problem, const Spread& spread) {
  constexpr size_t kScalingBytes = 2 * sizeof(float);
  constexpr size_t kMostSummaryBytes = 3 * sizeof(float);
  return problem.outer * spread.slots * (kScalingBytes + spread.parts * kMostSummaryBytes);
}

}  // namespace

void propose(Candidates& candidates) {
  using Kind = Normalization::Kind;
  const std::optional<ReduceProblem> found = find_reduce_problem(candidates);
  if (!found) return;
  const auto* norm = found->step.as<Normalization>();
  if (norm && norm->kind != Kind::standardize && norm->kind != Kind::rms) return;
  const auto problem = std::make_shared<const ReduceProblem>(found->by_groups().value_or(*found));
  for (const int blocks_per_sm : {4, 2}) {
    const Spread spread(*problem, blocks_per_sm, candidates.target());
    // Where there are sets enough, it has only its further launches to show.
    if (spread.parts == 1 && problem->group == 1 && !candidates.is_general()) continue;
    candidates.add(
        {.name = fmt::format("spread by {}", blocks_per_sm),
         .estimate = estimate(*problem, spread, candidates.target()),
         .source = [=] { return source_of(*problem, spread); },
         .prepare = [=](const Module& module) { return prepare(module, problem, spread); },
         .covers = problem->covers(),
         .workspace_bytes = workspace_bytes(*problem, spread),
         // Many sets could outgrow the limit on the workspace.
         .fits_any_size = false});
  }
}

}  // namespace ingot::cuda::reduce_spread
