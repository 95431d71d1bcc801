// Tactics for gemm_mma.cuh and gemm_fma.cuh: convolutions and matrix products on any GPU.
#include <algorithm>
#include <numeric>
#include <span>

#include "backend/cuda/tactics/packing.h"
#include "backend/cuda/tactics/source_writer.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

/// A step in the terms of gemm_problems.cuh.
struct Problem {
  explicit Problem(const Step& plain);
  void write(SourceWriter& source) const;
  PackedWeights pack(KernelResources& resources) const;

  /// With the columns last in its output.
  Step step;
  Shape output_shape;
  Arithmetic arithmetic;
  int64_t slices, rows, columns, depth;
  /// What the kernel gets as `step.count`.
  int64_t count;

 private:
  bool is_packed(const View& factor) const {
    return size_of(factor.type) == size_of(arithmetic.factor) && factor.strides.back() == 1 &&
           row_alignment(factor) * size_of(arithmetic.factor) >= 16;
  }
  int64_t filter_pitch() const { return round_up(depth, 16); }

  int64_t tap_depth_ = 0;
};

Problem::Problem(const Step& plain) : step(plain), output_shape(plain.output().shape) {
  if (const auto* convolution = plain.as<Convolution>()) {
    const GroupedProduct product(plain);
    step = with_output_order(plain, kChannelsLast);
    arithmetic = convolution->arithmetic;
    tap_depth_ = round_up(product.channels, is_packed(step.inputs[0].transposed(kChannelsLast))
                                                ? 16 / size_of(arithmetic.factor)
                                                : 1);
    slices = product.groups, rows = count = product.rows, columns = product.columns,
    depth = convolution->window.taps() * tap_depth_;
  } else {
    arithmetic = plain.as<MatrixProduct>()->arithmetic;
    rows = output_shape[output_shape.size() - 2], columns = output_shape.back(),
    depth = plain.inputs[0].shape.back();
    slices = count = plain.output().size() / (rows * columns);
  }
}

void Problem::write(SourceWriter& source) const {
  source.include("gemm_problems.cuh").epilogue("Epilogue", step);
  if (const auto* convolution = step.as<Convolution>()) {
    const View& input = step.inputs[0];
    source.window("Window", convolution->window, input, output_shape)
        .alias("Left", fmt::format("Patches<{}, Window, {}, {}, {}, {}>", device_type(input.type),
                                   input.shape[1] / slices, tap_depth_, input.strides[1],
                                   is_packed(input.transposed(kChannelsLast))))
        .alias("Right", fmt::format("PackedFilter<{}, {}, {}>", device_type(arithmetic.factor),
                                    columns, filter_pitch()))
        .alias("Result",
               fmt::format("ConvolutionResult<{}, {}, {}>", slices, columns, arithmetic == kInt8));
    return;
  }
  std::vector<size_t> swapped(output_shape.size());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[swapped.size() - 2], swapped.back());
  auto factor = [&](int input, const View& view, int64_t lines) {
    return fmt::format("StridedFactor<{}, {}, {}, {}, {}>", matrix_type(view), input, lines, depth,
                       is_packed(view));
  };
  source.alias("Left", factor(0, step.inputs[0], rows))
      .alias("Right", factor(1, step.inputs[1].transposed(swapped), columns))
      .alias("Result", fmt::format("ProductResult<{}, {}>", rows, columns));
}

PackedWeights Problem::pack(KernelResources& resources) const {
  const auto* convolution = step.as<Convolution>();
  if (!convolution) return {};
  const GroupedProduct product(step);
  return pack_weights(resources, *convolution, fmt::format("rows of {}", tap_depth_),
                      slices * columns, filter_pitch(), [&](int64_t line, float* values) {
                        for (int64_t tap = 0; tap < convolution->window.taps(); ++tap)
                          product.read(line / columns, line % columns, tap, 0, tap_depth_,
                                       values + tap * tap_depth_);
                      });
}

struct Tiling {
  int rows, columns, depth;
  /// Warps for mma.sync; for FMA, a thread's blocks of 4 x 4.
  int down, across, deep = 1;
  int stages = 0;

  bool is_mma() const { return stages > 0; }
  int threads() const {
    return is_mma() ? 32 * down * across * deep : rows * columns / (16 * down * across);
  }
  size_t shared_bytes() const { return size_t{2} * stages * (rows + columns) * (depth + 8); }
};

