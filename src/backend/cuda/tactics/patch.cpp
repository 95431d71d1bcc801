// Tactics for conv_patch.cuh: convolutions with several taps, on cards without wgmma.
#include <algorithm>
#include <array>

#include "backend/cuda/tactics/packing.h"
#include "core/shape.h"

namespace ingot::cuda::patch {
namespace {

constexpr int kMostSlices = 4;
constexpr int kMostOutputs = 128;
constexpr int kSliceBytes = 32;

struct Problem {
  Problem(const Step& plain, Form form)
      : form(form), shape(plain.output().shape), step(with_output_order(plain, kChannelsLast)) {}

  const Window2d& window() const { return step.as<Convolution>()->window; }
  int64_t slice() const { return kSliceBytes / static_cast<int64_t>(size_of(step.inputs[0].type)); }
  int64_t channels() const { return step.inputs[0].shape[1]; }
  /// With enough that are empty for every tiling, so that all share one packing.
  int64_t packed_slices() const { return round_up(ceil_div(channels(), slice()), kMostSlices); }

  Form form;
  Shape shape;
  Step step;
};

struct Warps {
  int bands;
  int down;
  int across;
  int deep;
};

constexpr Warps kWarps[] = {{2, 1, 1, 4}, {2, 2, 1, 4}, {4, 1, 1, 4}, {4, 1, 2, 4}, {4, 2, 1, 4},
                            {4, 2, 2, 2}, {4, 4, 1, 2}, {4, 4, 2, 1}, {4, 2, 4, 1}, {8, 1, 2, 4},
                            {8, 1, 4, 2}, {8, 2, 2, 2}, {8, 2, 2, 1}, {8, 1, 4, 1}, {8, 1, 1, 4}};

struct Rectangle {
  int64_t rows;
  int64_t columns;
};

int64_t pixels_under(const Window2d& window, const Rectangle& tile) {
  return window_span(window, 0, tile.rows) * window_span(window, 1, tile.columns);
}

/// Of those with at most `pixels`, the one that covers the image with the fewest tiles, and then
/// has the smallest patch.
Rectangle best_tile(const Problem& problem, int64_t pixels) {
  if (problem.form == Form::general) {
    const int64_t columns = pixels > 64 ? 16 : 8;
    return {pixels / columns, columns};
  }
  const int64_t height = problem.shape[2];
  const int64_t width = problem.shape[3];
  std::array<int64_t, 4> best{INT64_MAX};
  for (int64_t most_columns = 1; most_columns <= std::min(width, pixels); ++most_columns) {
    const int64_t tiles_down = ceil_div(height, pixels / most_columns);
    const int64_t tiles_across = ceil_div(width, most_columns);
    const Rectangle tile{ceil_div(height, tiles_down), ceil_div(width, tiles_across)};
    best = std::min(best, {tiles_down * tiles_across, pixels_under(problem.window(), tile),
                           tile.rows, tile.columns});
  }
  return {best[2], best[3]};
}

struct Tiling : Warps, Rectangle {
  Tiling(const Problem& problem, const Warps& warps)
      : Warps(warps), Rectangle(best_tile(problem, 16L * bands * down)) {
    const Shape& shape = problem.shape;
    blocks = shape[0] * ceil_div(shape[2], rows) * ceil_div(shape[3], columns) *
             ceil_div(shape[1], 32L * across);
    patch_pixels = pixels_under(problem.window(), *this);
    bands = static_cast<int>(ceil_div(rows * columns, 16L * down));

    // The ring of weights must go round a whole number of times in a chunk.
    const int64_t turns = chunk_slices() / deep * problem.window().taps();
    for (ahead = std::min<int64_t>(turns, 3); turns % ahead != 0;) ++ahead;
    chunks = ceil_div(problem.channels(), chunk_slices() * problem.slice());
  }

  int threads() const { return 32 * down * across * deep; }
  int chunk_slices() const { return std::max(deep, 2); }
  /// Those of the sums, the weights ahead, and the patch's addresses and packets.
  int64_t registers() const {
    return 17L * bands + 8 * ahead + 3 * ceil_div(patch_pixels * chunk_slices() * 2, threads());
  }
  int64_t shared_bytes() const {
    const int64_t partial_sums = deep > 1 ? 32L * deep * threads() : 0;
    return std::max(
        std::min<int64_t>(chunks, 2) * patch_pixels * (chunk_slices() * kSliceBytes + 16),
        partial_sums);
  }

