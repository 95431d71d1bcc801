// Convolution on mma.sync that reads its input once rather than once a tap. A block makes a
// rectangle of output pixels. The patch of input under it passes through two stages of shared
// memory, a chunk of channels at a time, and each tap reads it at another offset. Weights go from
// memory straight to registers, a few taps ahead.
//
// Warps divide the pixels (kWarpBands bands of 16 each), the outputs (32 each) and the slices of a
// chunk.
//
// Given: kTileRows, kTileColumns, kWarpBands, kWarpsDown, kWarpsAcross, kWarpsDeep, kChunkSlices,
// kAhead, kChannels, kPackedSlices, kOutputs, Element, Window, Epilogue. `step.count` is the number
// of images.
#pragma once

#include "mma.cuh"

constexpr bool kIsInteger = sizeof(Element) == 1;
constexpr int kLayerThreads = 32 * kWarpsDown * kWarpsAcross, kThreads = kLayerThreads * kWarpsDeep;
constexpr int kPacket = 16 / sizeof(Element), kSlice = 2 * kPacket, kChunk = kChunkSlices * kSlice;
constexpr int kChunks = ceil_div(kChannels, kChunk), kTaps = Window::kRows * Window::kColumns;
constexpr int kWarpSlices = kChunkSlices / kWarpsDeep, kTurns = kWarpSlices * kTaps;
constexpr int kPatchRows =
    (kTileRows - 1) * Window::kStrideDown + (Window::kRows - 1) * Window::kDilationDown + 1;
constexpr int kPatchColumns = (kTileColumns - 1) * Window::kStrideAcross +
                              (Window::kColumns - 1) * Window::kDilationAcross + 1;
constexpr int kPatchPixels = kPatchRows * kPatchColumns;
constexpr int kPitch = kChunk + kPacket;  // the padding spreads eight pixels over all banks
static_assert(kTurns % kAhead == 0 && kThreads % (kChunk / kPacket) == 0);

using Stage = Element[kPatchPixels * kPitch];
using Sum = Either<kIsInteger, int, float>;
using Sums = Sum[kWarpBands][4][4];

struct Tile {
  static constexpr unsigned kDown = ceil_div(Window::kOutputRows, kTileRows),
                            kAcross = ceil_div(Window::kOutputColumns, kTileColumns),
                            kOutputBlocks = ceil_div(kOutputs, 32 * kWarpsAcross);
  int first_output, image, first_row, first_column;

  explicit Tile(unsigned index)
      : first_output(index % kOutputBlocks * 32 * kWarpsAcross),
        image(index / (kOutputBlocks * kDown * kAcross)),
        first_row(index / (kOutputBlocks * kAcross) % kDown * kTileRows),
        first_column(index / kOutputBlocks % kAcross * kTileColumns) {}
};

/// This thread's share of the patch: one packet of some pixels.
struct PatchLoader {
  static constexpr int kPackets = kChunk / kPacket, kAtOnce = kThreads / kPackets,
                       kRounds = ceil_div(kPatchPixels, kAtOnce);
  /// Negative outside the image.
  Index offsets[kRounds];

  static unsigned pixel_of(int round) { return round * kAtOnce + threadIdx.x / kPackets; }

  explicit PatchLoader(const Tile& tile) {
    UNROLLED_FOR (int round = 0; round < kRounds; ++round) {
      const int y = tile.first_row * Window::kStrideDown - Window::kPadTop +
                    pixel_of(round) / kPatchColumns,
                x = tile.first_column * Window::kStrideAcross - Window::kPadLeft +
                    pixel_of(round) % kPatchColumns;
      offsets[round] = Window::contains(y, x) ? Window::offset(tile.image, y, x) : -1;
    }
  }

