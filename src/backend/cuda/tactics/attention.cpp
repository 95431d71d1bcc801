// Tactics for attention.cuh.
#include <cmath>

#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/shape.h"

namespace ingot::cuda {

bool can_fuse_attention(const Step& step) {
  // A warp keeps its queries and its sums in registers.
  return step.as<Attention>()->arithmetic == kFloat16 &&
         std::isfinite(step.as<Attention>()->scale) && step.inputs[0].shape[3] <= 128 &&
         step.inputs[2].shape[3] <= 128;
}

void propose_attention(Candidates& candidates) {
  const auto step = std::make_shared<const Step>(candidates.step());
  const Shape& shape = step->output().shape;
  const int64_t heads = shape[0] * shape[1], queries = shape[2], keys = step->inputs[1].shape[2],
                depth = step->inputs[0].shape[3], value_depth = shape[3];

  for (const int warps : {1, 2, 4, 7, 8})
    for (const int tile_keys : {32, 64, 112}) {
      const int64_t key_tiles = ceil_div(keys, tile_keys), pitch = round_up(depth, 16) + 8,
                    value_pitch = round_up(value_depth, 16) + 8;
      const int64_t shared_bytes = 2 * (pitch * warps * 16 + std::min<int64_t>(key_tiles, 2) *
                                                                 tile_keys * (pitch + value_pitch));
      if (shared_bytes > candidates.target().shared_bytes ||
          (tile_keys > 64 && std::max(depth, value_depth) > 64))
        continue;
      if ((warps > 1 && (warps - 1) * 16 >= queries) || (tile_keys > 32 && tile_keys >= 2 * keys))
        continue;
      const int64_t blocks = heads * ceil_div(queries, warps * 16L);

      auto source = [=] {
        return SourceWriter({step.get()})
            .constants({{"kWarps", warps},
                        {"kTileKeys", tile_keys},
                        {"kQueries", queries},
                        {"kKeys", keys},
                        {"kDepth", depth},
                        {"kValueDepth", value_depth},
                        {"kHasMask", step->inputs.size() > 3},
                        {"kZeroesEmptyRows", step->as<Attention>()->zeroes_empty_rows}})
            .line(fmt::format("constexpr float scale() {{ return {}; }}",
                              literal(step->as<Attention>()->scale, DataType::float32)))
            .alias("Queries", matrix_type(step->inputs[0]))
            .alias("Keys", matrix_type(step->inputs[1]))
            .alias("Values", matrix_type(step->inputs[2]))
            .alias("Mask", matrix_type(step->inputs.back()))
            .epilogue("Epilogue", *step)
            .finish("attention.cuh");
      };
      auto prepare = [=](const Module& module) -> Launches {
        return
            [=, launch = launch_of(module, blocks, warps * 32, shared_bytes)](const Addresses& at) {
              return std::vector{launch.with(arguments_of(*step, at, heads))};
            };
      };
      const int64_t tile_cycles = 200 + tile_keys * (depth + value_depth) * (2 + 4 / warps) / 16;
      const int64_t warps_per_scheduler =
          ceil_div(ceil_div(blocks, candidates.target().multiprocessors) * warps, 4);
      candidates.add(
          {fmt::format("attention {}x{}", warps * 16, tile_keys),
           2500 + static_cast<double>(key_tiles * tile_cycles * (1 + warps_per_scheduler)) / 2,
           source, prepare});
    }
}

}  // namespace ingot::cuda
