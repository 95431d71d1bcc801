// Convolution on mma.sync that reads its input once rather than once a tap. A block makes a
// rectangle of output pixels. The patch of input under it passes through two stages of shared
// memory, a chunk of channels at a time, and each tap reads it at another offset. Weights go from
// memory straight to registers, a few taps ahead.
#pragma once

#include "epilogue.cuh"
#include "geometry.cuh"
#include "mma.cuh"

struct PatchConfig {
  int tile_rows;
  int tile_columns;
  /// A warp makes so many bands of 16 pixels, for 32 outputs.
  int warp_bands;
  /// Warps divide the pixels, the outputs and the slices of a chunk.
  int warps_down;
  int warps_across;
  int warps_deep;
  /// A slice is the depth of one product.
  int chunk_slices;
  int taps_ahead;
  int channels;
  int packed_slices;
  int outputs;
};

/// `Tiles` is the Grid of tiles, and `Types` a ProductTypes.
template <PatchConfig kConfig, class Types, class Window, class Tiles, class Epilogue>
struct ConvPatch {
  static constexpr int kTileRows = kConfig.tile_rows;
  static constexpr int kTileColumns = kConfig.tile_columns;
  static constexpr int kWarpBands = kConfig.warp_bands;
  static constexpr int kWarpsDown = kConfig.warps_down;
  static constexpr int kWarpsAcross = kConfig.warps_across;
  static constexpr int kLayers = kConfig.warps_deep;
  static constexpr int kChunkSlices = kConfig.chunk_slices;
  static constexpr int kAhead = kConfig.taps_ahead;
  static constexpr int kChannels = kConfig.channels;
  static constexpr int kPackedSlices = kConfig.packed_slices;
  static constexpr int kOutputs = kConfig.outputs;
  static constexpr int kLayerThreads = 32 * kWarpsDown * kWarpsAcross;
  static constexpr int kThreads = kLayerThreads * kLayers;
  static constexpr int kLeastBlocks = 1;

  using Element = typename Types::Left;
  using Sum = typename Types::Sum;
  static constexpr int kPacket = 16 / sizeof(Element);
  static constexpr int kSlice = 2 * kPacket;
  static constexpr int kChunk = kChunkSlices * kSlice;
  static constexpr int kChunks = ceil_div(kChannels, kChunk);
  static constexpr int kTaps = Window::kTaps;
  static constexpr int kWarpSlices = kChunkSlices / kLayers;
  static constexpr int kTurns = kWarpSlices * kTaps;
  static constexpr int kPatchColumns = Window::template kSpanAcross<kTileColumns>;
  static constexpr int kPatchPixels = Window::template kSpanDown<kTileRows> * kPatchColumns;
  static constexpr int kPitch =
      kChunk + kPacket;  // the padding spreads eight pixels over all banks
  static_assert(kTurns % kAhead == 0 && kThreads % (kChunk / kPacket) == 0);

  using Stage = Element[kPatchPixels * kPitch];
  using Sums = Sum[kWarpBands][4][4];

  struct Tile {
    int first_output;
    int image;
    int first_row;
    int first_column;

    Tile(const StepArguments& step, unsigned index) {
      constexpr unsigned kOutputBlocks = ceil_div(kOutputs, 32 * kWarpsAcross);
      const auto place = Tiles::place_of(step, index / kOutputBlocks);
      first_output = index % kOutputBlocks * 32 * kWarpsAcross;
      image = place.image;
      first_row = place.row * kTileRows;
      first_column = place.column * kTileColumns;
    }
  };

  /// This thread's share of the patch: one packet of some pixels.
  struct PatchLoader {
    static constexpr int kPackets = kChunk / kPacket;
    static constexpr int kAtOnce = kThreads / kPackets;
    static constexpr int kRounds = ceil_div(kPatchPixels, kAtOnce);
    /// Negative outside the image.
    Index offsets[kRounds];

    static unsigned pixel_of(int round) { return round * kAtOnce + threadIdx.x / kPackets; }

    PatchLoader(const StepArguments& step, const Tile& tile) {
      UNROLLED_FOR (int round = 0; round < kRounds; ++round) {
        const int y = Window::top_of(step, tile.first_row) + pixel_of(round) / kPatchColumns;
        const int x = Window::left_of(step, tile.first_column) + pixel_of(round) % kPatchColumns;
        offsets[round] = Window::contains(step, y, x) ? Window::offset(step, tile.image, y, x) : -1;
      }
    }