constexpr Tiling kMmaTilings[] = {
    {32, 32, 128, 1, 1, 4, 3}, {32, 32, 64, 1, 1, 4, 4},   {64, 32, 64, 2, 1, 2, 4},
    {32, 64, 64, 1, 2, 2, 4},  {64, 64, 64, 2, 2, 2, 3},   {64, 32, 32, 4, 1, 1, 4},
    {64, 64, 32, 2, 2, 1, 4},  {128, 32, 32, 4, 1, 1, 3},  {128, 64, 32, 2, 2, 1, 3},
    {64, 128, 32, 2, 2, 1, 3}, {128, 128, 32, 2, 2, 1, 3}, {128, 128, 64, 2, 4, 1, 2},
    {256, 64, 32, 4, 1, 1, 3}, {256, 128, 32, 4, 2, 1, 3}};
constexpr Tiling kFmaTilings[] = {{32, 32, 16, 1, 1},
                                  {64, 32, 16, 1, 1},
                                  {64, 64, 16, 1, 1},
                                  {128, 64, 16, 2, 1},
                                  {128, 128, 16, 2, 2}};

double estimate(const Problem& problem, const Tiling& tiling, int64_t split, int64_t blocks,
                const Target& target) {
  const double area = tiling.rows * tiling.columns, edge = tiling.rows + tiling.columns;
  const double step =
      tiling.depth * (tiling.is_mma() ? area / 2048 + edge / 24 : area / 128 + edge / 6);
  const auto steps = static_cast<double>(ceil_div(ceil_div(problem.depth, tiling.depth), split));
  const auto waves = static_cast<double>(ceil_div(blocks, target.multiprocessors));
  // A block alone on its multiprocessor also waits out each step's latency.
  const double cycles =
      std::max(waves * (steps * step + area / 16), steps * (step + (tiling.is_mma() ? 100 : 500)));
  return 3000 + cycles + (split > 1 ? 2500 + waves * area / 4 : 0);
}

}  // namespace

void propose_gemm(Candidates& candidates) {
  const auto problem = std::make_shared<const Problem>(candidates.step());
  const bool uses_mma = problem->arithmetic != kFloat32;
  // A tiling's depth is in halves, and holds twice as many bytes.
  const int packing = problem->arithmetic == kInt8 ? 2 : 1;
  const bool backwards = candidates.walks_backwards(candidates.step());
  // These are the fallback where a specialised family has made candidates.
  const double handicap = candidates.is_empty() ? 1 : 3;

  for (const Tiling& tiling : uses_mma ? std::span<const Tiling>(kMmaTilings) : kFmaTilings)
    for (const int64_t split : {1, 4, 16}) {
      if (tiling.shared_bytes() > candidates.target().shared_bytes ||
          (tiling.columns > 32 && tiling.columns >= 2 * problem->columns))
        continue;
      if (split > 1 && (tiling.rows * tiling.columns > 64 * 64 ||
                        problem->depth < split * 2 * packing * std::max(tiling.depth, 64)))
        continue;
      const int64_t tiles = problem->slices * ceil_div(problem->rows, tiling.rows) *
                            ceil_div(problem->columns, tiling.columns);

      auto source = [=] {
        SourceWriter writer({&problem->step});
        writer.constants({{"kTileRows", tiling.rows},
                          {"kTileColumns", tiling.columns},
                          {"kTileDepth", tiling.depth * packing},
                          {"kDepth", problem->depth},
                          {"kSplit", split}});
        if (uses_mma)
          writer.constants({{"kWarpsDown", tiling.down},
                            {"kWarpsAcross", tiling.across},
                            {"kWarpsDeep", tiling.deep},
                            {"kStages", tiling.stages}});
        else
          writer.constants({{"kBlocksDown", tiling.down}, {"kBlocksAcross", tiling.across}});
        problem->write(writer);
        return writer.finish(uses_mma ? "gemm_mma.cuh" : "gemm_fma.cuh");
      };
      auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
        std::vector<Launch> launches{
            launch_of(module, tiles, tiling.threads(), tiling.shared_bytes(), split)};
        if (split > 1)
          launches.push_back(launch_of(
              module,
              ceil_div(problem->slices * problem->rows * ceil_div(problem->columns, 4), 128), 128,
              0, 1, "add_parts"));
        return [=, weights = problem->pack(resources)](const Addresses& at) {
          std::vector<Launch> ready;
          for (const Launch& launch : launches)
            ready.push_back(launch.with(arguments_of(problem->step, at, problem->count, backwards),
                                        weights.arguments()));
          return ready;
        };
      };
      const std::string name = fmt::format("{} {}x{}x{}", uses_mma ? "mma" : "fma", tiling.rows,
                                           tiling.columns, tiling.depth * packing);
      const size_t partial_sums =
          problem->slices * problem->rows * round_up(problem->columns, 8) * sizeof(float);
      candidates.add(
          {split > 1 ? fmt::format("{} split {}", name, split) : name,
           handicap * estimate(*problem, tiling, split, tiles * split, candidates.target()), source,
           prepare, 1, split > 1 ? split * partial_sums : 0});
    }
}

}  // namespace ingot::cuda
