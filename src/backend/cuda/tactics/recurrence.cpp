// Tactics for recurrence_resident.cuh and recurrence_rounds.cuh. Only the number of units is
// compiled in, so their fixed form is the general one too.
#include "backend/cuda/kernels/recurrence_arguments.cuh"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::recurrence {
namespace {

/// A Recurrence step, with its sizes by name.
struct Problem {
  explicit Problem(const Step& step)
      : step(step),
        recurrence(*step.as<Recurrence>()),
        positions(step.output().shape[0]),
        samples(step.output().shape[1]),
        padded_units(round_up(recurrence.units(), kUnitAlignment)) {}

  /// How many groups of at most so many samples there are, in all directions.
  int64_t groups_of(int64_t most_samples) const {
    return recurrence.directions() * ceil_div(samples, most_samples);
  }

  const Step& step;
  const Recurrence& recurrence;
  int64_t positions;
  int64_t samples;
  int64_t padded_units;
};

std::string problem_type(SourceWriter& writer, const Problem& problem) {
  const Step& step = problem.step;
  // The sequence's type tells how exact the functions must be.
  auto formula = [&](const Expression& expression) {
    return writer.formula({.epilogue = expression,
                           .operands = std::vector<View>(Recurrence::kOperands),
                           .outputs = {step.output()}});
  };
  const Recurrence& recurrence = problem.recurrence;
  const std::string settings =
      config("RecurrenceConfig", {{"units", recurrence.units()},
                                  {"gates", recurrence.gates},
                                  {"early_gates", recurrence.early_gates}});
  const std::vector<std::string> arguments{settings,
                                           formula(recurrence.next_cell),
                                           formula(recurrence.next_state),
                                           device_type(step.inputs[Recurrence::kGivenGates].type),
                                           device_type(step.inputs[Recurrence::kLengths].type),
                                           device_type(step.output().type)};
  return writer.alias("Problem", instance("RecurrenceProblem", arguments));
}

Tensor padded_weights(const Problem& problem) {
  const int64_t units = problem.recurrence.units();
  const int64_t matrices = problem.recurrence.directions() * problem.recurrence.gates;
  const int64_t pitch = problem.padded_units;
  const Tensor padded(DataType::float32, {matrices, pitch, pitch});
  const float* line = problem.recurrence.weights.data<float>();
  for (int64_t matrix = 0; matrix < matrices; ++matrix)
    for (int64_t unit = 0; unit < units; ++unit, line += units)
      std::copy_n(line, units, padded.data<float>() + (matrix * pitch + unit) * pitch);
  return padded;
}

/// A layer's weights on the GPU.
class PackedLayer {
 public:
  PackedLayer(KernelResources& resources, const Problem& problem, DataType weight_type)
      : step_(std::make_shared<const Step>(problem.step)) {
    auto upload = [&](const Tensor& values) {
      return resources.gpu->upload(values.data(), values.bytes());
    };
    const Recurrence& recurrence = problem.recurrence;
    const std::string layout =
        fmt::format("recurrence of {} in {}", recurrence.units(), to_string(weight_type));
    weights_ = resources.weights.get(recurrence.weights, layout, [&] {
      return upload(padded_weights(problem).cast(weight_type));
    });
    unit_weights_ = resources.weights.get(recurrence.unit_weights, "unit weights",
                                          [&] { return upload(recurrence.unit_weights); });
  }

  Launch with_arguments(const Launch& launch, const Addresses& at, int64_t round = 0) const {
    auto strides_of = [](const View& view) {
      return SequenceStrides{view.strides[0], view.strides[1], view.strides[2]};
    };
    const Problem problem(*step_);
    const Recurrence& recurrence = problem.recurrence;
    const bool is_checked = recurrence.check && at.bad_indices;
    int64_t* const bad_length = is_checked ? at.bad_indices + *recurrence.check : nullptr;
    const RecurrenceArguments layer{
        .weights = weights_.get(),
        .unit_weights = static_cast<const float*>(unit_weights_.get()),
        .last_state = at.of<float>(step_->outputs[Recurrence::kLastState]),
        .last_cell = at.of<float>(step_->outputs[Recurrence::kLastCell]),
        .spare_state = at.of<float>(step_->outputs[Recurrence::kSpareState]),
        .bad_length = reinterpret_cast<long long*>(bad_length),
        .given = strides_of(step_->inputs[Recurrence::kGivenGates]),
        .output = strides_of(step_->output()),
        .positions = static_cast<int>(problem.positions),
        .samples = static_cast<int>(problem.samples),
        .directions = static_cast<int>(recurrence.directions()),
        .is_reverse = recurrence.is_reverse,
        .round = static_cast<int>(round)};
    return launch.with(arguments_of(*step_, at, 0), layer);
  }

 private:
  std::shared_ptr<const Step> step_;
  Memory weights_;
  Memory unit_weights_;
};

/// The members mean what those of ResidentConfig do.
struct Residence {
  int blocks;
  int lanes;
  int samples;
  DataType weight_type = DataType::float32;

  int64_t threads(const Problem& problem) const { return problem.padded_units / blocks * lanes; }
  int64_t weights_per_thread(const Problem& problem) const {
    return problem.recurrence.gates * problem.padded_units / lanes;
  }

  bool fits(const Problem& problem) const {
    constexpr int64_t kMostThreads = 1024;
    if (threads(problem) > kMostThreads) return false;
    // Registers come in eights, and warps in fours, one for each quarter of a multiprocessor.
    const int64_t limit = std::min<int64_t>(65536 / round_up(threads(problem), 128) / 8 * 8, 255);
    const auto for_weights = weights_per_thread(problem) * size_of(weight_type) / 4;
    const int64_t for_the_rest = 52 + 8 * samples;
    return for_weights + for_the_rest <= limit;
  }

