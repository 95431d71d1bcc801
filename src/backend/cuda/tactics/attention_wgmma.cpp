// Tactics for attention_wgmma.cuh.
#include <algorithm>

#include "backend/cuda/tactics/attention_problem.h"
#include "backend/cuda/tactics/tactics.h"
#include "backend/cuda/tactics/tensor_maps.h"
#include "core/shape.h"

namespace ingot::cuda::attention_wgmma {
namespace {

constexpr int kPanelChannels = 64;

struct Tiling {
  int warpgroups;
  int keys;
  bool takes_turns;
  bool splits_keys = false;
  int stages = 3;

  int teams() const { return splits_keys ? warpgroups : 1; }
  int queries() const { return 64 * warpgroups / teams(); }
  int blocks_per_sm() const { return warpgroups == 1 ? 2 : 1; }
  int threads() const { return 128 * warpgroups + (warpgroups > 1 ? 128 : 32); }
  int register_limit() const { return warpgroups == 2 ? 232 : 160; }
  int64_t query_tiles(const AttentionProblem& problem) const {
    return ceil_div(problem.queries, queries());
  }

  /// The scores, the weights and the sums, and what else a thread holds.
  int64_t registers(const AttentionProblem& problem) const {
    const int others = problem.has_grid_mask ? 60 : problem.has_mask ? 48 : 32;
    return keys / 2 + keys / 4 + round_up(problem.value_depth, kPanelChannels) / 2 + others;
  }
  int64_t shared_bytes(const AttentionProblem& problem) const {
    constexpr int64_t kBarrierBytes = 256;
    const int64_t key_bytes = 2 * round_up(problem.depth, kPanelChannels);
    const int64_t value_bytes = 2 * round_up(problem.value_depth, kPanelChannels);
    const int64_t query_bytes = (splits_keys ? 1 : 2) * key_bytes * queries();
    return teams() * (query_bytes + (key_bytes + value_bytes) * stages * keys + kBarrierBytes);
  }
};

constexpr Tiling kTilings[] = {{1, 64, false},      {1, 128, false},       {2, 64, true},
                               {2, 128, true},      {2, 208, false},       {3, 96, true},
                               {3, 128, true},      {2, 128, false, true}, {3, 128, false, true},
                               {3, 64, false, true}};

/// Gives the tiling as many stages as fit, if that is enough.
bool fit(Tiling& tiling, const AttentionProblem& problem, const Target& target) {
  const int64_t room = (target.shared_bytes + 1024) / tiling.blocks_per_sm() -
                       1024;  // the driver keeps 1 KiB a block
  if (tiling.shared_bytes(problem) > room) --tiling.stages;
  const bool has_keys_for_all = problem.form == Form::fixed && !problem.band &&
                                ceil_div(problem.keys, tiling.keys) >= tiling.teams();
  if (tiling.splits_keys && !has_keys_for_all) return false;
  return tiling.shared_bytes(problem) <= room &&
         tiling.registers(problem) <= tiling.register_limit();
}

/// The rates are an H100's.
double estimate(const AttentionProblem& problem, const Tiling& tiling, const Target& target) {
  const int64_t waves =
      ceil_div(problem.heads * tiling.query_tiles(problem), target.multiprocessors);
  const int64_t channels =
      round_up(problem.depth, 16) + round_up(problem.value_depth, kPanelChannels);
  const int64_t key_tile_cycles = 100 + tiling.keys * channels / 26;
  const int64_t warpgroup_cycles =
      600 +
      ceil_div(problem.keys_for(tiling.queries()), tiling.keys * tiling.teams()) * key_tile_cycles;
  // Three warpgroups hide each other's softmax best, and a lone one has none to overlap with.
  const double share = tiling.warpgroups == 3 ? 2.5 : tiling.warpgroups;
  const double busy = std::max(static_cast<double>(waves) * share, 1.5);
  return 3200 + (tiling.splits_keys ? 2000.0 * static_cast<double>(waves) - 1500 : 0) +
         busy * static_cast<double>(warpgroup_cycles);
}

Source source_of(const AttentionProblem& problem, const Tiling& tiling) {
  const Step& step = problem.step;
  SourceWriter writer("attention_wgmma.cuh", problem.form, {&step});
  const std::string settings =
      config("WgmmaAttentionConfig", {{"warpgroups", tiling.warpgroups},
                                      {"tile_keys", tiling.keys},
                                      {"stages", tiling.stages},
                                      {"takes_turns", tiling.takes_turns},
                                      {"splits_keys", tiling.splits_keys},
                                      {"blocks_per_sm", tiling.blocks_per_sm()},
                                      {"heads", step.output().shape[1]}});
  const std::string kernel = instance(
      "WgmmaAttention", {settings, problem.write(writer), writer.size(tiling.query_tiles(problem)),
                         writer.wgmma(problem.core, tiling.keys)});
  return writer.finish({kernel, {"AttentionArguments", "TensorMap", "TensorMap", "TensorMap"}});
}

Launches prepare(const Module& module, const std::shared_ptr<const AttentionProblem>& problem,
                 const Tiling& tiling, const Target& target) {
  const int64_t room = int64_t{target.multiprocessors} * tiling.blocks_per_sm();
  const int64_t tiles = problem->heads * tiling.query_tiles(*problem);
  const int64_t blocks = tiling.splits_keys ? tiles : std::min(tiles, room);
  const Launch launch = launch_of(module, blocks, tiling.threads(), tiling.shared_bytes(*problem));
  return [=](const Addresses& at) {
    auto map = [&](size_t input, int rows) {
      const View& view = problem->step.inputs[input];
      return map_heads(view, at.of(view), {problem->core.map_type, rows, kPanelChannels});
    };
    return std::vector{launch.with(arguments_of(problem->step, at, problem->heads),
                                   problem->extra_arguments(at), map(0, tiling.queries()),
                                   map(1, tiling.keys), map(2, tiling.keys))};
  };
}

}  // namespace

void propose(Candidates& candidates) {
  const Target& target = candidates.target();
  const std::span factors = std::span(candidates.step().inputs).first(3);
  const DataType factor = candidates.step().as<Attention>()->arithmetic.factor;
  const auto suits = [&](const View& view) { return view.type == factor && fits_head_map(view); };
  if (!target.has_wgmma() || !std::ranges::all_of(factors, suits)) return;
  const auto problem =
      std::make_shared<const AttentionProblem>(candidates.step(), candidates.form());
  if (problem->has_free_grid()) return;
  for (Tiling tiling : kTilings) {
    if (!fit(tiling, *problem, target)) continue;
    candidates.add(
        {.name = fmt::format("attention on wgmma {}x{}{}{}", tiling.queries(), tiling.keys,
                             tiling.takes_turns ? " in turns" : "",
                             tiling.splits_keys ? fmt::format(" split {}", tiling.teams()) : ""),
         .estimate = estimate(*problem, tiling, target),
         .source = [=] { return source_of(*problem, tiling); },
         .prepare = [=](const Module& module) { return prepare(module, problem, tiling, target); },
         .family = "attention on wgmma"});
  }
}

}  // namespace ingot::cuda::attention_wgmma
