// The tiles of conv_wgmma.cuh, and the thread that feeds their pixels and weights to a ring of
// stages through TMA. A step is one tap of some channels, the taps running fastest.
//
// Without a halo, each step loads its own pixels. With one, the rows of a tile are positions in the
// padded image, row after row, so every tap's pixels are the same run shifted, and one load serves
// all the steps of its channels. Positions in the padding are computed and dropped.
//
// A small tile's step takes a hundred cycles, and a lone warp issues a dependent instruction every
// six. So these loops keep cursors, and never divide.
#pragma once

#include "geometry.cuh"
#include "hopper.cuh"

struct RingConfig {
  int tile_rows;
  int tile_columns;
  int groups;
  int group_columns;
  /// A lane stores so many neighbouring columns together; see `column_at`.
  int vector;
  int step_channels;
  /// The bytes of a step's channels.
  int row_bytes;
  int stages;
  /// A stage has the weights of so many steps.
  int stage_steps;
  /// There are enough slots of pixels that one is free whenever the first stage that needs it is.
  int slots;
  /// If not, a block takes tile after tile.
  bool takes_one_tile;
  /// So many blocks of a cluster share the steps of one tile.
  int split;
  bool prefetches_weights;
};

/// One of the convolutions that a tile sums. `PartWindow` is void if it is pointwise.
template <int kPartSteps, int kPartGroupChannels, class PartWindow>
struct Part {
  using Window = PartWindow;
  static constexpr int kSteps = kPartSteps;
  static constexpr int kGroupChannels = kPartGroupChannels;
  static constexpr bool kIsPointwise = kSame<Window, void>;
};

/// A load of `LoadedPixels` serves `kLoadTaps` taps. If that is over 1, the window's output is the
/// padded image, and `RealOutput` the Grid of the pixels that count.
template <int kLoadTaps, class LoadedPixels, class RealOutput>
struct Loads {
  using Pixels = LoadedPixels;
  using Output = RealOutput;
  static constexpr int kTaps = kLoadTaps;
};

/// The steps of `Shortcut`, a second Part that is added to the first, follow those of `Main`.
/// `step.count` is the number of rows.
template <RingConfig kConfig, class Main, class Shortcut, class Load>
struct WgmmaRing {
  static constexpr int kTileRows = kConfig.tile_rows;
  static constexpr int kTileColumns = kConfig.tile_columns;
  static constexpr int kGroupColumns = kConfig.group_columns;
  static constexpr int kVector = kConfig.vector;
  static constexpr int kStepChannels = kConfig.step_channels;
  static constexpr int kRowBytes = kConfig.row_bytes;
  static constexpr int kStages = kConfig.stages;
  static constexpr int kStageSteps = kConfig.stage_steps;
  static constexpr int kSlots = kConfig.slots;
  static constexpr bool kTakesOneTile = kConfig.takes_one_tile;
  static constexpr int kSplit = kConfig.split;

  static constexpr bool kHasHalo = Load::kTaps > 1;
  static constexpr bool kHasShortcut = Shortcut::kSteps > 0;
  static constexpr int kStepBytes = kTileColumns * kRowBytes;
  static constexpr int kStageBytes = kStageSteps * kStepBytes;
  static constexpr int kBlockColumns = 4 * kVector;
  static constexpr int kLoads = (Main::kSteps + Shortcut::kSteps) / Load::kTaps;
  static constexpr int kLoadStages = Load::kTaps / kStageSteps;
  static constexpr int kLoadsEach = ceil_div(kLoads, kSplit);
  static constexpr bool kRefills = !kTakesOneTile || kLoadsEach * kLoadStages > kStages;
  static constexpr int kTilesInGroup = ceil_div(kGroupColumns, kTileColumns);
  static constexpr int kTilesAcross = kConfig.groups * kTilesInGroup;

  struct Tile {
    int first_row;
    int group;
    int first_column;

    Tile(const StepArguments& step, unsigned index) {
      const unsigned band = index / kTilesAcross;
      first_row = (step.backwards ? ceil_div(step.count, kTileRows) - 1 - band : band) * kTileRows;
      group = index % kTilesAcross / kTilesInGroup;
      first_column = index % kTilesInGroup * kTileColumns;
    }
  };

