// Tactics for attention.cuh.
#include <cmath>

#include "backend/cuda/tactics/attention_problem.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda::attention {
namespace {

struct Tiling {
  int warps;
  int keys;
  int slabs = 1;
  int split = 1;

  int64_t queries() const { return 16L * warps * slabs; }
  int64_t query_tiles(const AttentionProblem& problem) const {
    return ceil_div(problem.queries, queries());
  }
  int64_t blocks(const AttentionProblem& problem) const {
    return problem.heads * query_tiles(problem);
  }
  /// Each thread leaves its sums, and two numbers for each of its two rows.
  size_t workspace_bytes(const AttentionProblem& problem) const {
    const int64_t floats = round_up(problem.value_depth, 16) / 2 + 4;
    return split > 1 ? blocks(problem) * split * warps * 32 * floats * sizeof(float) : 0;
  }
  std::string name() const {
    return fmt::format("attention {}x{}{}{}", queries(), keys, slabs > 1 ? " tall" : "",
                       split > 1 ? fmt::format(" split {}", split) : "");
  }
  int64_t stages(const AttentionProblem& problem) const {
    return problem.form == Form::fixed && problem.keys <= keys ? 1 : 2;
  }
  int64_t shared_bytes(const AttentionProblem& problem) const {
    constexpr int64_t kPaddingBytes = 16;
    const int64_t pitch = round_up(problem.depth, 16) * problem.factor_bytes + kPaddingBytes;
    const int64_t value_pitch =
        round_up(problem.value_depth, 16) * problem.factor_bytes + kPaddingBytes;
    return pitch * queries() + stages(problem) * keys * (pitch + value_pitch);
  }
};

/// It serves few queries with many keys, as in a decoder.
bool suits_split(const AttentionProblem& problem, const Tiling& tiling) {
  constexpr int64_t kMostQueries = 1024;
  return problem.form == Form::fixed && !problem.band && tiling.slabs == 1 && tiling.warps == 4 &&
         tiling.keys <= 64 && problem.queries <= kMostQueries && problem.keys > 256 &&
         problem.keys >= int64_t{tiling.split} * tiling.keys;
}

bool suits(const AttentionProblem& problem, const Tiling& tiling, const Target& target) {
  if (tiling.split > 1 && !suits_split(problem, tiling)) return false;
  const int64_t depth = problem.depth_in_halves();
  const bool needs_more_registers = depth > 64 || problem.has_free_grid();
  const bool is_tall = tiling.slabs > 1;
  const bool is_deep = depth > (is_tall ? 64 : 128);
  const int64_t most_keys = is_deep ? 32 : needs_more_registers || is_tall ? 64 : 112;
  const bool has_wide_heads = std::max(problem.depth, problem.value_depth) > 64;
  const int most_slabs = has_wide_heads || problem.has_grid_mask ? 1 : 2;
  const bool outgrows_registers = tiling.keys > most_keys || tiling.slabs > most_slabs;
  if (outgrows_registers || tiling.shared_bytes(problem) > target.shared_bytes) return false;
  // Warps without queries still load, which counts where a few blocks have many keys.
  const bool needs_loaders =
      tiling.split > 1 || (problem.heads < target.multiprocessors && problem.keys > 256);
  const bool has_idle_warp = tiling.warps > 1 && !(needs_loaders && tiling.slabs == 1) &&
                             tiling.queries() - 16L * tiling.slabs >= problem.queries;
  const bool is_half_empty = tiling.keys > 32 && tiling.keys >= 2 * problem.keys;
  return problem.form == Form::general || (!has_idle_warp && !is_half_empty);
}

double estimate(const AttentionProblem& problem, const Tiling& tiling, const Target& target) {
  // The second slab costs less than the first, as it shares its loads.
  const int64_t work = (3 + tiling.slabs + 2 * (4 / tiling.warps)) * problem.factor_bytes / 2;
  const int64_t tile_cycles = 200 + tiling.keys * (problem.depth + problem.value_depth) * work / 32;
  const int64_t blocks = tiling.blocks(problem) * tiling.split;
  const int64_t warps_per_scheduler =
      ceil_div(ceil_div(blocks, target.multiprocessors) * tiling.warps, 4);
  const int64_t tiles =
      ceil_div(ceil_div(problem.keys_for(tiling.queries()), tiling.keys), tiling.split);
  const double merging = tiling.split > 1 ? 2500 + 150 * tiling.split : 0;
  return 2500 + static_cast<double>(tiles * tile_cycles * (1 + warps_per_scheduler)) / 2 + merging;
}

Source source_of(const AttentionProblem& problem, const Tiling& tiling) {
  const std::vector<View>& inputs = problem.step.inputs;
  SourceWriter writer("attention.cuh", problem.form, {&problem.step});
  const std::string settings = config("AttentionConfig", {{"warps", tiling.warps},
                                                          {"slabs", tiling.slabs},
                                                          {"tile_keys", tiling.keys},
                                                          {"stages", tiling.stages(problem)},
                                                          {"split", tiling.split}});
  const std::string kernel =
      instance("Attention",
               {settings, problem.write(writer), writer.size(tiling.query_tiles(problem)),
                writer.matrix(inputs[0], Columns::fixed), writer.matrix(inputs[1], Columns::fixed),
                writer.matrix(inputs[2], Columns::fixed)});
  std::vector<SourceWriter::Entry> entries{{kernel, {"AttentionArguments"}}};
  if (tiling.split > 1)
    entries.push_back({kernel + "::MergeParts", {"AttentionArguments"}, 1, "merge"});
  return writer.finish(entries);
}

Launches prepare(const Module& module, const std::shared_ptr<const AttentionProblem>& problem,
                 const Tiling& tiling) {
  const int64_t blocks = tiling.blocks(*problem);
  const int threads = tiling.warps * 32;
  std::vector launches{
      launch_of(module, blocks, threads, tiling.shared_bytes(*problem), tiling.split)};
  if (tiling.split > 1) launches.push_back(launch_of(module, blocks, threads, 0, 1, "merge"));
  return [=](const Addresses& at) {
    std::vector<Launch> ready;
    for (const Launch& launch : launches)
      ready.push_back(launch.with(arguments_of(problem->step, at, problem->heads),
                                  problem->extra_arguments(at)));
    return ready;
  };
}

}  // namespace

