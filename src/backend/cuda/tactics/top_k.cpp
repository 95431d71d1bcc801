// Tactics for top_k.cuh and best_resampled.cuh. Estimates are rough cycles.
#include <cmath>

#include "backend/cuda/kernels/selection_arguments.cuh"
#include "backend/cuda/tactics/resampling.h"
#include "core/shape.h"

namespace ingot::cuda::top_k {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / 32;
constexpr int kSortingThreads = 1024;
constexpr double kLaunchCycles = 2000;

struct Problem {
  /// One launch of a tactic.
  struct Phase {
    std::string_view kernel;
    int threads;
    int64_t blocks;
    /// Those between the Config and the line.
    std::vector<std::string> arguments;
    const char* entry = "run";
  };

  /// A RankedLine.
  std::string write_line(SourceWriter& writer) const {
    const bool largest = step.as<TopK>()->largest;
    return writer.alias(
        "Line", instance("RankedLine",
                         {largest ? "true" : "false", writer.matrix(step.inputs[0], Columns::free),
                          writer.matrix(step.outputs[0], Columns::free),
                          writer.matrix(step.outputs[1], Columns::free)}));
  }

  Source source(const std::vector<Phase>& phases) const {
    SourceWriter writer("top_k.cuh", form, {&step});
    const std::string line = write_line(writer);
    std::vector<SourceWriter::Entry> entries;
    for (const Phase& phase : phases) {
      std::vector<std::string> arguments = phase.arguments;
      arguments.insert(arguments.begin(), config("TopKConfig", {{"threads", phase.threads}}));
      arguments.push_back(line);
      entries.push_back({instance(phase.kernel, arguments), {"TopKArguments"}, 1, phase.entry});
    }
    return writer.finish(entries);
  }

  TopKArguments extra_arguments(const Addresses& at) const {
    return {at.of<long long>(step.outputs[1]), length, k, segments, run_length};
  }

  std::vector<Launch> bind(const std::vector<Launch>& launches, const Addresses& at) const {
    std::vector<Launch> bound;
    for (const Launch& launch : launches)
      bound.push_back(launch.with(arguments_of(step, at, lines), extra_arguments(at)));
    return bound;
  }

