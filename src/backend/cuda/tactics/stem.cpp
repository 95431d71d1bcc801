// Tactics for conv_stem.cuh: a network's first convolution, alone or with the max pooling after it.
#include <algorithm>
#include <optional>

#include "backend/cuda/tactics/packing.h"
#include "core/shape.h"

namespace ingot::cuda::stem {
namespace {

struct Problem {
  Problem(const Step& first, const Step* second, bool wgmma, Form form)
      : form(form),
        uses_wgmma(wgmma),
        step(with_output_order(first, kChannelsLast)),
        result(first.output()),
        shape((second ? *second : first).output().shape) {
    if (second) pool = with_output_order(*second, kChannelsLast);
  }

  const Window2d& window() const { return step.as<Convolution>()->window; }
  Window2d pool_window() const { return pool ? pool->as<Pooling>()->window : Window2d{}; }
  int64_t row_steps() const { return ceil_div(window().size[1], 4); }
  int64_t steps() const {
    return uses_wgmma ? window().size[0] * row_steps() : ceil_div(window().taps(), 4);
  }
  int64_t block_outputs() const { return round_up(shape[1], 32) % 64 == 0 ? 64 : 32; }

  Form form;
  bool uses_wgmma;
  Step step;
  std::optional<Step> pool;
  /// The convolution's output.
  View result;
  /// Of the last step's output.
  Shape shape;
};

struct Tiling {
  int rows;
  int columns;
  int warps;
  int bands_at_once;
};

/// The sizes that conv_stem.cuh derives.
struct Footprint {
  Footprint(const Problem& problem, const Tiling& tiling) {
    const int64_t rows = window_span(problem.pool_window(), 0, tiling.rows);
    const int64_t columns = window_span(problem.pool_window(), 1, tiling.columns);
    const int64_t pitch = problem.uses_wgmma ? columns + 2 * problem.row_steps() - 1 : columns;
    pixels = rows * pitch;
    patch_pixels = window_span(problem.window(), 0, rows) *
                   (problem.uses_wgmma ? 2 * pitch : window_span(problem.window(), 1, columns));
    shared_bytes =
        round_up(patch_pixels * 8, 128) +
        round_up(problem.block_outputs() * problem.steps() * 32 +
                     (problem.pool ? rows * columns : 1) * (problem.block_outputs() + 8) * 2,
                 128);
    tiles = problem.shape[0] * ceil_div(problem.shape[2], tiling.rows) *
            ceil_div(problem.shape[3], tiling.columns);
  }