  void load(Stage& stage, const StepArguments& step, int chunk) const {
    const int place = threadIdx.x % kPackets * kPacket, channel = chunk * kChunk + place;
    const int count = kChannels % kChunk == 0 ? kPacket : max(min(kChannels - channel, kPacket), 0);
    const auto* input = static_cast<const Element*>(step.inputs[0]) + (count > 0 ? channel : 0);
    UNROLLED_FOR (int round = 0; round < kRounds; ++round)
      if (round + 1 < kRounds || pixel_of(round) < kPatchPixels)
        copy_packet(stage + pixel_of(round) * kPitch + place, input + max(offsets[round], Index{0}),
                    offsets[round] < 0 ? 0 : count);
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

inline void finish(const StepArguments& step, const Weights& weights, const Tile& tile,
                   unsigned pixel, int output, const Sum (&sums)[8]) {
  const int y = tile.first_row + pixel / kTileColumns, x = tile.first_column + pixel % kTileColumns;
  if (pixel >= kTileRows * kTileColumns || y >= Window::kOutputRows ||
      x >= Window::kOutputColumns || output >= kOutputs)
    return;
  const auto bias = Packet<float, 8>::load(weights.bias + output);
  const auto scales = kIsInteger ? Packet<float, 8>::load(weights.scales + output) : bias;
  float values[8];
  UNROLLED_FOR (int i = 0; i < 8; ++i)
    values[i] = kIsInteger ? sums[i] * scales[i] + bias[i] : sums[i] + bias[i];
  Epilogue::finish(step, Window::output_pixel(tile.image, y, x), output,
                   columns_left<8, kOutputs>(output), values);
}

KERNEL(kThreads, 1) run(PARAMETER StepArguments step, PARAMETER Weights weights) {
  extern __shared__ __align__(16) Stage stages[];
  const Tile tile(step.backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  const PatchLoader patch(tile);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32,
            layer = warp / (kWarpsDown * kWarpsAcross);
  const int first_pixel = warp / kWarpsAcross % kWarpsDown * kWarpBands * 16,
            first_output = tile.first_output + warp % kWarpsAcross * 32;
  int corners[kWarpBands];
  UNROLLED_FOR (int band = 0; band < kWarpBands; ++band) {
    const unsigned pixel = min(first_pixel + band * 16 + lane % 16, kTileRows * kTileColumns - 1);
    corners[band] = (pixel / kTileColumns * Window::kStrideDown * kPatchColumns +
                     pixel % kTileColumns * Window::kStrideAcross) *
                        kPitch +
                    layer * kWarpSlices * kSlice + lane / 16 * kPacket;
  }

  const uint4* own_weights =
      static_cast<const uint4*>(weights.values) +
      (first_output / 32LL * kPackedSlices + layer * kWarpSlices) * kTaps * 64 + lane;
  TapWeights ahead[kAhead];
  UNROLLED_FOR (int turn = 0; turn < kAhead; ++turn)
    ahead[turn] = TapWeights::load(own_weights, turn);
  await_earlier_kernels();
  patch.load(stages[0], step, 0);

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
      ahead[turn % kAhead] = TapWeights::load(turn + kAhead < kTurns ? own_weights : next_weights,
                                              (turn + kAhead) % kTurns);
      const int tap = turn % kTaps;
      const int shift = (tap / Window::kColumns * Window::kDilationDown * kPatchColumns +
                         tap % Window::kColumns * Window::kDilationAcross) *
                            kPitch +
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

  // A lane has a packet of 8 outputs in each strip of 8 pixels. The layers of warps share out the
  // strips to add up.
  auto partial = reinterpret_cast<Packet<Sum, 4>(*)[kWarpsDeep][2][kLayerThreads]>(stages);
  UNROLLED_FOR (int first = 0; first < 2 * kWarpBands; first += kWarpsDeep) {
    auto sum = [&](int strip, int i) { return sums[strip / 2][i / 2][strip % 2 * 2 + i % 2]; };
    Sum totals[8] = {};
    if constexpr (kWarpsDeep == 1) {
      UNROLLED_FOR (int i = 0; i < 8; ++i) totals[i] = sum(first, i);
    } else {
      __syncthreads();
      UNROLLED_FOR (int strip = first; strip < lesser(first + kWarpsDeep, 2 * kWarpBands); ++strip)
        UNROLLED_FOR (int i = 0; i < 8; i += 4) {
          const Sum four[4] = {sum(strip, i), sum(strip, i + 1), sum(strip, i + 2),
                               sum(strip, i + 3)};
          Packet<Sum, 4>::from(four).store(
              partial[strip - first][layer][i / 4][threadIdx.x % kLayerThreads].at);
        }
      __syncthreads();
      UNROLLED_FOR (int other = 0; other < kWarpsDeep; ++other)
        UNROLLED_FOR (int i = 0; i < 8; i += 4) {
          const auto part =
              Packet<Sum, 4>::load(partial[layer][other][i / 4][threadIdx.x % kLayerThreads].at);
          UNROLLED_FOR (int j = 0; j < 4; ++j) totals[i + j] += part[j];
        }
    }
    if (first + layer < 2 * kWarpBands)
      finish(step, weights, tile, first_pixel + (first + layer) * 8 + lane / 4,
             first_output + lane % 4 * 8, totals);
  }
}