bool can_fuse(const Step& step, const Target& target) {
  // A warp keeps its queries and its sums in registers.
  constexpr int64_t kMostDepth = 256;
  constexpr Tiling kSmallest{1, 32};
  const Attention& attention = *step.as<Attention>();
  if (attention.arithmetic == kFloat32 || !std::isfinite(attention.scale)) return false;
  const AttentionProblem problem(step, Form::general);
  return problem.depth_in_halves() <= kMostDepth && suits(problem, kSmallest, target);
}

void propose(Candidates& candidates) {
  const auto problem =
      std::make_shared<const AttentionProblem>(candidates.step(), candidates.form());
  for (const auto& [warps, slabs] : {std::pair{1, 1}, {2, 1}, {4, 1}, {7, 1}, {8, 1}, {4, 2}})
    for (const int keys : {32, 64, 112})
      for (const int split : {1, 4, 8, 16, 32}) {
        const Tiling tiling{warps, keys, slabs, split};
        if (!suits(*problem, tiling, candidates.target())) continue;
        candidates.add(
            {.name = tiling.name(),
             .estimate = estimate(*problem, tiling, candidates.target()),
             .source = [=] { return source_of(*problem, tiling); },
             .prepare = [=](const Module& module) { return prepare(module, problem, tiling); },
             .workspace_bytes = tiling.workspace_bytes(*problem)});
      }
}

}  // namespace ingot::cuda::attention