  int64_t patch_pixels;
  int64_t blocks;
  int64_t ahead;
  int64_t chunks;
};

/// A line is one tap of a slice for 32 outputs, in the order in which lanes hold it.
PackedWeights pack(KernelResources& resources, const Problem& problem) {
  const GroupedProduct product(problem.step);
  const int64_t slice = problem.slice();
  const int64_t word = slice / 8;
  const int64_t taps = problem.window().taps();
  const int64_t slices = problem.packed_slices();
  auto fill = [&](int64_t line, float* values) {
    for (int place = 0; place < 32; ++place) {
      std::array<float, kSliceBytes> row{};
      product.read(0, line / (taps * slices) * 32 + column_at(place), line % taps,
                   line / taps % slices * slice, slice, row.data());
      for (int i = 0; i < 8; ++i) {
        const int lane = place % 8 * 4 + i % 4;
        std::copy_n(&row[i * word], word,
                    values + ((place / 16 * 32 + lane) * 4 + place / 8 % 2 * 2 + i / 4) * word);
      }
    }
  };
  return pack_weights(resources, *problem.step.as<Convolution>(), "by lane",
                      round_up(product.columns, kMostOutputs) / 32 * slices * taps, 32 * slice,
                      fill);
}

Source source_of(const Problem& problem, const Tiling& tiling) {
  const Shape& shape = problem.shape;
  SourceWriter writer("conv_patch.cuh", problem.form, {&problem.step});
  const std::string settings = config("PatchConfig", {{"tile_rows", tiling.rows},
                                                      {"tile_columns", tiling.columns},
                                                      {"warp_bands", tiling.bands},
                                                      {"warps_down", tiling.down},
                                                      {"warps_across", tiling.across},
                                                      {"warps_deep", tiling.deep},
                                                      {"chunk_slices", tiling.chunk_slices()},
                                                      {"taps_ahead", tiling.ahead},
                                                      {"channels", problem.channels()},
                                                      {"packed_slices", problem.packed_slices()},
                                                      {"outputs", shape[1]}});
  const std::string kernel =
      instance("ConvPatch",
               {settings, product_types(*tensor_core(problem.step)),
                writer.window(problem.window(), problem.step.inputs[0], shape),
                writer.grid(ceil_div(shape[2], tiling.rows), ceil_div(shape[3], tiling.columns)),
                writer.epilogue(problem.step, Columns::fixed)});
  return writer.finish({kernel, {"Weights"}});
}

double estimate(const Problem& problem, const Tiling& tiling, const Target& target) {
  const int64_t slices = tiling.chunks * tiling.chunk_slices() / tiling.deep;
  const auto turns = static_cast<double>(slices * problem.window().taps());
  const auto waves = static_cast<double>(ceil_div(tiling.blocks, target.multiprocessors));
  const double warps = tiling.threads() / 32.0;
  const double turn = 6.5 * tiling.bands + 10;
  // A warp with its scheduler to itself also waits for its weights.
  return 3000 +
         std::max(waves * (turns * warps * turn + 150.0 * tiling.bands * (1 + tiling.deep / 2.0)),
                  turns * (4 * turn + 100));
}

}  // namespace

void propose(Candidates& candidates) {
  constexpr int64_t kMostTaps = 25;
  constexpr int64_t kMostRegisters = 180;
  const Step& step = candidates.step();
  const Convolution& convolution = *step.as<Convolution>();
  if (candidates.target().has_wgmma() || !tensor_core(step) || convolution.groups > 1 ||
      convolution.window.taps() == 1 || convolution.window.taps() > kMostTaps ||
      is_stem(convolution, step.inputs[0]))
    return;
  const auto problem = std::make_shared<const Problem>(step, candidates.form());
  const bool backwards = candidates.walks_backwards(step);
  for (const Warps& warps : kWarps) {
    const Tiling tiling(*problem, warps);
    if (tiling.shared_bytes() > candidates.target().shared_bytes ||
        tiling.registers() > kMostRegisters ||
        32L * tiling.across >= 2 * round_up(problem->shape[1], 32))
      continue;
    auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
      return [=, launch = launch_of(module, tiling.blocks, tiling.threads(), tiling.shared_bytes()),
              weights = pack(resources, *problem)](const Addresses& at) {
        return std::vector{launch.with(
            arguments_of(problem->step, at, problem->shape[0], backwards), weights.arguments())};
      };
    };
    candidates.add({fmt::format("patch {}x{} by {}x{}x{}", tiling.rows, tiling.columns, tiling.down,
                                tiling.across, tiling.deep),
                    estimate(*problem, tiling, candidates.target()),
                    [=] { return source_of(*problem, tiling); }, prepare});
  }
}

}  // namespace ingot::cuda::patch
