// Tactics for gemm_mma.cuh and gemm_fma.cuh: convolutions and matrix products on any GPU.
#include <algorithm>
#include <numeric>
#include <span>

#include "backend/cuda/tactics/packing.h"
#include "backend/cuda/tactics/tensor_maps.h"
#include "core/shape.h"

namespace ingot::cuda::gemm {
namespace {

/// The types of gemm_problems.cuh.
struct ProblemTypes {
  std::string left;
  std::string right;
  std::string result;
  std::string depth;
};

/// A step in the terms of gemm_problems.cuh.
class Problem {
 public:
  /// With `any_alignment`, a product's factors are read element by element.
  Problem(const Step& plain, Form form, bool any_alignment);

  ProblemTypes write(SourceWriter& writer) const {
    return step.as<Convolution>() ? write_convolution(writer) : write_product(writer);
  }
  PackedWeights pack(KernelResources& resources) const;

  Form form;
  bool any_alignment;
  /// With the columns last in its output.
  Step step;
  Shape output_shape;
  Arithmetic arithmetic;
  /// Nothing for plain multiply-adds.
  std::optional<TensorCore> core;
  int64_t slices = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  /// What the kernel gets as `step.count`.
  int64_t count = 0;

 private:
  std::string write_input(SourceWriter& writer) const;
  ProblemTypes write_convolution(SourceWriter& writer) const;
  ProblemTypes write_product(SourceWriter& writer) const;

  int64_t packet() const { return static_cast<int64_t>(16 / size_of(arithmetic.factor)); }
  bool is_packed(const View& factor) const {
    return !any_alignment && factor.type == left_factor(arithmetic, factor.type) &&
           factor.strides.back() == 1 && row_alignment(factor) >= packet();
  }
  int64_t filter_pitch() const { return round_up(depth, 16); }

  int64_t tap_depth_ = 0;
};

Problem::Problem(const Step& plain, Form form, bool any_alignment)
    : form(form), any_alignment(any_alignment), step(plain), output_shape(plain.output().shape) {
  if (const auto* convolution = plain.as<Convolution>()) {
    const GroupedProduct product(plain);
    step = with_output_order(plain, kChannelsLast);
    arithmetic = convolution->arithmetic;
    const bool reads_packets = is_packed(step.inputs[0].transposed(kChannelsLast));
    tap_depth_ = round_up(product.channels, reads_packets ? packet() : 1);
    slices = product.groups;
    rows = product.rows;
    columns = product.columns;
    depth = convolution->window.taps() * tap_depth_;
    count = rows;
  } else {
    arithmetic = plain.as<MatrixProduct>()->arithmetic;
    rows = output_shape[output_shape.size() - 2];
    columns = output_shape.back();
    depth = plain.inputs[0].shape.back();
    slices = plain.output().size() / (rows * columns);
    count = slices;
  }
  core = tensor_core(arithmetic, plain.inputs[0].type);
}

std::string Problem::write_input(SourceWriter& writer) const {
  const View& input = step.inputs[0];
  const Window2d& window = step.as<Convolution>()->window;
  const int64_t channels = input.shape[1] / slices;
  const bool reads_packets = is_packed(input.transposed(kChannelsLast));
  if (reads_packets && input.is_channels_last() && is_pointwise(window, input, output_shape))
    return fmt::format("Pixels<{}, {}, {}>", device_type(input.type), channels,
                       input.pixel_pitch());
  const std::string window_type = writer.window(window, input, output_shape);
  const std::string channel_pitch = reads_packets ? writer.fixed(1) : writer.size(input.strides[1]);
  return fmt::format("Patches<{}, {}, {}, {}, {}, {}>", device_type(input.type), window_type,
                     channels, tap_depth_, channel_pitch, reads_packets);
}

ProblemTypes Problem::write_convolution(SourceWriter& writer) const {
  return {
      .left = write_input(writer),
      .right = fmt::format("PackedFilter<{}, {}, {}>", device_type(arithmetic.factor), columns,
                           filter_pitch()),
      .result = fmt::format("ConvolutionResult<{}, {}, {}>", slices, columns, arithmetic.is_scaled),
      .depth = writer.fixed(depth)};
}

ProblemTypes Problem::write_product(SourceWriter& writer) const {
  std::vector<size_t> swapped(output_shape.size());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[swapped.size() - 2], swapped.back());
  const std::string row_count = writer.size(rows);
  const std::string column_count = writer.size(columns);
  const std::string length = writer.size(depth);
  auto factor = [&](int input, const View& view, const std::string& lines) {
    return fmt::format("StridedFactor<{}, {}, {}, {}, {}>", writer.matrix(view, Columns::free),
                       input, lines, length, is_packed(view));
  };
  return {.left = factor(0, step.inputs[0], row_count),
          .right = factor(1, step.inputs[1].transposed(swapped), column_count),
          .result = instance("ProductResult", {row_count, column_count}),
          .depth = length};
}

PackedWeights Problem::pack(KernelResources& resources) const {
  const auto* convolution = step.as<Convolution>();
  if (!convolution) return {};
  const GroupedProduct product(step);
  auto fill = [&](int64_t line, float* values) {
    for (int64_t tap = 0; tap < convolution->window.taps(); ++tap)
      product.read(line / columns, line % columns, tap, 0, tap_depth_, values + tap * tap_depth_);
  };
  return pack_weights(resources, *convolution, fmt::format("rows of {}", tap_depth_),
                      slices * columns, filter_pitch(), fill);
}

struct Tiling {
  int rows;
  int columns;
  /// On tensor cores it is in pairs of bytes.
  int depth;
  /// Warps for mma.sync; for FMA, a thread's blocks of 4 x 4.
  int down;
  int across;
  int deep = 1;
  int stages = 0;
  int split = 1;

