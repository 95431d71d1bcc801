// Tactics for compact.cuh, suppression.cuh, scatter.cuh and accumulate.cuh.
#include "backend/cuda/kernels/selection_arguments.cuh"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::selection {
namespace {

constexpr int kThreads = 256;
constexpr int kMostThreads = 1024;

ScatterArguments scatter_arguments(const Step& step) {
  const auto updates = static_cast<int>(step.inputs[1].size());
  return {step.output().shape[1], updates, static_cast<int>(ceil_div(updates, kSortedSegment))};
}

std::string scatter_problem(const Step& step, int threads) {
  const std::string settings = config(
      "ScatterConfig", {{"threads", threads}, {"kind", "ScatterKind", step.as<Scatter>()->kind}});
  return instance("ScatterProblem", {settings, device_type(step.output().type)});
}

Launches scatter_launches(const Step& step, const std::vector<Launch>& launches) {
  return [=](const Addresses& at) {
    const StepArguments arguments = arguments_of(step, at, step.output().size());
    std::vector<Launch> bound;
    for (const Launch& launch : launches)
      bound.push_back(launch.with(arguments, scatter_arguments(step)));
    return bound;
  };
}

Candidate scatter_by_search(const Step& step, const Target& target) {
  const auto source = [=] {
    SourceWriter writer("scatter.cuh", Form::fixed, {});
    const std::string kernel = instance("ScatterBySearch", {scatter_problem(step, kThreads)});
    return writer.finish({kernel, {"ScatterArguments"}});
  };
  const int64_t blocks = ceil_div(step.output().size(), kThreads);
  const auto prepare = [=](const Module& module) {
    return scatter_launches(step, {launch_of(module, blocks, kThreads)});
  };
  const auto waves = static_cast<double>(ceil_div(blocks, int64_t{4} * target.multiprocessors));
  const double cycles = 2000 + waves * 30 * scatter_arguments(step).updates;
  return {"scatter by search", cycles, source, prepare};
}

Candidate scatter_by_sorting(const Step& step) {
  const auto source = [=] {
    SourceWriter writer("scatter.cuh", Form::fixed, {});
    auto entry = [&](std::string_view kernel, int threads, std::string_view name) {
      return SourceWriter::Entry{
          instance(kernel, {scatter_problem(step, threads)}), {"ScatterArguments"}, 1, name};
    };
    return writer.finish(std::vector{entry("ScatterSort", kMostThreads, "run"),
                                     entry("ScatterMerge", kThreads, "merge"),
                                     entry("ScatterApply", kThreads, "apply")});
  };
  const ScatterArguments sizes = scatter_arguments(step);
  const auto prepare = [=](const Module& module) {
    constexpr int64_t kCopiedByBlock = 8 * kMostThreads;
    const int64_t copiers = ceil_div(step.output().size(), kCopiedByBlock);
    const int64_t mergers = ceil_div(sizes.updates, kThreads / 32);
    const int64_t appliers = ceil_div(step.inputs[2].size(), kThreads);
    return scatter_launches(step, {launch_of(module, sizes.segments + copiers, kMostThreads),
                                   launch_of(module, mergers, kThreads, 0, 1, "merge"),
                                   launch_of(module, appliers, kThreads, 0, 1, "apply")});
  };
  const size_t keys = size_t{kSortedSegment} * sizes.segments + sizes.updates;
  return {.name = "scatter by sorting",
          .estimate = 15000.0 + sizes.updates,
          .source = source,
          .prepare = prepare,
          .workspace_bytes = keys * sizeof(uint64_t)};
}

}  // namespace