    void load(Stage& stage, const StepArguments& step, int chunk) const {
      const int place = threadIdx.x % kPackets * kPacket;
      const int channel = chunk * kChunk + place;
      const int count =
          kChannels % kChunk == 0 ? kPacket : max(min(kChannels - channel, kPacket), 0);
      const auto* input = static_cast<const Element*>(step.inputs[0]) + (count > 0 ? channel : 0);
      UNROLLED_FOR (int round = 0; round < kRounds; ++round) {
        const Index offset = offsets[round];
        if (round + 1 < kRounds || pixel_of(round) < kPatchPixels)
          copy_packet(stage + pixel_of(round) * kPitch + place, input + max(offset, Index{0}),
                      offset < 0 ? 0 : count);
      }
      close_copy_group();
    }
  };

  /// A lane's weights for one tap, slice and 32 outputs. They are packed as
  /// [outputs][slice][tap][2][lane].
  struct TapWeights {
    uint4 pairs[2];

    static TapWeights load(const uint4* first, int turn) {
      return {{first[turn * 64], first[turn * 64 + 32]}};
    }
  };

  /// A warp's part of the tile.
  struct Warp {
    int index = threadIdx.x / 32;
    int lane = threadIdx.x % 32;
    int layer = index / (kWarpsDown * kWarpsAcross);
    int first_pixel = index / kWarpsAcross % kWarpsDown * kWarpBands * 16;
    int first_output = index % kWarpsAcross * 32;
  };

  /// A lane has a packet of 8 outputs in each strip of 8 pixels, and the layers of warps share out
  /// the strips. Loads that stand between stores wait one after another, so those of a batch of
  /// strips come first.
  struct Results {
    static constexpr int kStrips = 2 * kWarpBands;
    static constexpr int kOwnStrips = ceil_div(kStrips, kLayers);
    static constexpr int kBatch = lesser(kOwnStrips, Epilogue::kBytesByElement <= 2 ? 8 : 2);
    using Output = typename Window::Output;

    const Tile& tile;
    const Warp& warp;
    int output = tile.first_output + warp.first_output + warp.lane % 4 * 8;
    int count = columns_left<8, kOutputs>(output);
    ChannelTerms<8, Types::kIsScaled> terms;
    /// Negative for those that do not exist.
    Index pixels[kBatch];
    typename Epilogue::template Operands<8> operands[kBatch];

    Index pixel_of(const StepArguments& step, int own) const {
      const int strip = own * kLayers + warp.layer;
      const unsigned place = warp.first_pixel + strip * 8 + warp.lane / 4;
      const int y = tile.first_row + place / kTileColumns;
      const int x = tile.first_column + place % kTileColumns;
      const bool exists = strip < kStrips && place < kTileRows * kTileColumns &&
                          Output::contains(step, y, x) && output < kOutputs;
      return exists ? static_cast<Index>(Output::index_of(step, tile.image, y, x)) : -1;
    }

    void load_batch(const StepArguments& step, int first) {
      UNROLLED_FOR (int i = 0; i < kBatch; ++i) {
        pixels[i] = pixel_of(step, first + i);
        if (output < kOutputs)
          operands[i] = Epilogue::template load<8>(step, max(pixels[i], Index{0}), output, count);
      }
    }

    /// Of one of this lane's strips. The layers add up their sums in the memory of the stages.
    void total(const Sums& sums, int own, Stage* stages, Sum (&totals)[8]) const {
      using Quad = Packet<Sum, 4>;
      auto sum = [&](int strip, int i) { return sums[strip / 2][i / 2][strip % 2 * 2 + i % 2]; };
      if constexpr (kLayers == 1) {
        UNROLLED_FOR (int i = 0; i < 8; ++i) totals[i] = sum(own, i);
        return;
      }
      auto partial = reinterpret_cast<Quad(*)[kLayers][2][kLayerThreads]>(stages);
      const unsigned place = threadIdx.x % kLayerThreads;
      const int first = own * kLayers;
      __syncthreads();
      UNROLLED_FOR (int strip = first; strip < lesser(first + kLayers, kStrips); ++strip)
        UNROLLED_FOR (int i = 0; i < 8; i += 4) {
          const Sum four[4] = {sum(strip, i), sum(strip, i + 1), sum(strip, i + 2),
                               sum(strip, i + 3)};
          Quad::from(four).store(partial[strip - first][warp.layer][i / 4][place].at);
        }
      __syncthreads();
      UNROLLED_FOR (int other = 0; other < kLayers; ++other)
        UNROLLED_FOR (int i = 0; i < 8; i += 4) {
          const Quad part = Quad::load(partial[warp.layer][other][i / 4][place].at);
          UNROLLED_FOR (int j = 0; j < 4; ++j) totals[i + j] += part[j];
        }
    }