  /// This block's part of the work.
  struct Share {
    unsigned rank = blockIdx.x % kSplit;
    unsigned first_load = kLoads * rank / kSplit;
    unsigned loads =
        kLoads % kSplit == 0 ? kLoads / kSplit : kLoads * (rank + 1) / kSplit - first_load;
    unsigned first_tile = blockIdx.x / kSplit;
    unsigned tile_stride = gridDim.x / kSplit;
    unsigned tiles;

    explicit Share(const StepArguments& step)
        : tiles(ceil_div(step.count, kTileRows) * kTilesAcross) {}
  };

  /// The slots of pixels, the stages of weights, the barriers, and last what other blocks send.
  struct SharedMemory {
    unsigned base;
    int pixel_bytes;
    int slot_bytes = round_up(pixel_bytes, 1024);

    SharedMemory(const StepArguments& step, const char* memory)
        : base(shared_address(memory)), pixel_bytes(Load::Pixels::value(step) * kRowBytes) {}

    int barriers_offset() const { return kSlots * slot_bytes + kStages * kStageBytes; }
    int received_offset() const { return barriers_offset() + 512; }

    unsigned pixels(unsigned slot) const { return base + slot * slot_bytes; }
    unsigned weights(unsigned stage) const {
      return base + kSlots * slot_bytes + stage * kStageBytes;
    }
    Barrier full(unsigned stage) const { return {base + barriers_offset() + stage * 8}; }
    Barrier empty(unsigned stage) const { return {full(stage).address + kStages * 8}; }
    Barrier gathered() const { return {base + barriers_offset() + kStages * 16}; }
  };

  /// How far into the loaded pixels a tap's own begin.
  static int halo_shift(const StepArguments& step, int tap) {
    if constexpr (kHasHalo) {
      using Window = typename Main::Window;
      return Window::tap_down(tap) * Window::Output::Columns::value(step) + Window::tap_across(tap);
    }
    return 0;
  }

  /// The output pixel that a row of the product stands for, or -1.
  static int output_pixel(const StepArguments& step, int row) {
    bool is_real = row < static_cast<int>(step.count);
    if constexpr (kHasHalo) {
      const auto place = Main::Window::Output::place_of(step, static_cast<unsigned>(row));
      is_real &= Load::Output::contains(step, place.row, place.column);
      row = Load::Output::index_of(step, place.image, place.row, place.column);
    }
    return is_real ? row : -1;
  }

  /// Walks through one Part for one tile.
  template <class Source>
  struct Walk {
    using Window = typename Source::Window;
    /// Weights are packed as [group][step][column], each column's row swizzled already, so a tile's
    /// step is one run.
    static constexpr long long kStepPitch = round_up(kGroupColumns, kBlockColumns) * kRowBytes;

    const char* weights;
    int channel;
    int image = 0;
    int top = 0;
    int left;
    int dx = 0;
    int dy = 0;

    Walk(const StepArguments& step, const Weights& all, const Tile& tile, unsigned load)
        : weights(static_cast<const char*>(all.values) + tile.group * Source::kSteps * kStepPitch +
                  tile.first_column * kRowBytes),
          channel(tile.group * Source::kGroupChannels + load * kStepChannels),
          left(tile.first_row) {
      if constexpr (!Source::kIsPointwise) {
        const auto corner = Window::corner_of(step, tile.first_row);
        image = corner.image;
        top = corner.top;
        left = corner.left;
        if constexpr (!kHasHalo) {
          channel = tile.group * Source::kGroupChannels + load / Window::kTaps * kStepChannels;
          dx = load % Window::kColumns * Window::kDilationAcross;
          dy = load / Window::kColumns % Window::kRows * Window::kDilationDown;
        }
      }
    }