  Step step;
  Form form;
  int length = static_cast<int>(step.inputs[0].shape.back());
  int k = static_cast<int>(step.output().shape.back());
  int64_t lines = step.inputs[0].size() / length;
  int segments = static_cast<int>(ceil_div(length, kSortedSegment));
  int run_length = std::min(k, kSortedSegment);
};

using SharedProblem = std::shared_ptr<const Problem>;

Candidate candidate_of(std::string name, double cycles, const SharedProblem& problem,
                       const std::vector<Problem::Phase>& phases) {
  const auto prepare = [=](const Module& module) -> Launches {
    std::vector<Launch> launches;
    for (const Problem::Phase& phase : phases)
      launches.push_back(launch_of(module, phase.blocks, phase.threads, 0, 1, phase.entry));
    return [=](const Addresses& at) { return problem->bind(launches, at); };
  };
  const double estimate = cycles + kLaunchCycles * static_cast<double>(phases.size());
  return {std::move(name), estimate, [=] { return problem->source(phases); }, prepare};
}

/// How many times the GPU is filled by so many threads.
double waves(int64_t threads, const Target& target) {
  return static_cast<double>(ceil_div(threads, int64_t{1024} * target.multiprocessors));
}

void propose_best_of_line(Candidates& candidates, const SharedProblem& problem) {
  const bool is_interleaved = std::abs(problem->step.inputs[0].strides.back()) > 1;
  for (const int lanes : {1, 4, 32}) {
    const int distance = is_interleaved ? 32 / lanes : 1;
    const int64_t threads = round_up(problem->lines, distance) * lanes;
    const bool is_coalesced = is_interleaved ? lanes < 32 : lanes > 1;
    const auto loads = static_cast<double>(ceil_div(problem->length, lanes));
    const double cycles = waves(threads, candidates.target()) * loads * (is_coalesced ? 80 : 200);
    const Problem::Phase phase{"BestOfLine",
                               kThreads,
                               ceil_div(threads, kThreads),
                               {std::to_string(lanes), std::to_string(distance)}};
    candidates.add(
        candidate_of(fmt::format("best of line by {}", lanes), cycles, problem, {phase}));
  }
}

void propose_counting(Candidates& candidates, const SharedProblem& problem) {
  const int64_t elements = problem->lines * problem->length;
  const auto rounds = static_cast<double>(ceil_div(problem->length, 256));
  const double cycles = waves(elements * 32, candidates.target()) * rounds * 800;
  const Problem::Phase phase{"TopKByCounting", kThreads, ceil_div(elements, kWarps)};
  candidates.add(candidate_of("top k by counting", cycles, problem, {phase}));
}

double sorting_cycles(int length, int k, int threads) {
  return 3000 + (2 * k <= threads ? 250.0 : 400.0) * length / threads +
         2000.0 * std::max(k, threads) / threads;
}

void propose_sorting(Candidates& candidates, const SharedProblem& problem) {
  const Target& target = candidates.target();
  for (const int threads : {kThreads, kSortingThreads}) {
    if (problem->k > kSortedSegment) break;
    const double cycles = waves(problem->lines * threads, target) *
                          sorting_cycles(problem->length, problem->k, threads);
    const Problem::Phase phase{"TopKInOneBlock", threads, problem->lines};
    candidates.add(candidate_of(fmt::format("top k by {}", threads), cycles, problem, {phase}));
  }
  if (problem->segments == 1) return;

  const int64_t blocks = problem->lines * problem->segments;
  const int64_t keys = blocks * problem->run_length;
  const double sorting = waves(blocks * kSortingThreads, target) *
                         sorting_cycles(kSortedSegment, problem->run_length, kSortingThreads);
  const double merging = waves(keys * 32, target) * std::ceil(problem->segments / 32.0) * 1500;
  Candidate candidate =
      candidate_of("top k in segments", sorting + merging, problem,
                   {{"TopKOfSegments", kSortingThreads, blocks},
                    {"TopKMerge", kThreads, ceil_div(keys, kWarps), {}, "merge"}});
  candidate.workspace_bytes = keys * sizeof(uint64_t);
  candidate.fits_any_size = false;
  candidates.add(std::move(candidate));
}

/// The Resample with the axis that `reader` picks the best along last, if it leaves that alone.
std::optional<Step> resampling_of_lines(const Step& step, const Step& reader) {
  constexpr int64_t kLongestLine = 512;
  if (!reader.as<TopK>() || reader.output().shape.back() != 1 || !step.epilogue.is_identity())
    return std::nullopt;
  const Step ordered = with_axis_order(step, step.output().axis_order());
  const View& scores = ordered.output();
  const bool suits = computed_as(scores.type) == DataType::float32 && size_of(scores.type) > 1 &&
                     computed_as(ordered.inputs[0].type) == DataType::float32 &&
                     ordered.as<Resample>()->axes.back().count == 0 &&
                     scores.shape.back() <= kLongestLine && hands_over(ordered, reader);
  return suits ? std::optional(ordered) : std::nullopt;
}

}  // namespace

void propose_after_resampling(Candidates& candidates) {
  const Step* reader = candidates.sole_reader();
  const std::optional<Step> found =
      reader ? resampling_of_lines(candidates.step(), *reader) : std::nullopt;
  if (!found) return;
  const auto resampling = std::make_shared<const Step>(*found);
  const auto problem = std::make_shared<const Problem>(Problem{*reader, candidates.form()});
  const auto source = [=] {
    SourceWriter writer("best_resampled.cuh", problem->form, {resampling.get(), &problem->step});
    const std::string settings =
        config("BestResampledConfig", {{"threads", kThreads},
                                       {"classes", problem->length},
                                       {"vector", packet_width(*resampling, problem->length)}});
    const std::string kernel =
        instance("BestResampled",
                 {settings, resample_source(writer, *resampling, *resampling->as<Resample>()),
                  problem->write_line(writer)});
    return writer.finish({kernel, {"TopKArguments", "MapArguments"}});
  };
  const auto prepare = [=, gpu = candidates.resources().gpu](const Module& module) -> Launches {
    const Memory taps = upload_taps(*gpu, *resampling->as<Resample>());
    const Launch launch = launch_of(module, ceil_div(problem->lines, kThreads), kThreads);
    Step both = problem->step;
    both.inputs = resampling->inputs;
    return [=](const Addresses& at) {
      return std::vector{launch.with(arguments_of(both, at, problem->lines),
                                     problem->extra_arguments(at), MapArguments{taps.get()})};
    };
  };
  candidates.add({.name = "best of resampled",
                  .estimate = 1,
                  .source = source,
                  .prepare = prepare,
                  .covers = 2,
                  .fits_any_size = false});
}

void propose(Candidates& candidates) {
  const auto problem =
      std::make_shared<const Problem>(Problem{candidates.step(), candidates.form()});
  if (problem->k == 1) propose_best_of_line(candidates, problem);
  if (problem->k > 1) propose_counting(candidates, problem);
  // A key has room for 32 bits of a value.
  if (size_of(problem->step.inputs[0].type) <= 4) propose_sorting(candidates, problem);
}

}  // namespace ingot::cuda::top_k