  /// In cycles, with roughly an H100's latencies.
  double estimate(const Problem& problem, const Target& target) const {
    const int64_t conversions = weight_type == DataType::float16 ? 1 : 0;
    const int64_t warps_per_quarter = ceil_div(threads(problem), 128);
    const int64_t instructions = weights_per_thread(problem) * (samples + conversions) + 120;
    const int64_t exchanges = problem.recurrence.has_late_gates() ? 2 : 1;
    const int64_t latency = 300 + exchanges * (blocks > 1 ? 350 : 50);
    const int64_t waves = ceil_div(problem.groups_of(samples) * blocks, target.multiprocessors);
    const int64_t round = warps_per_quarter * instructions + latency;
    return static_cast<double>(3000 + waves * problem.positions * round);
  }
};

Candidate resident_candidate(Candidates& candidates, const Residence& residence) {
  const Problem problem(candidates.step());
  const auto source = [=] {
    SourceWriter writer("recurrence_resident.cuh", Form::fixed, {});
    const std::string settings = config(
        "ResidentConfig",
        {{"blocks", residence.blocks}, {"lanes", residence.lanes}, {"samples", residence.samples}});
    const std::string kernel =
        instance("ResidentRecurrence",
                 {settings, problem_type(writer, problem), device_type(residence.weight_type)});
    return writer.finish({kernel, {"RecurrenceArguments"}, residence.blocks});
  };
  const auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
    const int64_t blocks = problem.groups_of(residence.samples) * residence.blocks;
    const Launch launch = launch_of(module, blocks, static_cast<int>(residence.threads(problem)));
    const PackedLayer layer(resources, problem, residence.weight_type);
    return [=](const Addresses& at) { return std::vector{layer.with_arguments(launch, at)}; };
  };
  const std::string place =
      residence.blocks > 1 ? fmt::format("split {}", residence.blocks) : "in a block";
  const std::string name =
      fmt::format("resident {}, {} lanes, {} samples", place, residence.lanes, residence.samples);
  return {name, residence.estimate(problem, candidates.target()), source, prepare};
}

void propose_resident(Candidates& candidates) {
  const Problem problem(candidates.step());
  for (const auto& [blocks, lanes] : {std::pair{1, 4}, {2, 8}, {4, 8}, {8, 8}}) {
    if (!candidates.target().may_fit_cluster(blocks)) continue;
    for (const int samples : {1, 4}) {
      Residence residence{blocks, lanes, samples};
      if (!residence.fits(problem)) residence.weight_type = problem.recurrence.arithmetic.factor;
      if (residence.fits(problem)) candidates.add(resident_candidate(candidates, residence));
    }
  }
}

constexpr int kRoundWarps = 4;

Source rounds_source(const Problem& problem, int samples) {
  SourceWriter writer("recurrence_rounds.cuh", Form::fixed, {});
  const std::string problem_name = problem_type(writer, problem);
  const std::string weight = device_type(problem.recurrence.arithmetic.factor);
  auto entry = [&](std::string_view name, bool makes_cells, bool makes_states) {
    const std::string settings = config("RoundsConfig", {{"warps", kRoundWarps},
                                                         {"samples", samples},
                                                         {"makes_cells", makes_cells},
                                                         {"makes_states", makes_states}});
    return SourceWriter::Entry{
        .kernel = instance("RecurrenceRound", {settings, problem_name, weight}),
        .parameters = {"RecurrenceArguments"},
        .name = name};
  };
  if (!problem.recurrence.has_late_gates()) return writer.finish(entry("run", true, true));
  return writer.finish({entry("run", true, false), entry("make_states", false, true)});
}

Candidate rounds_candidate(Candidates& candidates, int samples) {
  const Problem problem(candidates.step());
  const Recurrence& recurrence = problem.recurrence;
  const int64_t blocks = problem.groups_of(samples) * ceil_div(recurrence.units(), kRoundWarps);
  const auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
    std::vector<Launch> phases{launch_of(module, blocks, kRoundWarps * 32)};
    if (problem.recurrence.has_late_gates())
      phases.push_back(launch_of(module, blocks, kRoundWarps * 32, 0, 1, "make_states"));
    const PackedLayer layer(resources, problem, problem.recurrence.arithmetic.factor);
    return [=, rounds = problem.positions](const Addresses& at) {
      std::vector<Launch> launches;
      for (int64_t round = 0; round < rounds; ++round)
        for (const Launch& phase : phases)
          launches.push_back(layer.with_arguments(phase, at, round));
      return launches;
    };
  };

  constexpr int64_t kLaunchCycles = 4000;
  const int64_t launches = problem.positions * (recurrence.has_late_gates() ? 2 : 1);
  const int64_t instructions = 150 + recurrence.gates * problem.padded_units / 32 * (samples + 3);
  const int64_t waves = ceil_div(blocks, candidates.target().multiprocessors);
  const auto estimate = static_cast<double>(launches * (kLaunchCycles + waves * instructions));
  return {fmt::format("by rounds, {} samples", samples), estimate,
          [=] { return rounds_source(problem, samples); }, prepare};
}

}  // namespace

void propose(Candidates& candidates) {
  propose_resident(candidates);
  for (const int samples : {1, 8}) candidates.add(rounds_candidate(candidates, samples));
}

}  // namespace ingot::cuda::recurrence
