// The tiles of conv_wgmma.cuh, and the thread that feeds their pixels and weights to a ring of
// stages through TMA. A step is one tap of kStepChannels channels, the taps running fastest, and a
// stage has the weights of kStageSteps.
//
// Without a halo, each step loads its own pixels. With one, the rows of a tile are positions in the
// padded image, row after row, so every tap's pixels are the same run shifted, and one load serves
// all Halo::kTaps steps of its channels. Positions in the padding are computed and dropped.
//
// A small tile's step takes a hundred cycles, and a lone warp issues a dependent instruction every
// six. So these loops keep cursors, and never divide.
#pragma once

#include "hopper.cuh"

constexpr bool kIsInteger = kSame<Sum, int>;
constexpr bool kHasHalo = Halo::kTaps > 1;
constexpr int kRowBytes = kStepChannels * (kIsInteger ? 1 : sizeof(half));
constexpr int kPixelBytes = Halo::kPixels * kRowBytes, kStepBytes = kTileColumns * kRowBytes;
constexpr int kBlockColumns = 4 * kVector;
constexpr int kLoads = (Main::kSteps + Shortcut::kSteps) / Halo::kTaps,
              kLoadStages = Halo::kTaps / kStageSteps;
constexpr int kLoadsEach = ceil_div(kLoads, kSplit);
constexpr bool kRefills = !kTakesOneTile || kLoadsEach * kLoadStages > kStages;
constexpr int kTilesInGroup = ceil_div(kGroupColumns, kTileColumns),
              kTilesAcross = kGroups * kTilesInGroup;

struct Tile {
  int first_row, group, first_column;

  Tile(const StepArguments& step, unsigned index)
      : first_row((step.backwards ? ceil_div(step.count, kTileRows) - 1 - index / kTilesAcross
                                  : index / kTilesAcross) *
                  kTileRows),
        group(index % kTilesAcross / kTilesInGroup),
        first_column(index % kTilesInGroup * kTileColumns) {}
};

/// This block's part of the work.
struct Share {
  unsigned rank, first_load, loads, first_tile, tile_stride, tiles;

  explicit Share(const StepArguments& step)
      : rank(blockIdx.x % kSplit),
        first_load(kLoads * rank / kSplit),
        loads(kLoads % kSplit == 0 ? kLoads / kSplit : kLoads * (rank + 1) / kSplit - first_load),
        first_tile(blockIdx.x / kSplit),
        tile_stride(gridDim.x / kSplit),
        tiles(ceil_div(step.count, kTileRows) * kTilesAcross) {}
};

/// A place in a ring, and whether it has gone round an odd number of times.
template <unsigned kSize>
struct Cursor {
  unsigned index = 0, phase = 0;

  template <unsigned kBy = 1>
  void advance() {
    index += kBy % kSize;
    phase ^= kBy / kSize % 2;
    if (index >= kSize) index -= kSize, phase ^= 1;
  }
};

/// There are enough slots of pixels that one is free whenever the first stage that needs it is.
struct SharedMemory {
  static constexpr int kSlotBytes = ceil_div(kPixelBytes, 1024) * 1024,
                       kStageBytes = kStageSteps * kStepBytes;
  static constexpr int kWeights = kSlots * kSlotBytes, kBarriers = kWeights + kStages * kStageBytes,
                       kPartialSums = kBarriers + 512;
  unsigned base;

  unsigned pixels(unsigned slot) const { return base + slot * kSlotBytes; }
  unsigned weights(unsigned stage) const { return base + kWeights + stage * kStageBytes; }
  Barrier full(unsigned stage) const { return {base + kBarriers + stage * 8}; }
  Barrier empty(unsigned stage) const { return {full(stage).address + kStages * 8}; }
  Barrier gathered() const { return {base + kBarriers + kStages * 16}; }
};

/// How far into the loaded pixels a tap's own begin.
template <class Source = Main>
constexpr int halo_shift(int tap) {
  if constexpr (kHasHalo) {
    using Window = typename Source::Window;
    return tap / Window::kColumns * Window::kDilationDown * Window::kOutputColumns +
           tap % Window::kColumns * Window::kDilationAcross;
  }
  return 0;
}

/// The output pixel that a row of the product stands for, or -1.
template <class Source = Main>
inline int output_pixel(const StepArguments& step, int row) {
  bool is_real = row < static_cast<int>(step.count);
  if constexpr (kHasHalo) {
    using Window = typename Source::Window;
    const auto [image, top, left] = Window::corner_of(row);
    const int y = top + Window::kPadTop, x = left + Window::kPadLeft;
    is_real &= y < Halo::kOutputRows && x < Halo::kOutputColumns;
    row = (image * Halo::kOutputRows + y) * Halo::kOutputColumns + x;
  }
  return is_real ? row : -1;
}

/// Walks through one of the two convolutions for one tile.
template <class Source>
struct Walk {
  /// Weights are packed as [group][step][column], each column's row swizzled already, so a tile's
  /// step is one run.
  static constexpr long long kStepPitch =
      ceil_div(kGroupColumns, kBlockColumns) * kBlockColumns * kRowBytes;

  const char* weights;
  int channel, image = 0, top = 0, left, dx = 0, dy = 0;

