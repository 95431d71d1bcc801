#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/tactics/packing.h"
#include "core/shape.h"

// The ways in which conv_wgmma.cuh can divide a convolution, and what each should cost.
namespace ingot::cuda::wgmma {

/// One convolution, or two of one output shape whose results are added.
struct Problem {
  Problem(const Step& main, const Step* shortcut);
  Problem(const Problem&) = delete;

  const Window2d& window() const { return step.as<Convolution>()->window; }
  int64_t steps_of(const Step& part) const;
  int64_t steps() const { return steps_of(step) + (other ? steps_of(*other) : 0); }

  Shape output_shape;
  /// The output's shape with the padding that a halo computes too, if there can be one. The padding
  /// after a row or an image is that before the next.
  std::optional<Shape> padded_shape;
  Step step;
  GroupedProduct product{step};
  std::optional<Step> other;
  int element_bytes = static_cast<int>(size_of(step.inputs[0].type));
  int row_bytes;
  int step_channels;
  /// One that follows, as `as_norm_of_rows` gives it.
  std::optional<Step> norm;
  bool stores_result = true;
};

struct TileShape {
  int rows;
  int columns;
  int warpgroups;
  /// Whether two warpgroups take turns at whole tiles.
  bool alternates = false;
};

/// The members mean what the kernel's constants of the same names do.
struct Tiling : TileShape {
  const Problem* problem = nullptr;
  bool has_halo = false;
  bool takes_one_tile = false;
  int split = 1;
  int blocks_per_sm = 1;
  int stages = 0;
  int stage_steps = 1;

  int sums_per_thread() const { return rows * columns / (alternates ? 128 : warpgroups * 128); }
  bool borrows_registers() const {
    return warpgroups == 2 && blocks_per_sm == 1 && sums_per_thread() > 64;
  }
  int threads() const { return warpgroups * 128 + (borrows_registers() ? 128 : 32); }
  int register_limit() const;
  /// Those left if a thread holds its share of the epilogue's operands while it multiplies.
  int spare_registers() const;
  /// A lane stores 16 bytes at a time where the tile is wide enough.
  int vector() const;

  int64_t product_rows() const;
  int64_t tiles_across() const;
  int64_t tiles() const;
  int cluster() const { return problem->norm ? static_cast<int>(tiles_across()) : split; }
  int64_t taps_per_load() const { return has_halo ? problem->window().taps() : 1; }
  int64_t loaded_pixels() const;
  /// The most that one block makes for a tile.
  int64_t loads() const { return ceil_div(problem->steps() / taps_per_load(), split); }
  int64_t tile_stages() const { return loads() * taps_per_load() / stage_steps; }
  bool is_resident() const { return takes_one_tile && stages >= tile_stages(); }
  bool keeps_weights() const { return !takes_one_tile && stages % tile_stages() == 0; }
  int64_t slots() const;
  int64_t shared_bytes() const;

  std::string name() const;
  /// In cycles.
  double estimate(const Target& target) const;
  /// Most of the code is the epilogue, which is unrolled over a thread's sums.
  double compile_seconds() const { return 0.16 + 0.0045 * sums_per_thread(); }
};

/// Which tilings there are does not depend on the batch size.
std::vector<Tiling> tilings_for(const Problem& problem, const Target& target);

}  // namespace ingot::cuda::wgmma
