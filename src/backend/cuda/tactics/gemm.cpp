// Tactics for gemm_mma.cuh and gemm_fma.cuh: convolutions and matrix products on any GPU.
#include <algorithm>
#include <span>

#include "backend/cuda/tactics/gemm_problem.h"
#include "core/shape.h"

namespace ingot::cuda::gemm {
namespace {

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
  /// Most of the code is the epilogue, which is unrolled over a thread's sums.
  double compile_seconds() const { return 0.22 + 0.007 * rows * columns * deep / threads(); }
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
  if (problem.reading == Reading::repacked && tiling.split > 1) return false;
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

/// What a slab takes longer for those of its factors that are read element by element.
double gathering_cycles(const Problem& problem, const Tiling& tiling) {
  if (!tiling.is_mma() || problem.reading != Reading::in_place) return 0;
  const int lines =
      (problem.loose_rows > 0 ? tiling.rows : 0) + (problem.loose_columns > 0 ? tiling.columns : 0);
  return lines * tiling.depth / 8.0;
}

double repacking_cycles(const Problem& problem, const Target& target) {
  constexpr double kBytesPerCycle = 8;
  if (problem.reading != Reading::repacked) return 0;
  return 2500 +
         static_cast<double>(problem.repacked_bytes()) / target.multiprocessors / kBytesPerCycle;
}

double estimate(const Problem& problem, const Tiling& tiling, const Target& target) {
  const double area = tiling.rows * tiling.columns;
  const auto slabs = static_cast<double>(
      ceil_div(ceil_div(problem.depth, elements_in(problem, tiling.depth)), tiling.split));
  const auto waves =
      static_cast<double>(ceil_div(tiling.tiles(problem) * tiling.split, target.multiprocessors));
  const double gathering = gathering_cycles(problem, tiling);
  const double cycles =
      std::max(waves * (slabs * (shared_slab_cycles(tiling) + gathering) + area / 16),
               slabs * (lone_slab_cycles(tiling) + gathering));
  const double adding_parts = tiling.split > 1 ? 2500 + waves * area / 4 : 0;
  return 3000 + cycles + adding_parts + repacking_cycles(problem, target);
}

std::string name_of(const Problem& problem, const Tiling& tiling) {
  std::string name = fmt::format("{} {}x{}x{}", tiling.is_mma() ? "mma" : "fma", tiling.rows,
                                 tiling.columns, elements_in(problem, tiling.depth));
  if (tiling.split > 1) name += fmt::format(" split {}", tiling.split);
  if (problem.reading == Reading::unaligned) name += " unaligned";
  if (problem.reading == Reading::repacked) name += " repacked";
  return name;
}

std::string_view file_of(const Problem& problem, const Tiling& tiling) {
  if (problem.reading == Reading::repacked) return "gemm_repacking.cuh";
  return tiling.is_mma() ? "gemm_mma.cuh" : "gemm_fma.cuh";
}

Source source_of(const Problem& problem, const Tiling& tiling) {
  SourceWriter writer(file_of(problem, tiling), problem.form, {&problem.step});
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
  if (problem.reading == Reading::repacked)
    entries.push_back({.kernel = types.repacking, .parameters = {"Weights"}, .name = "repack"});
  return writer.finish(entries);
}

Launches prepare(KernelResources& resources, const Module& module,
                 const std::shared_ptr<const Problem>& problem, const Tiling& tiling,
                 bool backwards) {
  constexpr int kThreads = 128;
  std::vector<Launch> launches;
  if (problem->reading == Reading::repacked) {
    constexpr int kThreadBytes = 32;
    const int64_t blocks = ceil_div(problem->repacked_bytes(), kThreadBytes * kThreads);
    launches.push_back(launch_of(module, blocks, kThreads, 0, 1, "repack"));
  }
  launches.push_back(launch_of(module, tiling.tiles(*problem), tiling.threads(),
                               tiling.shared_bytes(), tiling.split));
  if (tiling.split > 1) {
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

size_t workspace_bytes(const Problem& problem, const Tiling& tiling) {
  if (problem.reading == Reading::repacked) return problem.repacked_bytes();
  const size_t part_bytes =
      problem.slices * problem.rows * round_up(problem.columns, 8) * sizeof(float);
  return tiling.split > 1 ? tiling.split * part_bytes : 0;
}

/// `handicap` multiplies the estimates.
void propose_tilings(Candidates& candidates, Reading reading, double handicap) {
  const auto problem =
      std::make_shared<const Problem>(candidates.step(), candidates.form(), reading);
  if (reading == Reading::repacked && (!problem->core || problem->repacked_bytes() == 0)) return;
  const bool backwards = candidates.walks_backwards(candidates.step());
  const bool takes_any_alignment = problem->step.as<Convolution>() || reading == Reading::unaligned;
  KernelResources& resources = candidates.resources();
  for (Tiling tiling : problem->core ? std::span<const Tiling>(kMmaTilings) : kFmaTilings)
    for (const int split : {1, 4, 16}) {
      tiling.split = split;
      if (!suits(*problem, tiling, candidates.target())) continue;
      candidates.add({.name = name_of(*problem, tiling),
                      .estimate = handicap * estimate(*problem, tiling, candidates.target()),
                      .source = [=] { return source_of(*problem, tiling); },
                      .prepare =
                          [=, &resources](const Module& module) {
                            return prepare(resources, module, problem, tiling, backwards);
                          },
                      .workspace_bytes = workspace_bytes(*problem, tiling),
                      // A larger image could outgrow the limit on the workspace.
                      .fits_any_size = split == 1 && takes_any_alignment,
                      .compile_seconds = tiling.compile_seconds()});
    }
}

}  // namespace

void propose(Candidates& candidates) {
  // These are the fallback where others have been proposed.
  const double fallback_handicap = 3;
  propose_tilings(candidates, Reading::in_place, candidates.is_empty() ? 1 : fallback_handicap);
  if (!candidates.step().as<MatrixProduct>()) return;
  if (candidates.is_general())
    propose_tilings(candidates, Reading::unaligned, fallback_handicap);
  else
    propose_tilings(candidates, Reading::repacked, 1);
}

}  // namespace ingot::cuda::gemm