  Walk(const Weights& all, const Tile& tile, unsigned load)
      : weights(static_cast<const char*>(all.values) + tile.group * Source::kSteps * kStepPitch +
                tile.first_column * kRowBytes),
        channel(tile.group * Source::kGroupChannels + load * kStepChannels),
        left(tile.first_row) {
    if constexpr (!Source::kIsPointwise) {
      using Window = typename Source::Window;
      const auto corner = Window::corner_of(tile.first_row);
      image = corner.image, top = corner.top, left = corner.left;
      if constexpr (!kHasHalo) {
        channel = tile.group * Source::kGroupChannels +
                  load / (Window::kRows * Window::kColumns) * kStepChannels;
        dx = load % Window::kColumns * Window::kDilationAcross;
        dy = load / Window::kColumns % Window::kRows * Window::kDilationDown;
      }
    }
  }

  void load_pixels(unsigned to, const TensorMap& map, Barrier done) {
    if constexpr (Source::kIsPointwise) {
      copy_box(to, map, channel, left, done);
    } else {
      using Window = typename Source::Window;
      copy_patches(to, map, channel, left, top, image, dx, dy, done);
      if constexpr (!kHasHalo) {
        if ((dx += Window::kDilationAcross) < Window::kColumns * Window::kDilationAcross) return;
        dx = 0;
        if ((dy += Window::kDilationDown) < Window::kRows * Window::kDilationDown) return;
        dy = 0;
      }
    }
    channel += kStepChannels;
  }
};

struct Sources {
  const Weights &main_weights, &shortcut_weights;
  const TensorMap &main_map, &shortcut_map;
};

/// Both convolutions, for one tile. `stage` counts through all of the tile's, and is a step if
/// there is a shortcut.
struct Feed {
  Walk<Main> main;
  Walk<Shortcut> shortcut;

  Feed(const Sources& sources, const Tile& tile, unsigned load)
      : main(sources.main_weights, tile, load),
        shortcut(sources.shortcut_weights, tile, is_main(load) ? 0 : load - Main::kSteps) {}

  static bool is_main(unsigned stage) { return Shortcut::kSteps == 0 || stage < Main::kSteps; }
  const char* weights(unsigned stage, int step) const {
    return is_main(stage) ? main.weights + (stage * kStageSteps + step) * main.kStepPitch
                          : shortcut.weights + (stage - Main::kSteps) * main.kStepPitch;
  }

  void open(const SharedMemory& shared, unsigned place, unsigned stage, bool has_pixels,
            bool has_weights) const {
    shared.full(place).arrive_expecting((has_pixels ? kPixelBytes : 0) +
                                        (has_weights ? shared.kStageBytes : 0));
    if (has_weights)
      UNROLLED_FOR (int step = 0; step < kStageSteps; ++step)
        copy_bytes(shared.weights(place) + step * kStepBytes, weights(stage, step), kStepBytes,
                   shared.full(place));
  }
  void load_pixels(const Sources& sources, unsigned to, unsigned stage, Barrier done) {
    is_main(stage) ? main.load_pixels(to, sources.main_map, done)
                   : shortcut.load_pixels(to, sources.shortcut_map, done);
  }
};

inline void feed_ring(const SharedMemory& shared, const Share& share, const Sources& sources,
                      const StepArguments& step) {
  constexpr int kPrimed = lesser(kLoads / kSplit * kLoadStages, kStages);
  const unsigned first = share.first_load * kLoadStages, last = first + share.loads * kLoadStages;
  Feed feed(sources, Tile(step, share.first_tile), share.first_load);

  // Weights do not depend on earlier kernels. While those run, the ring fills with them and the
  // rest come into L2.
  UNROLLED_FOR (int i = 0; i < kPrimed; ++i)
    feed.open(shared, i, first + i, i % kLoadStages == 0, true);
  if (kPrefetchesWeights && share.first_tile < kTilesAcross) {
#pragma unroll 1
    for (unsigned stage = first + kPrimed; stage < last; ++stage)
      UNROLLED_FOR (int i = 0; i < kStageSteps; ++i)
        prefetch_bytes(feed.weights(stage, i), kStepBytes);
  }
  compute_now(feed.main.channel + feed.main.image + feed.main.top + feed.main.left + feed.main.dx +
              feed.main.dy);
  await_earlier_kernels();
  UNROLLED_FOR (int i = 0; i < kPrimed; i += kLoadStages)
    feed.load_pixels(sources, shared.pixels(i / kLoadStages), first + i, shared.full(i));

  Cursor<kStages> place{kPrimed % kStages, kPrimed / kStages};
  Cursor<kSlots> slot{ceil_div(kPrimed, kLoadStages) % kSlots};
  Cursor<kLoadStages> in_load{kPrimed % kLoadStages};
  // If a place always serves the same stage of the same columns, its weights need loading only
  // once.
  const bool keeps_weights = !kTakesOneTile && kStages % (kLoads * kLoadStages) == 0 &&
                             share.tile_stride % kTilesAcross == 0;
  bool has_weights = true;
  for (unsigned index = share.first_tile, stage = first + kPrimed;; stage = first) {
#pragma unroll 1
    for (; stage < last; ++stage, place.advance(), in_load.advance()) {
      has_weights &= !keeps_weights || place.phase == 0;
      if (kRefills)
        shared.empty(place.index).await(place.phase ^ 1);  // in the first round it passes at once
      feed.open(shared, place.index, stage, in_load.index == 0, has_weights);
      if (in_load.index > 0) continue;
      feed.load_pixels(sources, shared.pixels(kHasHalo ? slot.index : place.index), stage,
                       shared.full(place.index));
      slot.advance();
    }
    if (kTakesOneTile || (index += share.tile_stride) >= share.tiles) return;
    feed = Feed(sources, Tile(step, index), share.first_load);
  }
}