  bool is_mma() const { return stages > 0; }
  int threads() const {
    return is_mma() ? 32 * down * across * deep : rows * columns / (16 * down * across);
  }
  size_t shared_bytes() const { return size_t{2} * stages * (rows + columns) * depth; }
  int64_t tiles(const Problem& problem) const {
    return problem.slices * ceil_div(problem.rows, rows) * ceil_div(problem.columns, columns);
  }
};

constexpr Tiling kMmaTilings[] = {
    {32, 32, 128, 1, 1, 4, 3},  {32, 32, 64, 1, 1, 4, 4},   {64, 32, 64, 2, 1, 2, 4},
    {32, 64, 64, 1, 2, 2, 4},   {64, 64, 64, 2, 2, 2, 3},   {64, 32, 32, 4, 1, 1, 4},
    {64, 64, 32, 2, 2, 1, 4},   {128, 32, 32, 4, 1, 1, 3},  {128, 64, 32, 2, 2, 1, 3},
    {64, 128, 32, 2, 2, 1, 3},  {128, 64, 64, 2, 2, 1, 3},  {128, 96, 64, 4, 1, 1, 3},
    {128, 128, 32, 2, 2, 1, 3}, {128, 128, 64, 2, 2, 1, 3}, {256, 64, 32, 4, 1, 1, 4},
    {128, 256, 32, 2, 4, 1, 4}};
constexpr Tiling kFmaTilings[] = {{32, 32, 16, 1, 1},
                                  {64, 32, 16, 1, 1},
                                  {64, 64, 16, 1, 1},
                                  {128, 64, 16, 2, 1},
                                  {128, 128, 16, 2, 2}};

/// A tiling's depth in elements.
int elements_in(const Problem& problem, int depth) {
  return problem.core ? depth * problem.core->packet() / 8 : depth;
}

bool suits(const Problem& problem, const Tiling& tiling, const Target& target) {
  if (tiling.shared_bytes() > target.shared_bytes) return false;
  const bool has_free_sizes = problem.form == Form::general && problem.step.as<MatrixProduct>();
  if (has_free_sizes) return tiling.split == 1;
  const bool is_half_empty = tiling.columns > 32 && tiling.columns >= 2 * problem.columns;
  const bool is_worth_splitting =
      tiling.rows * tiling.columns <= 64 * 64 &&
      problem.depth >= 2L * tiling.split * elements_in(problem, std::max(tiling.depth, 64));
  return !is_half_empty && (tiling.split == 1 || is_worth_splitting);
}

/// The cycles for one slab, if other blocks keep the multiprocessor busy meanwhile.
double shared_slab_cycles(const Tiling& tiling) {
  const double area = tiling.rows * tiling.columns;
  const double edge = tiling.rows + tiling.columns;
  if (!tiling.is_mma()) return tiling.depth * (area / 128 + edge / 6);
  // A warp loads its own rows and columns from shared memory.
  const double loaded = tiling.rows * tiling.across + tiling.columns * tiling.down;
  const bool fills_registers = tiling.threads() > 128 && area > 128 * 128;
  return (tiling.depth * (area / 2000 + (edge + loaded) / 128) + 0.15 * edge) *
         (fills_registers ? 1.08 : 1);
}

/// A block alone on its multiprocessor waits for its loads instead.
double lone_slab_cycles(const Tiling& tiling) {
  if (!tiling.is_mma()) return shared_slab_cycles(tiling) + 500;
  const double area = tiling.rows * tiling.columns;
  return tiling.depth * (area / 2048 + (tiling.rows + tiling.columns) / 24.0) + 100;
}

double estimate(const Problem& problem, const Tiling& tiling, const Target& target) {
  const double area = tiling.rows * tiling.columns;
  const auto slabs = static_cast<double>(
      ceil_div(ceil_div(problem.depth, elements_in(problem, tiling.depth)), tiling.split));
  const auto waves =
      static_cast<double>(ceil_div(tiling.tiles(problem) * tiling.split, target.multiprocessors));
  const double cycles = std::max(waves * (slabs * shared_slab_cycles(tiling) + area / 16),
                                 slabs * lone_slab_cycles(tiling));
  const double adding_parts = tiling.split > 1 ? 2500 + waves * area / 4 : 0;
  return 3000 + cycles + adding_parts;
}

std::string name_of(const Problem& problem, const Tiling& tiling) {
  std::string name = fmt::format("{} {}x{}x{}", tiling.is_mma() ? "mma" : "fma", tiling.rows,
                                 tiling.columns, elements_in(problem, tiling.depth));
  if (tiling.split > 1) name += fmt::format(" split {}", tiling.split);
  if (problem.any_alignment) name += " unaligned";
  return name;
}

Source source_of(const Problem& problem, const Tiling& tiling) {
  SourceWriter writer(tiling.is_mma() ? "gemm_mma.cuh" : "gemm_fma.cuh", problem.form,
                      {&problem.step});
  const ProblemTypes types = problem.write(writer);
  const std::string epilogue = writer.epilogue(
      problem.step, problem.step.as<Convolution>() ? Columns::fixed : Columns::free);
  const std::string tile_settings =
      config("TileConfig", {{"rows", tiling.rows},
                            {"columns", tiling.columns},
                            {"depth", elements_in(problem, tiling.depth)},
                            {"split", tiling.split}});
  const std::string tile = writer.alias(
      "Tile", instance("GemmTile", {tile_settings, types.depth, types.result, epilogue}));

  std::vector<SourceWriter::Entry> entries;
  if (tiling.is_mma()) {
    const std::string settings = config("MmaConfig", {{"warps_down", tiling.down},
                                                      {"warps_across", tiling.across},
                                                      {"warps_deep", tiling.deep},
                                                      {"stages", tiling.stages}});
    entries.push_back({instance("GemmMma", {settings, tile, product_types(*problem.core),
                                            types.left, types.right}),
                       {"Weights"}});
  } else {
    const std::string settings =
        config("FmaConfig", {{"blocks_down", tiling.down}, {"blocks_across", tiling.across}});
    entries.push_back(
        {instance("GemmFma", {settings, tile, types.left, types.right}), {"Weights"}});
  }
  if (tiling.split > 1)
    entries.push_back(
        {.kernel = tile + "::AddParts", .parameters = {"Weights"}, .name = "add_parts"});
  return writer.finish(entries);
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Problem>& problem, const Tiling& tiling,
                 bool backwards) {
  std::vector<Launch> launches{launch_of(module, tiling.tiles(*problem), tiling.threads(),
                                         tiling.shared_bytes(), tiling.split)};
  if (tiling.split > 1) {
    constexpr int kThreads = 128;
    const int64_t packets = problem->slices * problem->rows * ceil_div(problem->columns, 4);
    launches.push_back(launch_of(module, ceil_div(packets, kThreads), kThreads, 0, 1, "add_parts"));
  }
  const PackedWeights weights = problem->pack(resources);
  return [=](const Addresses& at) {
    std::vector<Launch> ready;
    for (const Launch& launch : launches)
      ready.push_back(launch.with(arguments_of(problem->step, at, problem->count, backwards),
                                  weights.arguments()));
    return ready;
  };
}

void propose_tilings(Candidates& candidates, bool any_alignment) {
  const auto problem =
      std::make_shared<const Problem>(candidates.step(), candidates.form(), any_alignment);
  const bool backwards = candidates.walks_backwards(candidates.step());
  const size_t part_bytes =
      problem->slices * problem->rows * round_up(problem->columns, 8) * sizeof(float);
  // These are the fallback where others have been proposed.
  const double handicap = candidates.is_empty() ? 1 : 3;
  KernelResources& resources = candidates.resources();
  for (Tiling tiling : problem->core ? std::span<const Tiling>(kMmaTilings) : kFmaTilings)
    for (const int split : {1, 4, 16}) {
      tiling.split = split;
      if (!suits(*problem, tiling, candidates.target())) continue;
      candidates.add(
          {.name = name_of(*problem, tiling),
           .estimate = handicap * estimate(*problem, tiling, candidates.target()),
           .source = [=] { return source_of(*problem, tiling); },
           .prepare =
               [=, &resources](const Module& module) {
                 return prepare(resources, module, problem, tiling, backwards);
               },
           .workspace_bytes = split > 1 ? split * part_bytes : 0,
           // A larger image could outgrow the limit on the workspace.
           .fits_any_size = split == 1 && (problem->step.as<Convolution>() || any_alignment)});
    }
}

}  // namespace

void propose(Candidates& candidates) {
  propose_tilings(candidates, false);
  if (candidates.is_general() && candidates.step().as<MatrixProduct>())
    propose_tilings(candidates, true);
}

}  // namespace ingot::cuda::gemm
