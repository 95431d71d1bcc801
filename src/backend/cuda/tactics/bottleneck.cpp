// Tactics for bottleneck.cuh: a depthwise convolution with the pointwise ones beside it.
#include <algorithm>

#include "backend/cuda/tactics/bottleneck_problem.h"
#include "core/shape.h"

namespace ingot::cuda::bottleneck {
namespace {

/// The members mean what those of BottleneckConfig do.
struct BottleneckTile {
  int rows;
  int columns;
  int warps;
  int slabs;
};

/// The sides of most images are multiples of 7 or of 8.
constexpr BottleneckTile kBottleneckTiles[] = {{16, 16, 4, 4}, {14, 14, 7, 2}, {8, 16, 2, 4},
                                               {8, 16, 4, 2},  {8, 16, 8, 1},  {8, 8, 2, 2},
                                               {8, 8, 4, 1},   {7, 7, 4, 1},   {4, 8, 2, 1}};

/// A problem in tiles of one kind.
struct TiledBottleneck {
  std::shared_ptr<const BottleneckProblem> problem;
  BottleneckTile tile;
  Target target;

  /// N x H x W x C
  const Shape& shape() const { return problem->depthwise.output().shape; }
  int64_t tiles_down() const { return ceil_div(shape()[1], tile.rows); }
  int64_t tiles_across() const { return ceil_div(shape()[2], tile.columns); }
  int64_t tiles() const { return shape()[0] * tiles_down() * tiles_across(); }
  int64_t input_width() const {
    return round_up(problem->channels(), problem->expansion ? 16 : 32);
  }
  int64_t output_width() const { return round_up(problem->outputs(), 16); }

  int64_t patch_slabs() const {
    const Window2d& window = problem->window();
    const int64_t columns = round_up(window_span(window, 1, tile.columns), window.stride[1]);
    return ceil_div(window_span(window, 0, tile.rows) * columns, 16);
  }

  int64_t shared_bytes() const {
    constexpr int64_t kChunk = BottleneckProblem::kChunk;
    constexpr int64_t kUnneeded = 8;
    const int64_t widths = (problem->expansion ? input_width() : kUnneeded) +
                           (problem->projection ? output_width() : kUnneeded);
    const int64_t stage = 2 * kChunk * (widths + problem->tap_pitch() + 4);
    const int64_t hidden_rows = problem->expansion ? patch_slabs() * 16 : 1;
    return 2 * stage + 2 * (patch_slabs() * 16 * (input_width() + 8) + hidden_rows * (kChunk + 8));
  }

  int64_t registers() const {
    const int64_t expanding = problem->expansion ? input_width() / 2 + 48 : 0;
    const int64_t convolving = 24L * tile.slabs + problem->tap_pitch();
    const int64_t finishing = output_width() * operand_bytes(problem->whole()).by_element / 16;
    return 40 + tile.slabs * output_width() / 2 + std::max({expanding, convolving, finishing});
  }

  bool fits() const {
    constexpr int64_t kMostRegisters = 224;
    constexpr int64_t kMostPatchRounds = 16;
    return shared_bytes() <= target.shared_bytes && registers() <= kMostRegisters &&
           patch_slabs() <= kMostPatchRounds * tile.warps;
  }

  int64_t blocks_per_sm() const {
    // Each of four schedulers has registers of its own, and the driver keeps 1 KiB for a block.
    const int64_t warps = 4 * (16384 / (32 * round_up(registers(), 8)));
    const int64_t by_memory = (target.shared_bytes + 1024) / (shared_bytes() + 1024);
    return std::max<int64_t>(std::min(by_memory, warps / tile.warps), 1);
  }

  /// How many blocks share a tile's hidden channels.
  int64_t parts() const {
    if (problem->projection) return 1;
    const int64_t wanted = std::max<int64_t>(target.multiprocessors * blocks_per_sm() / tiles(), 1);
    return ceil_div(problem->chunks(), ceil_div(problem->chunks(), wanted));
  }

  /// Shared memory is the bottleneck's own, so this counts its cycles.
  double estimate() const {
    const int64_t expanding = problem->expansion ? patch_slabs() * (input_width() / 4 + 24) +
                                                       tile.warps * input_width() / 2
                                                 : 0;
    const Window2d& window = problem->window();
    const int64_t rows = std::min(window_span(window, 0, tile.slabs), tile.slabs * window.size[0]);
    const int64_t convolving = tile.warps * (8 * rows * window.size[1] + 16L * tile.slabs + 24);
    const int64_t projecting = int64_t{tile.warps} * (1 + tile.slabs) * output_width() / 3;
    const int64_t chunk = expanding + convolving + projecting;
    const int64_t blocks = ceil_div(tiles() * parts(), target.multiprocessors);
    const int64_t chunks = ceil_div(problem->chunks(), parts());
    // Blocks that run together fill each other's waits.
    const int64_t waits = ceil_div(blocks, blocks_per_sm()) * (1500 + chunks * 500);
    return static_cast<double>(1500 + waits + blocks * chunks * chunk);
  }