void propose_compact(Candidates& candidates) {
  const Step step = candidates.step();
  const auto source = [=] {
    SourceWriter writer("compact.cuh", Form::fixed, {});
    const std::string settings = config("CompactConfig", {{"threads", kMostThreads}});
    return writer.finish({instance("Compact", {settings}), {"CompactArguments"}});
  };
  const int64_t size = step.inputs[0].size();
  const int64_t span = round_up(ceil_div(size, candidates.target().multiprocessors), kMostThreads);
  const auto prepare = [=](const Module& module) -> Launches {
    const Launch launch = launch_of(module, ceil_div(size, span), kMostThreads);
    return [=](const Addresses& at) {
      const CompactArguments extra{.count = at.of<long long>(step.outputs[1]), .size = size};
      return std::vector{launch.with(arguments_of(step, at, span), extra)};
    };
  };
  candidates.add({"compact", 1, source, prepare});
}

void propose_suppression(Candidates& candidates) {
  const Step step = candidates.step();
  const Form form = candidates.form();
  const Suppression suppression = *step.as<Suppression>();
  const int64_t lines = step.outputs[1].size();
  const int64_t boxes = step.inputs[1].shape.back();
  for (const int threads : {kMostThreads, kThreads}) {
    const auto source = [=] {
      SourceWriter writer("suppression.cuh", form, {&step});
      const std::string settings = config(
          "SuppressionConfig", {{"threads", threads}, {"has_centres", suppression.has_centres}});
      const std::string kernel =
          instance("Suppression", {settings, writer.matrix(step.inputs[0], Columns::free),
                                   writer.matrix(step.inputs[1], Columns::free)});
      return writer.finish({kernel, {"SuppressionArguments"}});
    };
    const auto prepare = [=](const Module& module) -> Launches {
      const Launch launch = launch_of(module, lines, threads);
      return [=](const Addresses& at) {
        const SuppressionArguments extra{.counts = at.of<long long>(step.outputs[1]),
                                         .boxes = static_cast<int>(boxes),
                                         .most_kept = static_cast<int>(step.output().shape.back()),
                                         .candidates = static_cast<int>(suppression.candidates)};
        return std::vector{launch.with(arguments_of(step, at, lines), extra)};
      };
    };
    // Its time depends on the data, which the tuner makes up. So the guess has no close rival.
    const bool fills_gpu = lines > candidates.target().multiprocessors;
    const bool wants_small_blocks = fills_gpu || boxes <= kThreads;
    const double estimate = wants_small_blocks == (threads == kThreads) ? 1 : 10;
    candidates.add({fmt::format("suppression by {}", threads), estimate, source, prepare});
  }
}

void propose_scatter(Candidates& candidates) {
  candidates.add(scatter_by_search(candidates.step(), candidates.target()));
  candidates.add(scatter_by_sorting(candidates.step()));
}

void propose_accumulation(Candidates& candidates) {
  const Step step = candidates.step();
  const Form form = candidates.form();
  const Accumulation accumulation = *step.as<Accumulation>();
  const int64_t length = step.output().shape.back();
  const int64_t all_lines = step.output().size() / length;
  for (const int lines : {1, 16, kThreads}) {
    const auto source = [=] {
      SourceWriter writer("accumulate.cuh", form, {&step});
      const std::string settings =
          config("AccumulateConfig", {{"threads", kThreads},
                                      {"lines", lines},
                                      {"multiplies", accumulation.multiplies},
                                      {"is_exclusive", accumulation.is_exclusive}});
      return writer.finish({instance("Accumulate", {settings, writer.size(length),
                                                    writer.matrix(step.inputs[0], Columns::free),
                                                    writer.matrix(step.output(), Columns::free)})});
    };
    const int64_t blocks = ceil_div(all_lines, lines);
    const auto prepare = [=](const Module& module) -> Launches {
      const Launch launch = launch_of(module, blocks, kThreads);
      return [=](const Addresses& at) {
        return std::vector{launch.with(arguments_of(step, at, all_lines))};
      };
    };
    const int64_t waves = ceil_div(blocks, int64_t{4} * candidates.target().multiprocessors);
    const int64_t span = ceil_div(length, kThreads / lines);
    const auto cycles = static_cast<double>(2000 + waves * (600 + 200 * span));
    candidates.add({fmt::format("accumulate {} lines", lines), cycles, source, prepare});
  }
}

}  // namespace ingot::cuda::selection