    void finish(const StepArguments& step, const Weights& weights, const Sums& sums,
                Stage* stages) {
      terms = terms.load(weights, output);
      UNROLLED_FOR (int own = 0; own < kOwnStrips; ++own) {
        const int i = own % kBatch;
        if (i == 0) load_batch(step, own);
        Sum totals[8] = {};
        total(sums, own, stages, totals);
        float values[8];
        UNROLLED_FOR (int j = 0; j < 8; ++j) values[j] = terms.applied(totals[j], j);
        if (pixels[i] >= 0) Epilogue::finish(step, pixels[i], output, count, values, operands[i]);
      }
    }
  };

  static void run(const StepArguments& step, const Weights& weights) {
    Stage* const stages = dynamic_shared_memory<Stage>();
    const Tile tile(step, block_index(step));
    const PatchLoader patch(step, tile);
    const Warp warp{};

    // Where this lane's pixel of each band has its first tap in a stage
    int corners[kWarpBands];
    UNROLLED_FOR (int band = 0; band < kWarpBands; ++band) {
      const unsigned pixel =
          min(warp.first_pixel + band * 16 + warp.lane % 16, kTileRows * kTileColumns - 1);
      const unsigned y = pixel / kTileColumns * Window::kStrideDown;
      const unsigned x = pixel % kTileColumns * Window::kStrideAcross;
      corners[band] = (y * kPatchColumns + x) * kPitch + warp.layer * kWarpSlices * kSlice +
                      warp.lane / 16 * kPacket;
    }

    // The first weights
    const long long first_slice =
        (tile.first_output + warp.first_output) / 32LL * kPackedSlices + warp.layer * kWarpSlices;
    const uint4* own_weights =
        static_cast<const uint4*>(weights.values) + first_slice * kTaps * 64 + warp.lane;
    TapWeights ahead[kAhead];
    UNROLLED_FOR (int turn = 0; turn < kAhead; ++turn)
      ahead[turn] = TapWeights::load(own_weights, turn);
    await_earlier_kernels();
    patch.load(stages[0], step, 0);

    // Multiply one chunk while the next arrives.
    Sums sums = {};
#pragma unroll 1
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      await_copy_groups<0>();
      __syncthreads();
      const bool is_last = chunk + 1 == kChunks;
      if (!is_last) patch.load(stages[(chunk + 1) % 2], step, chunk + 1);
      const uint4* next_weights = own_weights + (is_last ? 0 : kChunkSlices * kTaps * 64);
      UNROLLED_FOR (int turn = 0; turn < kTurns; ++turn) {
        const TapWeights now = ahead[turn % kAhead];
        const int later = turn + kAhead;
        ahead[turn % kAhead] =
            TapWeights::load(later < kTurns ? own_weights : next_weights, later % kTurns);
        const int tap = turn % kTaps;
        const int shift =
            (Window::tap_down(tap) * kPatchColumns + Window::tap_across(tap)) * kPitch +
            turn / kTaps * kSlice;
        UNROLLED_FOR (int band = 0; band < kWarpBands; ++band) {
          unsigned pixels[4];
          load_blocks(pixels, stages[chunk % 2] + corners[band] + shift);
          UNROLLED_FOR (int pair = 0; pair < 2; ++pair) {
            mma<Element>(sums[band][pair * 2], pixels, now.pairs[pair].x, now.pairs[pair].y);
            mma<Element>(sums[band][pair * 2 + 1], pixels, now.pairs[pair].z, now.pairs[pair].w);
          }
        }
      }
      own_weights = next_weights;
    }
    Results{tile, warp}.finish(step, weights, sums, stages);
  }
};
