#pragma once

#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {

/// What the threads divide between them.
enum class WinogradSharing {
  /// A task transforms the input of a block of tiles, and takes it through all the weights.
  tiles,
  /// The same through one slab of them. For few threads, that costs less than sharing the input.
  channels,
  /// All threads transform the input, then multiply some positions each, then transform the
  /// products.
  /// So none repeats another's work or reads its weights, but the transforms pass between cores.
  positions,
};

struct WinogradVariant {
  /// Of the input.
  Window2d::Pair tile;
  WinogradSharing sharing;
  int64_t block_tiles;
};

/// The sizes of the work, and of a block's workspace: transformed inputs, then products.
struct WinogradLayout {
  using Pair = Window2d::Pair;

  WinogradLayout(const Machine& machine, const Step& step, const WinogradVariant& variant);

  int64_t plane_count() const { return planes[0] * planes[1]; }
  int64_t plane_of(int64_t position) const {
    if (stride == 1) return position;
    return std::min(position / tile[1], planes[0] - 1) * planes[1] +
           std::min(position % tile[1], planes[1] - 1);
  }

  int64_t block_floats() const { return positions * (input_pitch + kept_chunks * product_pitch); }

  Pair tile;
  bool is_in_phases;
  Pair outputs;
  Pair grid;
  /// Of the transformed filter: one for each position, unless positions share them.
  Pair planes;
  int64_t stride;
  int64_t positions;
  int64_t tiles;
  int64_t threads;
  Partition slabs{1, 1};
  Partition blocks{1, 1};
  /// Output channels that are finished together.
  int64_t chunk;
  /// How many have their products in the workspace at once.
  int64_t kept_chunks;
  int64_t panel_width;
  /// Inputs are [position][tile][channel], and products [position][tile][channel of the chunk].
  int64_t tile_pitch;
  int64_t input_pitch;
  int64_t product_pitch;
};

std::unique_ptr<Kernel> make_winograd(const SharedMachine& machine, const Step& step,
                                      const WinogradLayout& layout);

}  // namespace ingot::cpu
