// Tactics for window.cuh and depthwise_strip.cuh: pooling and depthwise convolution.
#include <utility>

#include "backend/cuda/tactics/packing.h"
#include "core/digest.h"
#include "core/shape.h"

namespace ingot::cuda::window {
namespace {

constexpr int kThreads = 128;

struct Problem {
  Problem(const Step& plain, Form form, bool backwards)
      : form(form),
        backwards(backwards),
        shape(plain.output().shape),
        step(with_output_order(plain, kChannelsLast)) {}

  /// Null for pooling.
  const Convolution* convolution() const { return step.as<Convolution>(); }
  const Window2d& window() const {
    return convolution() ? convolution()->window : step.as<Pooling>()->window;
  }

  Form form;
  bool backwards;
  Shape shape;
  Step step;
};

struct Patch {
  int rows;
  int columns;
  int vector;

  /// How many there are along the height (0) or the width (1). Dilated ones interleave.
  int64_t count(const Problem& problem, size_t axis) const {
    const int64_t pixels = axis == 0 ? rows : columns;
    const int64_t gap = pixels > 1 ? problem.window().dilation[axis] : 1;
    return ceil_div(problem.shape[2 + axis], pixels * gap) * gap;
  }
  int64_t threads(const Problem& problem) const {
    return problem.shape[0] * count(problem, 0) * count(problem, 1) *
           ceil_div(problem.shape[1], vector);
  }
};

std::string kind_of(const Step& step) {
  constexpr std::array kPoolings{"max", "average", "padded_average"};
  const auto* pooling = step.as<Pooling>();
  return std::string("WindowKind::") +
         (pooling ? kPoolings[static_cast<size_t>(pooling->kind)] : "depthwise");
}

int padding_of(const Step& step) {
  if (const auto* convolution = step.as<Convolution>()) return convolution->padding;
  const bool is_signed_maximum =
      step.as<Pooling>()->kind == Pooling::Kind::max && step.inputs[0].type == DataType::int8;
  return is_signed_maximum ? INT8_MIN : 0;
}

/// There is no sum over channels for tensor cores to speed up, so integer weights are scaled
/// beforehand.
const Arithmetic& weight_arithmetic(const Convolution* convolution) {
  return convolution && convolution->arithmetic == kFloat16 ? kFloat16 : kFloat32;
}

PackedWeights pack_depthwise(KernelResources& resources, Convolution convolution,
                             const Arithmetic& arithmetic) {
  const int64_t channels = convolution.groups;
  const int64_t columns = convolution.window.size[1];
  const Tensor scales = std::exchange(convolution.scales, {});
  convolution.arithmetic = arithmetic;
  const std::string layout =
      "depthwise " +
      (scales ? Digest().add({scales.data<const char>(), scales.bytes()}).hex() : "");
  auto fill = [&](int64_t tap, float* line) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float scale = scales ? scales.data<float>()[channel] : 1;
      line[channel] = convolution.filter.at(channel, 0, tap / columns, tap % columns) * scale;
    }
  };
  return pack_weights(resources, convolution, layout, convolution.window.taps(),
                      round_up(channels, 8), fill);
}

Source source_of(const Problem& problem, const Patch& patch) {
  const Step& step = problem.step;
  const Shape& shape = problem.shape;
  SourceWriter writer("window.cuh", problem.form, {&step});
  const std::string settings = config("WindowConfig", {{"kind", kind_of(step)},
                                                       {"threads", kThreads},
                                                       {"channels", shape[1]},
                                                       {"vector", patch.vector},
                                                       {"patch_rows", patch.rows},
                                                       {"patch_columns", patch.columns},
                                                       {"padding", padding_of(step)}});
  return writer.finish(
      {instance("SlidingWindow",
                {settings, writer.window(problem.window(), step.inputs[0], shape),
                 writer.grid(patch.count(problem, 0), patch.count(problem, 1)),
                 writer.matrix(step.inputs[0].transposed(kChannelsLast), Columns::fixed),
                 device_type(weight_arithmetic(problem.convolution()).factor),
                 writer.epilogue(step, Columns::fixed)}),
       {"Weights"}});
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Problem>& problem, const Patch& patch) {
  const Convolution* convolution = problem->convolution();
  const PackedWeights weights =
      convolution ? pack_depthwise(resources, *convolution, weight_arithmetic(convolution))
                  : PackedWeights{};
  const Launch launch = launch_of(module, ceil_div(patch.threads(*problem), kThreads), kThreads);
  return [=](const Addresses& at) {
    return std::vector{
        launch.with(arguments_of(problem->step, at, problem->shape[0], problem->backwards),
                    weights.arguments())};
  };
}

/// A patch pays where neighbouring windows overlap.
bool suits(const Problem& problem, int pixels, size_t axis) {
  const Window2d& window = problem.window();
  const bool overlaps = window.stride[axis] < window.size[axis] &&
                        (window.dilation[axis] == 1 || window.stride[axis] == 1);
  const bool fits = problem.form == Form::general ||
                    (pixels - 1) * window.dilation[axis] < problem.shape[2 + axis];
  const bool is_unrolled = (axis == 0 ? window.taps() : window.size[1]) <= 49;
  return pixels == 1 || (overlaps && fits && is_unrolled);
}

