#include "backend/cuda/tactics/wgmma_tiling.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"

namespace ingot::cuda::wgmma {
namespace {

constexpr TileShape kShapes[] = {
    {64, 32, 1},         {64, 64, 1},        {64, 96, 1},        {64, 128, 1},
    {64, 256, 1},        {128, 32, 2},       {128, 64, 2},       {128, 96, 2},
    {128, 128, 2},       {128, 192, 2},      {128, 256, 2},      {256, 32, 2},
    {256, 64, 2},        {256, 96, 2},       {256, 128, 2},      {128, 64, 2, true},
    {128, 128, 2, true}, {128, 96, 2, true}, {64, 256, 2, true}, {64, 192, 2, true}};

std::optional<Shape> shape_with_padding(const Window2d& window, const View& input, Shape shape) {
  constexpr int64_t kMostUnrolledTaps = 49;
  if (window.taps() == 1 || window.taps() > kMostUnrolledTaps ||
      window.stride != Window2d::Pair{1, 1})
    return std::nullopt;
  const int64_t pixels = shape[2] * shape[3];
  for (const size_t axis : {0, 1}) {
    const int64_t before = window.pad_before[axis];
    const int64_t size = input.shape[2 + axis];
    const int64_t after =
        shape[2 + axis] + (window.size[axis] - 1) * window.dilation[axis] - size - before;
    shape[2 + axis] = std::max(shape[2 + axis], size + std::max(before, after));
    if (shape[2 + axis] - size - before > 127) return std::nullopt;  // the copy engine's limit
  }
  // The kernel counts rows in 31 bits, and the backend takes half as many output pixels.
  return shape[2] * shape[3] < 2 * pixels ? std::optional(shape) : std::nullopt;
}

/// Tiles that would be largely empty are left out, as are odd widths that bring nothing.
bool suits(const TileShape& shape, int64_t columns) {
  const int64_t covered = round_up(columns, shape.columns);
  return shape.columns == 32 || (covered * 3 <= round_up(columns, 32) * 4 &&
                                 (shape.columns % 3 != 0 || covered <= round_up(columns, 128)));
}

/// A cluster must have all of some rows, and a lane their values beside the norm's operands.
bool suits_norm(const Tiling& tiling, const Step& norm) {
  constexpr int kLargestCluster = 8;
  const int bytes =
      std::max(operand_bytes(norm).by_element, operand_bytes(tiling.problem->step).by_element);
  const int operands = bytes * tiling.sums_per_thread() / 4;
  return !tiling.has_halo && tiling.split == 1 && tiling.cluster() <= kLargestCluster &&
         tiling.problem->product.columns % tiling.columns == 0 &&
         tiling.sums_per_thread() + std::max(operands + 56, 80) <= tiling.register_limit();
}

bool is_possible(const Tiling& tiling) {
  if (tiling.problem->norm && !suits_norm(tiling, *tiling.problem->norm)) return false;
  constexpr int64_t kMostLoadedPixels = 1024;
  const int64_t steps = tiling.problem->steps();
  if (tiling.takes_one_tile &&
      (tiling.alternates || tiling.columns > 128 || tiling.rows > (tiling.split > 1 ? 64 : 128)))
    return false;
  if (tiling.split > 1 &&
      (steps < 2L * tiling.split || steps / tiling.taps_per_load() < tiling.split))
    return false;
  return (!tiling.alternates || tiling.blocks_per_sm == 1) &&
         tiling.sums_per_thread() + (tiling.problem->element_bytes == 1 ? 64 : 40) <=
             tiling.register_limit() &&
         tiling.loaded_pixels() <=
             std::min(kMostLoadedPixels, tiling.rows * tiling.taps_per_load());
}

/// Gives the tiling the deepest ring that is of use and fits, if there is one.
bool fit_ring(Tiling& tiling, const Target& target) {
  constexpr int64_t kMostStages = 18;
  constexpr int64_t kLargestStage = 24 << 10;
  const int64_t room =
      (target.shared_bytes + 1024) / tiling.blocks_per_sm - 1024;  // the driver keeps 1 KiB a block
  if (tiling.takes_one_tile) {
    tiling.stage_steps = static_cast<int>(tiling.taps_per_load());
    tiling.stages = static_cast<int>(tiling.loads());
    // One that holds all its steps is the same however many could share a multiprocessor.
    if (tiling.stages <= kMostStages && tiling.shared_bytes() <= room)
      return tiling.blocks_per_sm == 1;
    if (tiling.split == 1) return false;
  }

  // With a halo, a stage is a row of taps if that is not too coarse.
  const int64_t row = tiling.has_halo ? tiling.problem->window().size[1] : 1;
  tiling.stage_steps =
      static_cast<int>(row * tiling.columns * tiling.problem->row_bytes <= kLargestStage ? row : 1);
  // Tile after tile runs best with a few more stages than a short tile has.
  const int64_t needed = tiling.tile_stages();
  const int64_t least = tiling.has_halo ? 2 : tiling.alternates ? 8 : 4;
  tiling.stages = static_cast<int>(std::clamp(needed, least, kMostStages));
  while (tiling.stages >= 2 && tiling.shared_bytes() > room) --tiling.stages;
  if (needed > 2 && tiling.stages > needed && tiling.stages % needed == 1) --tiling.stages;
  return tiling.stages >= (needed > 2 ? 3 : 2);
}

}  // namespace

Problem::Problem(const Step& main, const Step* shortcut)
    : output_shape(main.output().shape), step(with_output_order(main, kChannelsLast)) {
  if (shortcut)
    other = *shortcut;
  else
    padded_shape = shape_with_padding(window(), step.inputs[0], output_shape);
  const int64_t bytes =
      std::max(product.channels, other ? other->inputs[0].shape[1] : 0) * element_bytes;
  row_bytes = bytes > 64 ? 128 : bytes > 32 ? 64 : 32;
  step_channels = row_bytes / element_bytes;
}

int64_t Problem::steps_of(const Step& part) const {
  return part.as<Convolution>()->window.taps() *
         ceil_div(GroupedProduct(part).channels, step_channels);
}

int Tiling::register_limit() const {
  if (borrows_registers()) return 232;
  // Registers come in eights, and warps in fours, one for each quarter of a multiprocessor.
  return std::min(
      static_cast<int>(65536 / round_up(static_cast<int64_t>(threads()) * blocks_per_sm, 128)) / 8 *
          8,
      255);
}

int Tiling::spare_registers() const {
  const int others = borrows_registers() ? 40 : 56;
  const OperandBytes bytes = operand_bytes(problem->step);
  const int operands = (bytes.by_element * sums_per_thread() + bytes.by_column * vector()) / 4;
  return register_limit() - sums_per_thread() - operands - others;
}

int Tiling::vector() const {
  const GroupedProduct& product = problem->product;
  const bool stores_bytes = size_of(problem->step.output().type) == 1;
  return stores_bytes && columns % 64 == 0 && (product.groups == 1 || product.columns % 16 == 0)
             ? 16
             : 8;
}

int64_t Tiling::product_rows() const {
  if (!has_halo) return problem->product.rows;
  const Shape& padded = problem->padded_shape.value();
  const Shape& real = problem->output_shape;
  return ((real[0] - 1) * padded[2] + real[2] - 1) * padded[3] + real[3];
}

int64_t Tiling::tiles_across() const {
  return problem->product.groups * ceil_div(problem->product.columns, columns);
}
int64_t Tiling::tiles() const { return ceil_div(product_rows(), rows) * tiles_across(); }

int64_t Tiling::loaded_pixels() const {
  if (!has_halo) return rows;
  const Window2d& window = problem->window();
  return rows + (window.size[0] - 1) * window.dilation[0] * problem->padded_shape.value()[3] +
         (window.size[1] - 1) * window.dilation[1];
}

int64_t Tiling::slots() const {
  const int64_t for_any_run = ceil_div(stages - 1, taps_per_load() / stage_steps) + 1;
  return takes_one_tile ? std::min(for_any_run, loads()) : for_any_run;
}

int64_t Tiling::shared_bytes() const {
  constexpr int64_t kBarrierBytes = 512;
  const int64_t partial_sums = split > 1 ? 4L * rows * columns : 0;
  // Each warp has two mailboxes, with two floats for each of its rows from each block, and a
  // barrier.
  const int64_t warp_rows = rows / (alternates ? 4 : 4 * warpgroups);
  const int64_t mailboxes = problem->norm ? 8L * warpgroups * (warp_rows * cluster() + 1) * 8 : 0;
  return slots() * round_up(loaded_pixels() * problem->row_bytes, 1024) +
         static_cast<int64_t>(stages) * stage_steps * columns * problem->row_bytes + kBarrierBytes +
         partial_sums + mailboxes;
}

std::string Tiling::name() const {
  std::string name = fmt::format("wgmma {}x{}", rows, columns);
  if (alternates) name += " in turns";
  if (has_halo) name += " halo";
  if (split > 1) name += fmt::format(" split {}", split);
  name +=
      is_resident() ? " resident" : fmt::format(" ring {}x{}", stages * stage_steps, blocks_per_sm);
  if (problem->other) name += " with shortcut";
  if (problem->norm) name += " with norm";
  return name;
}

/// The rates are roughly an H100's.
double Tiling::estimate(const Target& target) const {
  constexpr double kCacheBytesPerCycle = 60;
  constexpr double kSharedBytesPerCycle = 128;
  constexpr double kLoadLatency = 1000;
  const double area = rows * columns;
  const double bytes = problem->row_bytes;
  const auto steps = static_cast<double>(loads() * taps_per_load());
  const double depth = stages * stage_steps;
  // Wide clusters leave some multiprocessors of each group idle.
  const double usable = target.multiprocessors * (problem->norm && cluster() > 2 ? 0.91 : 1);
  const double load = static_cast<double>(tiles() * split) / usable;
  const double waves = std::ceil(load);

  // A block with one tile has a ring of weights before it starts, and some rings keep theirs.
  const double fetched_weights = keeps_weights() ? 0
                                 : waves > 1     ? 1
                                                 : std::max(1 - depth / steps, 0.0);
  const auto pixels = static_cast<double>(loaded_pixels());
  const double loaded =
      (pixels / static_cast<double>(taps_per_load()) + columns * fetched_weights) * bytes;
  const double step = std::max({area * bytes / 4096, loaded / kCacheBytesPerCycle,
                                ((rows + area / 64) * bytes + loaded / 2) / kSharedBytesPerCycle,
                                is_resident() ? 30.0 : 150.0 / stage_steps});
  const double sharing = std::min<double>(blocks_per_sm, waves);
  const double refills = takes_one_tile && waves > 1
                             ? (waves - 1) * 2 * kLoadLatency
                             : std::max(steps * waves / sharing - depth, 0.0) *
                                   std::max(kLoadLatency / depth - step * sharing, 0.0);

  // Operands that are not held cost a short wait for each block of columns.
  const bool waits = !problem->step.operands.empty() && spare_registers() < 0;
  const double epilogue =
      200 + area / 16 + (waits ? 6.0 * columns : 0) + (problem->norm ? 700 + area / 12 : 0);
  const double gathering = split > 1 ? 700 + 50 * split + area / 16 : 0;
  const double products = steps * step;
  const double exposed =
      alternates || sharing > 1 ? std::max(epilogue / 2 - products / 2, epilogue / 8) : epilogue;
  // Blocks that may share a multiprocessor often do, even while others are idle.
  const double crowding = blocks_per_sm > 1 && waves == 1 ? 1 + load * load / 2 : 1;
  return (is_resident() ? 1800 : 2000) + pixels * bytes / kCacheBytesPerCycle + refills +
         crowding * (waves * (products + gathering) + (waves - 1) * exposed +
                     epilogue * (alternates ? 1.5 : 1));
}

std::vector<Tiling> tilings_for(const Problem& problem, const Target& target) {
  std::vector<Tiling> tilings;
  for (const TileShape& shape : kShapes)
    for (const bool has_halo : {true, false}) {
      if (!suits(shape, problem.product.columns) || (has_halo && !problem.padded_shape)) continue;
      for (const auto& [takes_one_tile, split] :
           {std::pair{false, 1}, {true, 1}, {true, 2}, {true, 4}})
        for (const int blocks_per_sm : {2, 3, 1})
          if (Tiling tiling{shape, &problem, has_halo, takes_one_tile, split, blocks_per_sm};
              target.may_fit_cluster(tiling.cluster()) && is_possible(tiling) &&
              fit_ring(tiling, target))
            tilings.push_back(tiling);
    }
  return tilings;
}

}  // namespace ingot::cuda::wgmma