    /// Loads the pixels at hand, and moves on.
    void load_pixels(unsigned to, const TensorMap& map, Barrier done) {
      if constexpr (Source::kIsPointwise) {
        copy_box(to, map, channel, left, done);
      } else {
        copy_patches(to, map, channel, left, top, image, dx, dy, done);
        if constexpr (!kHasHalo) {
          dx += Window::kDilationAcross;
          if (dx < Window::kColumns * Window::kDilationAcross) return;
          dx = 0;
          dy += Window::kDilationDown;
          if (dy < Window::kRows * Window::kDilationDown) return;
          dy = 0;
        }
      }
      channel += kStepChannels;
    }
  };

  struct Sources {
    const Weights& main_weights;
    const Weights& shortcut_weights;
    const TensorMap& main_map;
    const TensorMap& shortcut_map;
  };

  /// Both Parts, for one tile. `stage` counts through all of the tile's, and is a step if there is
  /// a shortcut.
  struct Feed {
    Walk<Main> main;
    Walk<Shortcut> shortcut;

    Feed(const StepArguments& step, const Sources& sources, const Tile& tile, unsigned load)
        : main(step, sources.main_weights, tile, load),
          shortcut(step, sources.shortcut_weights, tile, is_main(load) ? 0 : load - Main::kSteps) {}

    static bool is_main(unsigned stage) { return !kHasShortcut || stage < Main::kSteps; }
    const char* weights(unsigned stage, int step) const {
      if (is_main(stage)) return main.weights + (stage * kStageSteps + step) * main.kStepPitch;
      return shortcut.weights + (stage - Main::kSteps) * main.kStepPitch;
    }

    /// Tells the barrier of a place in the ring what will arrive, and asks for the weights.
    void open(const SharedMemory& shared, unsigned place, unsigned stage, bool has_pixels,
              bool has_weights) const {
      shared.full(place).arrive_expecting((has_pixels ? shared.pixel_bytes : 0) +
                                          (has_weights ? kStageBytes : 0));
      if (!has_weights) return;
      UNROLLED_FOR (int step = 0; step < kStageSteps; ++step)
        copy_bytes(shared.weights(place) + step * kStepBytes, weights(stage, step), kStepBytes,
                   shared.full(place));
    }
    void load_pixels(const Sources& sources, unsigned to, unsigned stage, Barrier done) {
      if (is_main(stage))
        main.load_pixels(to, sources.main_map, done);
      else
        shortcut.load_pixels(to, sources.shortcut_map, done);
    }
  };

  static void feed(const SharedMemory& shared, const Share& share, const Sources& sources,
                   const StepArguments& step) {
    constexpr int kPrimed = lesser(kLoads / kSplit * kLoadStages, kStages);
    const unsigned first = share.first_load * kLoadStages;
    const unsigned last = first + share.loads * kLoadStages;
    Feed feed(step, sources, Tile(step, share.first_tile), share.first_load);

    // Weights do not depend on earlier kernels. While those run, the ring fills with them and the
    // rest come into L2.
    UNROLLED_FOR (int i = 0; i < kPrimed; ++i)
      feed.open(shared, i, first + i, i % kLoadStages == 0, true);
    if (kConfig.prefetches_weights && share.first_tile < kTilesAcross) {
#pragma unroll 1
      for (unsigned stage = first + kPrimed; stage < last; ++stage)
        UNROLLED_FOR (int i = 0; i < kStageSteps; ++i)
          prefetch_bytes(feed.weights(stage, i), kStepBytes);
    }
    const Walk<Main>& walk = feed.main;
    compute_now(walk.channel + walk.image + walk.top + walk.left + walk.dx + walk.dy);
    await_earlier_kernels();
    UNROLLED_FOR (int i = 0; i < kPrimed; i += kLoadStages)
      feed.load_pixels(sources, shared.pixels(i / kLoadStages), first + i, shared.full(i));

    // Each place is filled again as soon as it is empty. If one always serves the same stage of the
    // same columns, its weights need loading only once.
    RingCursor<kStages> place{kPrimed % kStages, kPrimed / kStages};
    RingCursor<kSlots> slot{ceil_div(kPrimed, kLoadStages) % kSlots};
    RingCursor<kLoadStages> in_load{kPrimed % kLoadStages};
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
      index += share.tile_stride;
      if (kTakesOneTile || index >= share.tiles) return;
      feed = Feed(step, sources, Tile(step, index), share.first_load);
    }
  }
};
