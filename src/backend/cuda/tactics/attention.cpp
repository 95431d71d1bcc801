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

  int64_t queries() const { return 16L * warps * slabs; }
  int64_t query_tiles(const AttentionProblem& problem) const {
    return ceil_div(problem.queries, queries());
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

bool suits(const AttentionProblem& problem, const Tiling& tiling, const Target& target) {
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
  const bool needs_loaders = problem.heads < target.multiprocessors && problem.keys > 256;
  const bool has_idle_warp = tiling.warps > 1 && !(needs_loaders && tiling.slabs == 1) &&
                             tiling.queries() - 16L * tiling.slabs >= problem.queries;
  const bool is_half_empty = tiling.keys > 32 && tiling.keys >= 2 * problem.keys;
  return problem.form == Form::general || (!has_idle_warp && !is_half_empty);
}

double estimate(const AttentionProblem& problem, const Tiling& tiling, const Target& target) {
  // The second slab costs less than the first, as it shares its loads.
  const int64_t work = (3 + tiling.slabs + 2 * (4 / tiling.warps)) * problem.factor_bytes / 2;
  const int64_t tile_cycles = 200 + tiling.keys * (problem.depth + problem.value_depth) * work / 32;
  const int64_t blocks = problem.heads * tiling.query_tiles(problem);
  const int64_t warps_per_scheduler =
      ceil_div(ceil_div(blocks, target.multiprocessors) * tiling.warps, 4);
  return 2500 + static_cast<double>(ceil_div(problem.keys_for(tiling.queries()), tiling.keys) *
                                    tile_cycles * (1 + warps_per_scheduler)) /
                    2;
}

Source source_of(const AttentionProblem& problem, const Tiling& tiling) {
  const std::vector<View>& inputs = problem.step.inputs;
  SourceWriter writer("attention.cuh", problem.form, {&problem.step});
  const std::string settings = config("AttentionConfig", {{"warps", tiling.warps},
                                                          {"slabs", tiling.slabs},
                                                          {"tile_keys", tiling.keys},
                                                          {"stages", tiling.stages(problem)}});
  return writer.finish(
      {instance("Attention",
                {settings, problem.write(writer), writer.size(tiling.query_tiles(problem)),
                 writer.matrix(inputs[0], Columns::fixed), writer.matrix(inputs[1], Columns::fixed),
                 writer.matrix(inputs[2], Columns::fixed)}),
       {"AttentionArguments"}});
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
    for (const int keys : {32, 64, 112}) {
      const Tiling tiling{warps, keys, slabs};
      if (!suits(*problem, tiling, candidates.target())) continue;
      auto prepare = [=](const Module& module) -> Launches {
        const Launch launch = launch_of(module, problem->heads * tiling.query_tiles(*problem),
                                        tiling.warps * 32, tiling.shared_bytes(*problem));
        return [=](const Addresses& at) {
          return std::vector{launch.with(arguments_of(problem->step, at, problem->heads),
                                         problem->extra_arguments(at))};
        };
      };
      candidates.add({.name = fmt::format("attention {}x{}{}", tiling.queries(), keys,
                                          slabs > 1 ? " tall" : ""),
                      .estimate = estimate(*problem, tiling, candidates.target()),
                      .source = [=] { return source_of(*problem, tiling); },
                      .prepare = prepare});
    }
}

}  // namespace ingot::cuda::attention