  /// A block that projects goes through all hidden channels, which is slow unless every
  /// multiprocessor has some. And a wide input leaves room for too few blocks, which still pays
  /// against the plain kernel for dilated windows.
  bool may_win() const {
    const int64_t pixels = shape()[0] * shape()[1] * shape()[2];
    const bool fills_gpu = problem->chunks() <= 2 || pixels >= 32L * target.multiprocessors;
    const bool is_dilated = problem->window().dilation != Window2d::Pair{1, 1};
    const int64_t widest = problem->expansion && !is_dilated ? 128 : 256;
    return (!problem->projection || fills_gpu) && problem->channels() <= widest;
  }

  /// Where the pointwise layers are most of the work, their own kernels do it better.
  bool is_long_shot() const {
    const int64_t widest = problem->expansion ? 48 : 160;
    return problem->channels() > widest || problem->outputs() > 64 ||
           problem->window().taps() > 9 ||
           (problem->projection && tiles() < 4L * target.multiprocessors);
  }

  Source source(Form form) const {
    const Step whole = problem->whole();
    SourceWriter writer("bottleneck.cuh", form, {&whole, &problem->depthwise});
    const std::string settings = config("BottleneckConfig", {{"warps", tile.warps},
                                                             {"slabs", tile.slabs},
                                                             {"blocks_per_sm", blocks_per_sm()},
                                                             {"tile_rows", tile.rows},
                                                             {"tile_columns", tile.columns},
                                                             {"channels", problem->channels()},
                                                             {"hidden", problem->hidden()},
                                                             {"outputs", problem->outputs()},
                                                             {"tap_pitch", problem->tap_pitch()}});
    const Shape image{shape()[0], shape()[3], shape()[1], shape()[2]};
    const std::string kernel =
        instance("Bottleneck", {settings, device_type(problem->input.type),
                                writer.window(problem->window(), problem->input, image),
                                writer.grid(tiles_down(), tiles_across()),
                                problem->expansion ? writer.formula(*problem->expansion) : "void",
                                problem->projection ? writer.formula(problem->depthwise) : "void",
                                writer.epilogue(whole, Columns::fixed)});
    return writer.finish({kernel, {"BottleneckWeights"}});
  }

  Launches prepare(KernelResources& resources, const Module& module, bool backwards) const {
    const Launch launch = launch_of(module, tiles(), 32 * tile.warps, shared_bytes(), parts());
    const BottleneckProblem::Packed packed = problem->pack(resources);
    return [=, whole = problem->whole(), images = shape()[0]](const Addresses& at) {
      const BottleneckWeights weights{packed.expansion.arguments(), packed.depthwise.arguments(),
                                      packed.projection.arguments()};
      return std::vector{launch.with(arguments_of(whole, at, images, backwards), weights)};
    };
  }
};

void propose_tiles(Candidates& candidates,
                   const std::shared_ptr<const BottleneckProblem>& problem) {
  // Each layer of such a network has up to three of these problems.
  constexpr size_t kMostTimed = 3;
  std::vector<TiledBottleneck> tilings;
  for (const BottleneckTile& tile : kBottleneckTiles)
    if (const TiledBottleneck tiled{problem, tile, candidates.target()}; tiled.fits())
      tilings.push_back(tiled);
  std::ranges::stable_sort(tilings, {}, &TiledBottleneck::estimate);

  const bool backwards = candidates.walks_backwards(candidates.step());
  for (size_t place = 0; place < tilings.size(); ++place) {
    const TiledBottleneck& tiled = tilings[place];
    candidates.add({.name = fmt::format("bottleneck of {} in {}x{} by {}", problem->step_count(),
                                        tiled.tile.rows, tiled.tile.columns, tiled.tile.warps),
                    .estimate = tiled.estimate(),
                    .source = [=, form = candidates.form()] { return tiled.source(form); },
                    .prepare =
                        [=, &resources = candidates.resources()](const Module& module) {
                          return tiled.prepare(resources, module, backwards);
                        },
                    .covers = problem->step_count(),
                    .may_win = tiled.may_win() && place < kMostTimed,
                    .is_long_shot = tiled.is_long_shot()});
  }
}

}  // namespace

void propose(Candidates& candidates) {
  for (const BottleneckProblem& found : find_bottlenecks(candidates))
    propose_tiles(candidates, std::make_shared<const BottleneckProblem>(found));
}

}  // namespace ingot::cuda::bottleneck