  int64_t pixels;
  int64_t patch_pixels;
  int64_t shared_bytes;
  int64_t tiles;
};

Source source_of(const Problem& problem, const Tiling& tiling) {
  const View& input = problem.step.inputs[0];
  const Shape& shape = problem.shape;
  const Step& last = problem.pool ? *problem.pool : problem.step;
  SourceWriter writer("conv_stem.cuh", problem.form, {&problem.step, &last});
  const std::string settings = config("StemConfig", {{"warps", tiling.warps},
                                                     {"bands_at_once", tiling.bands_at_once},
                                                     {"channels", input.shape[1]},
                                                     {"outputs", shape[1]},
                                                     {"block_outputs", problem.block_outputs()},
                                                     {"tile_rows", tiling.rows},
                                                     {"tile_columns", tiling.columns},
                                                     {"pools", problem.pool.has_value()}});
  const auto width = static_cast<int>(problem.block_outputs());
  const std::string wgmma =
      problem.uses_wgmma ? writer.wgmma(*tensor_core(problem.step), width) : "void";
  const std::string tiles =
      writer.grid(ceil_div(shape[2], tiling.rows), ceil_div(shape[3], tiling.columns));
  const std::string convolution =
      instance("StemStep", {writer.window(problem.window(), input, problem.result.shape),
                            writer.epilogue(problem.step, Columns::fixed)});
  const std::string pooling =
      instance("StemStep", {writer.window(problem.pool_window(), problem.result, shape),
                            writer.epilogue(last, Columns::fixed)});
  const std::string kernel =
      instance("ConvStem", {settings, device_type(tensor_core(problem.step)->left), wgmma,
                            device_type(input.type), writer.size(input.strides[1]), tiles,
                            convolution, pooling});
  return writer.finish({kernel, {"Weights", SourceWriter::kStepArguments}});
}

/// A line is one lane's packet of `SharedMemory::weights`: one tap's four channels, for two
/// outputs.
PackedWeights pack(KernelResources& resources, const Problem& problem) {
  const GroupedProduct product(problem.step);
  const int64_t steps = problem.steps();
  return pack_weights(
      resources, *problem.step.as<Convolution>(), "stem",
      ceil_div(product.columns, 32) * steps * 64, 8, [&](int64_t line, float* values) {
        const int64_t lane = line % 32;
        const int64_t tap = line / 64 % steps * 4 + lane % 4;
        const int64_t place = line / (64 * steps) * 32 + line / 32 % 2 * 16 + lane / 4;
        for (int64_t second = 0; second < 2 && tap < problem.window().taps(); ++second)
          product.read(0, column_at(static_cast<int>(place + second * 8)), tap, 0, 4,
                       values + second * 4);
      });
}

/// A line is two neighbouring taps of one output.
PackedWeights pack_for_wgmma(KernelResources& resources, const Problem& problem) {
  const GroupedProduct product(problem.step);
  const int64_t block = problem.block_outputs();
  const int64_t steps = problem.steps();
  const int64_t width = problem.window().size[1];
  auto fill = [&](int64_t line, float* values) {
    const int64_t step = line / (2 * block) % steps;
    const int64_t place =
        line / (2 * block * steps) * block + line % (2 * block) / 16 * 8 + line % 8;
    const int64_t y = step / problem.row_steps();
    const int64_t x = step % problem.row_steps() * 4 + line / 8 % 2 * 2;
    for (int64_t second = 0; second < 2 && x + second < width; ++second)
      product.read(0, column_at(static_cast<int>(place)), y * width + x + second, 0, 4,
                   values + second * 4);
  };
  return pack_weights(resources, *problem.step.as<Convolution>(), "stem for wgmma",
                      round_up(product.columns, block) * steps * 2, 8, fill);
}

void propose_tilings(Candidates& candidates, const std::shared_ptr<const Problem>& problem,
                     std::initializer_list<Tiling> tilings) {
  const int64_t layers = ceil_div(problem->shape[1], problem->block_outputs());
  const int64_t multiprocessors = candidates.target().multiprocessors;
  for (const Tiling& tiling : tilings) {
    const Footprint footprint(*problem, tiling);
    const int threads = tiling.warps * 32;
    constexpr int64_t kMostPatchPixelsPerThread = 20;
    constexpr int64_t kMostSteps = 40;
    if (footprint.shared_bytes > candidates.target().shared_bytes ||
        footprint.patch_pixels > threads * kMostPatchPixelsPerThread ||
        problem->steps() > kMostSteps)
      continue;

    auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
      Launch launch = launch_of(module, footprint.tiles, threads, footprint.shared_bytes, layers);
      const int64_t room =
          ceil_div(multiprocessors * module.resident_blocks(launch.function, launch.shape), layers);
      launch.shape.blocks[0] = std::min(footprint.tiles, room);
      return [=, weights = (problem->uses_wgmma ? pack_for_wgmma : pack)(resources, *problem)](
                 const Addresses& at) {
        const int64_t images = problem->shape[0];
        return std::vector{
            launch.with(arguments_of(problem->step, at, images), weights.arguments(),
                        arguments_of(problem->pool.value_or(problem->step), at, images))};
      };
    };
    const int64_t rounds = ceil_div(footprint.pixels, 16L * tiling.warps * tiling.bands_at_once);
    const int64_t tile_cycles = rounds * tiling.warps * (tiling.bands_at_once + 1) *
                                    (problem->steps() + 4) * problem->block_outputs() /
                                    (problem->uses_wgmma ? 24 : 8) +
                                footprint.patch_pixels / 4;
    candidates.add({fmt::format("stem{} {}x{} by {}x{}{}", problem->uses_wgmma ? " on wgmma" : "",
                                tiling.rows, tiling.columns, tiling.warps, tiling.bands_at_once,
                                problem->pool ? " with pooling" : ""),
                    static_cast<double>(2500 + ceil_div(footprint.tiles * layers, multiprocessors) *
                                                   tile_cycles),
                    [=] { return source_of(*problem, tiling); }, prepare,
                    problem->pool ? size_t{2} : size_t{1}});
  }
}

bool can_pool(const Step& convolution, const Step& reader) {
  const auto* pooling = reader.as<Pooling>();
  const View& result = convolution.output();
  return pooling && pooling->kind == Pooling::Kind::max &&
         pooling->window.dilation == Window2d::Pair{1, 1} && pooling->window.taps() <= 16 &&
         result.type == tensor_core(convolution)->left && reader.inputs[0] == result &&
         std::ranges::count(reader.operands, result.storage, &View::storage) == 0;
}

}  // namespace

void propose(Candidates& candidates) {
  const Step& step = candidates.step();
  const Convolution& convolution = *step.as<Convolution>();
  if (!is_stem(convolution, step.inputs[0]) || !is_half_width(convolution.arithmetic.factor))
    return;
  const Step* pooling = candidates.sole_reader();
  if (pooling && !can_pool(step, *pooling)) pooling = nullptr;
  auto problem = [&](const Step* second, bool wgmma) {
    return std::make_shared<const Problem>(step, second, wgmma, candidates.form());
  };
  propose_tilings(candidates, problem(nullptr, false),
                  {{4, 16, 4, 1}, {8, 16, 8, 1}, {8, 16, 4, 2}, {16, 16, 8, 2}, {16, 32, 8, 2}});
  if (pooling)
    propose_tilings(candidates, problem(pooling, false),
                    {{4, 4, 6, 1}, {4, 7, 9, 1}, {7, 8, 8, 2}, {7, 8, 4, 2}, {8, 14, 8, 2}});

  const Window2d& window = convolution.window;
  if (!candidates.target().has_wgmma() || window.stride != Window2d::Pair{2, 2} ||
      window.dilation != Window2d::Pair{1, 1})
    return;
  propose_tilings(candidates, problem(nullptr, true),
                  {{7, 14, 8, 1}, {8, 28, 4, 1}, {8, 28, 8, 1}, {16, 28, 8, 1}});
  if (pooling)
    propose_tilings(candidates, problem(pooling, true),
                    {{4, 7, 12, 1}, {7, 8, 8, 1}, {7, 14, 8, 1}, {7, 14, 12, 1}, {4, 14, 4, 1}});
}

}  // namespace ingot::cuda::stem
