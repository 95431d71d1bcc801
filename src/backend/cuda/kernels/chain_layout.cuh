// How the weights of chain.cuh lie in shared memory, and how its packets become factors.
#pragma once

#include "packet.cuh"

struct ChainLayoutConfig {
  int warps;
  /// A warp has so many times 16 rows.
  int slabs;
  /// These two count blocks of 32 channels.
  int main_blocks;
  int shortcut_blocks;
  /// So many hidden channels are made at a time.
  int chunk;
  int chunks;
  int padded_outputs;
  /// Each has the weights of one chunk. If there are enough for all, they are loaded only once.
  int stages;
};

/// Weights come in panels of 32 input channels, with a swizzled row for each output channel. A
/// stage has the panels that make its chunk, and then those that read it.
template <ChainLayoutConfig kConfig>
struct ChainLayout {
  static constexpr int kWarps = kConfig.warps;
  static constexpr int kSlabs = kConfig.slabs;
  static constexpr int kInputBlocks = kConfig.main_blocks + kConfig.shortcut_blocks;
  static constexpr int kChunk = kConfig.chunk;
  static constexpr int kChunkBlocks = kChunk / 32;
  static constexpr int kChunks = kConfig.chunks;
  static constexpr int kPaddedHidden = kChunks * kChunk;
  static constexpr int kPaddedOutputs = kConfig.padded_outputs;
  static constexpr int kStages = kConfig.stages;
  static constexpr bool kIsResident = kStages == kChunks;

  static constexpr int kRowBytes = 64;
  static constexpr int kFirstPanelBytes = kChunk * kRowBytes;
  static constexpr int kSecondPanelBytes = kPaddedOutputs * kRowBytes;
  static constexpr int kSecondOffset = kInputBlocks * kFirstPanelBytes;
  static constexpr int kStageBytes = kSecondOffset + kChunkBlocks * kSecondPanelBytes;
  static constexpr int kBiasesOffset = kStages * kStageBytes;
  static constexpr int kBarriersOffset = kBiasesOffset + 4 * (kPaddedHidden + kPaddedOutputs);

  /// Calls `copy(offset in the stage, from, bytes)` for each run of a chunk's weights.
  template <class Copy>
  static void each_run(const ChainWeights& weights, int chunk, Copy copy) {
    constexpr int kMainBytes = kConfig.main_blocks * kFirstPanelBytes;
    auto copy_run = [&](int offset, const Weights& from, int bytes) {
      if (bytes > 0) copy(offset, static_cast<const char*>(from.values) + chunk * bytes, bytes);
    };
    copy_run(0, weights.first, kMainBytes);
    copy_run(kMainBytes, weights.shortcut, kSecondOffset - kMainBytes);
    copy_run(kSecondOffset, weights.second, kStageBytes - kSecondOffset);
  }
};

/// The left factor for half `half` of a block's channels, in one slab.
template <class Factor>
inline void left_factor(const Packet<Factor, 8>* bands, int slab, int half, unsigned (&left)[4]) {
  UNROLLED_FOR (int i = 0; i < 4; ++i)
    left[i] = bands[slab * 2 + i % 2].registers[half * 2 + i / 2];
}
