// Which of Winograd's convolutions suit a step, and how they are cut into tasks.
#include "backend/cpu/kernels/winograd.h"

namespace ingot::cpu {
namespace {

using Pair = Window2d::Pair;

/// Measured on Zen 3. The large inputs of stride 2 cost more.
double transform_cycles_per_vector(const WinogradLayout& layout) {
  return layout.stride > 1 ? 20 : 5;
}

double estimated_cycles(const Machine& machine, const Step& step, const WinogradLayout& layout) {
  const int64_t inputs = step.inputs[0].shape[1];
  const int64_t outputs = step.output().shape[1];
  const int64_t lanes = machine.routines.lanes;
  // A call costs as much as a few vectors.
  const int64_t vectors =
      (ceil_div(inputs, lanes) + 2) * layout.slabs.count() + ceil_div(outputs, lanes) + 2;
  const int64_t rows = layout.tiles * layout.positions / layout.plane_count();
  const Cuts cuts{layout.threads, layout.is_in_phases ? layout.threads : layout.slabs.count(),
                  layout.blocks.count()};
  double cycles = product_cycles(machine, rows,
                                 layout.plane_count() * inputs * round_up(outputs, lanes), cuts) +
                  transform_cycles_per_vector(layout) * layout.tiles * layout.positions * vectors;
  if (layout.is_in_phases) {
    // Fitted on 4 to 16 cores of a Xeon.
    constexpr double kCyclesPerSharedFloat = 0.4;
    constexpr double kCyclesPerPhase = 3000;
    cycles += kCyclesPerSharedFloat * layout.tiles * layout.positions * (inputs + outputs) +
              3 * kCyclesPerPhase * layout.blocks.count() * layout.threads;
  }
  return cycles;
}

std::vector<Pair> tiles_for(const Pair& size) {
  if (size == Pair{3, 3}) return {{4, 4}, {6, 6}, {8, 8}};
  if (size == Pair{5, 5}) return {{6, 6}, {8, 8}};
  const int64_t length = size[0] * size[1];
  if (std::min(size[0], size[1]) > 1 || (length != 3 && length != 5 && length != 7)) return {};
  const int64_t tile = length == 3 ? 6 : 8;
  return {size[0] == 1 ? Pair{1, tile} : Pair{tile, 1}};
}

std::vector<WinogradVariant> variants_for(const Window2d& window) {
  using enum WinogradSharing;
  if (window.size == Pair{3, 3} && window.stride == Pair{2, 2})
    return {{{7, 7}, tiles, 48}, {{15, 15}, tiles, 12}};
  if (window.stride != Pair{1, 1}) return {};
  std::vector<WinogradVariant> variants;
  for (const Pair& tile : tiles_for(window.size))
    variants.insert(
        variants.end(),
        {{tile, tiles, 24}, {tile, tiles, 48}, {tile, channels, 54}, {tile, positions, 256}});
  return variants;
}

}  // namespace

WinogradLayout::WinogradLayout(const Machine& machine, const Step& step,
                               const WinogradVariant& variant)
    : tile(variant.tile), is_in_phases(variant.sharing == WinogradSharing::positions) {
  const Image input(step.inputs[0]);
  const Image output(step.output());
  const Pair& size = step.as<Convolution>()->window.size;
  stride = step.as<Convolution>()->window.stride[0];
  outputs = {(tile[0] - size[0]) / stride + 1, (tile[1] - size[1]) / stride + 1};
  planes = stride == 1 ? tile : Pair{outputs[0] + 2, outputs[1] + 2};
  grid = {ceil_div(output.height, outputs[0]), ceil_div(output.width, outputs[1])};
  positions = tile[0] * tile[1];
  tiles = output.batch * grid[0] * grid[1];
  threads = useful_threads(machine, step);
  const int64_t wanted_slabs =
      variant.sharing == WinogradSharing::channels
          ? balanced_slabs(threads, plane_count() * output.channels, positions * tiles)
          : 1;
  // Narrow panels are slower, but better than fetching the same weights in several threads.
  chunk = std::max<int64_t>(machine.routines.panel_width, 32);
  while (wanted_slabs > 1 && chunk > kMostLanes && chunk * wanted_slabs > output.channels)
    chunk /= 2;
  panel_width = std::min(chunk, machine.routines.panel_width);
  slabs = Partition(output.channels, wanted_slabs, chunk);
  const int64_t fewest_blocks = ceil_div(tiles, variant.block_tiles);
  blocks =
      Partition(tiles, is_in_phases ? fewest_blocks
                                    : Cuts::even_blocks(fewest_blocks, threads, slabs.count()));
  kept_chunks = is_in_phases ? ceil_div(output.channels, chunk) : 1;
  // The odd cache line keeps the positions of a tile from all falling into one set of the cache.
  tile_pitch = round_up(input.channels, kMostLanes);
  input_pitch = blocks.largest() * tile_pitch | kMostLanes;
  product_pitch = blocks.largest() * chunk | kMostLanes;
}

std::vector<Candidate> winograd_candidates(const SharedMachine& machine, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  const Window2d& window = convolution.window;
  if (is_integer(step) || convolution.groups != 1 || window.dilation != Pair{1, 1}) return {};

  std::vector<Candidate> candidates;
  for (const WinogradVariant& variant : variants_for(window)) {
    constexpr std::array kSharings = {"tiles", "channels", "positions"};
    const WinogradLayout layout(*machine, step, variant);
    if (layout.is_in_phases && machine->pool.size() <= 2) continue;
    const std::string name =
        fmt::format("winograd {}x{} {} by {}", variant.tile[0], variant.tile[1],
                    variant.block_tiles, kSharings[static_cast<size_t>(variant.sharing)]);
    Tactic tactic{.name = name,
                  .make = [=, &step] { return make_winograd(machine, step, layout); }};
    const int64_t workspaces = layout.is_in_phases ? 1 : machine->pool.size();
    tactic.workspace_bytes = workspaces * layout.block_floats() * sizeof(float);
    candidates.push_back({std::move(tactic), estimated_cycles(*machine, step, layout)});
  }
  return candidates;
}

}  // namespace ingot::cpu