double estimate(const Problem& problem, const Patch& patch, const Target& target) {
  const Window2d& window = problem.window();
  const int64_t loads = ((patch.rows - 1) * window.stride[0] + window.size[0]) *
                        ((patch.columns - 1) * window.stride[1] + window.size[1]);
  const int64_t sums = int64_t{patch.rows} * patch.columns * patch.vector;
  const int64_t instructions = 60 + loads * (6 + patch.vector) + sums * (window.taps() + 3);
  const int64_t warps_per_scheduler =
      ceil_div(patch.threads(problem), 128L * target.multiprocessors);
  // A large window's loads are not all under way at once.
  const int64_t cycles = window.taps() > 25 ? 2 * instructions : instructions;
  return 1500 + static_cast<double>(cycles * (2 + warps_per_scheduler));
}

constexpr int kStripThreads = 64;

/// Whether the window is large enough for strips to pay, and its weights fit in registers.
bool suits_strips(const Problem& problem) {
  const Window2d& window = problem.window();
  const Window2d::Pair ones{1, 1};
  const bool is_real = computed_as(problem.step.inputs[0].type) == DataType::float32;
  return problem.convolution() && is_real && window.stride == ones && window.dilation == ones &&
         window.size[0] >= 5 && window.taps() >= 25 && window.taps() <= 121 &&
         window.pad_before[0] < window.size[0];
}

/// A Patch here is a strip.
Source strip_source(const Problem& problem, const Patch& strip) {
  const Step& step = problem.step;
  const Shape& shape = problem.shape;
  SourceWriter writer("depthwise_strip.cuh", problem.form, {&step});
  const std::string settings = config("StripConfig", {{"threads", kStripThreads},
                                                      {"channels", shape[1]},
                                                      {"vector", strip.vector},
                                                      {"strip_columns", strip.columns}});
  return writer.finish(
      {instance(
           "DepthwiseStrip",
           {settings, writer.window(problem.window(), step.inputs[0], shape),
            writer.grid(strip.count(problem, 0), strip.count(problem, 1)), writer.size(strip.rows),
            writer.matrix(step.inputs[0].transposed(kChannelsLast), Columns::fixed),
            writer.epilogue(step, Columns::fixed)}),
       {"Weights"}});
}

double strip_estimate(const Problem& problem, const Patch& strip, const Target& target) {
  const Window2d& window = problem.window();
  const int64_t rows = std::min(strip.rows + window.size[0] - 1, problem.step.inputs[0].shape[2]);
  const int64_t loads = strip.columns + window.size[1] - 1;
  const int64_t sums = int64_t{strip.columns} * strip.vector;
  const int64_t row_instructions = 20 + loads * (2 + strip.vector) + sums * (window.taps() + 3);
  const int64_t warps_per_scheduler =
      ceil_div(strip.threads(problem), 128L * target.multiprocessors);
  return 2000 + static_cast<double>(rows * row_instructions) * (0.5 + warps_per_scheduler);
}

void propose_strips(Candidates& candidates, const std::shared_ptr<const Problem>& problem) {
  KernelResources& resources = candidates.resources();
  const int vector = problem->window().taps() <= 49 ? 2 : 1;
  for (const int columns : {2, 4})
    for (const int parts : {1, 2, 3, 4, 8}) {
      const Patch strip{static_cast<int>(ceil_div(problem->shape[2], parts)), columns, vector};
      const auto prepare = [=, &resources](const Module& module) -> Launches {
        const PackedWeights weights = pack_depthwise(resources, *problem->convolution(), kFloat32);
        const int64_t blocks = ceil_div(strip.threads(*problem), kStripThreads);
        const Launch launch = launch_of(module, blocks, kStripThreads);
        return [=](const Addresses& at) {
          const int64_t images = problem->shape[0];
          return std::vector{launch.with(
              arguments_of(problem->step, at, images, problem->backwards), weights.arguments())};
        };
      };
      candidates.add({.name = fmt::format("strips of {} in {}", columns, parts),
                      .estimate = strip_estimate(*problem, strip, candidates.target()),
                      .source = [=] { return strip_source(*problem, strip); },
                      .prepare = prepare,
                      .family = "strips"});
    }
}

}  // namespace

void propose(Candidates& candidates) {
  const Step& step = candidates.step();
  const bool backwards = step.as<Convolution>() && candidates.walks_backwards(step);
  const auto problem = std::make_shared<const Problem>(step, candidates.form(), backwards);
  if (suits_strips(*problem)) propose_strips(candidates, problem);
  const int wide = packet_width(step, problem->shape[1]);
  const int narrow = wide / 2;
  KernelResources& resources = candidates.resources();
  for (const Patch patch : {Patch{1, 1, wide},
                            {1, 2, wide},
                            {2, 2, wide},
                            {1, 4, wide},
                            {1, 1, narrow},
                            {2, 2, narrow},
                            {1, 4, narrow},
                            {2, 4, narrow},
                            {1, 8, narrow}}) {
    if (patch.vector == 0 || !suits(*problem, patch.rows, 0) || !suits(*problem, patch.columns, 1))
      continue;
    if (patch.columns > 4 && problem->window().size[1] < 9) continue;
    candidates.add({.name = fmt::format("window {}x{}x{}", patch.rows, patch.columns, patch.vector),
                    .estimate = estimate(*problem, patch, candidates.target()),
                    .source = [=] { return source_of(*problem, patch); },
                    .prepare =
                        [=, &resources](const Module& module) {
                          return prepare(resources, module, problem, patch);
                        }});
  }
}

}  // namespace ingot::cuda::window
