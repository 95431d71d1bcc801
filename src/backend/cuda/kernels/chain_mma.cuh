// The products of chain.cuh on mma.sync.
#pragma once

#include "chain.cuh"
#include "chain_layout.cuh"
#include "mma.cuh"

template <class SomeLayout, class Factor>
struct MmaChainProducts {
  using Layout = SomeLayout;
  static constexpr int kThreads = Layout::kWarps * 32;
  static constexpr int kStages = Layout::kStages;

  const ChainWeights& weights;
  char* memory;
  /// These two count through all of the block's tiles.
  unsigned chunk_count;
  unsigned chunk = 0;

  MmaChainProducts(char* memory, const ChainWeights& weights, int tiles)
      : weights(weights), memory(memory), chunk_count(tiles * Layout::kChunks) {
    constexpr int kPrimed = Layout::kIsResident ? kStages : kStages - 1;
#pragma unroll 1
    for (int first = 0; first < kPrimed; ++first) fill(first);
  }

  void synchronize() const {
    if (Layout::kIsResident) await_copy_groups<0>();
    __syncthreads();
  }

  template <class Block, class Sums>
  void make_hidden(const Block (&inputs)[Layout::kInputBlocks], Sums& sums) const {
    if constexpr (!Layout::kIsResident) {
      await_copy_groups<kStages - 2>();
      __syncthreads();
      fill(chunk + kStages - 1);
    }
    UNROLLED_FOR (auto& slab : sums)
      UNROLLED_FOR (float& sum : slab) sum = 0;
    multiply<Layout::kChunk>(inputs, stage_of(chunk), sums);
  }

  template <class Block, class Sums>
  void add_to_outputs(const Block (&hidden)[Layout::kChunkBlocks], Sums& outputs) {
    multiply<Layout::kPaddedOutputs>(hidden, stage_of(chunk) + Layout::kSecondOffset, outputs);
    ++chunk;
  }

  template <class Sums>
  static void await(Sums&) {}

 private:
  char* stage_of(unsigned some_chunk) const {
    return memory + some_chunk % kStages * Layout::kStageBytes;
  }

  void fill(unsigned later) const {
    const auto copy = [&](int to, const char* from, int bytes) {
      UNROLLED_FOR (int first = 0; first < bytes; first += kThreads * 16) {
        const int byte = first + threadIdx.x * 16;
        if (first + kThreads * 16 <= bytes || byte < bytes)
          copy_packet(stage_of(later) + to + byte, from + byte, 16);
      }
    };
    if (later < chunk_count) Layout::each_run(weights, later % Layout::kChunks, copy);
    close_copy_group();
  }

  /// One load gives both halves of a panel's depth for 8 columns.
  template <int kColumns, class Block, int kBlocks, class Sums>
  static void multiply(const Block (&blocks)[kBlocks], const char* panels, Sums& sums) {
    const unsigned row = threadIdx.x % 8;
    const unsigned packet = threadIdx.x % 32 / 8;
    const char* const own = panels + row * Layout::kRowBytes + (packet ^ row / 2) * 16;
    UNROLLED_FOR (int block = 0; block < kBlocks; ++block)
      UNROLLED_FOR (int first = 0; first < kColumns; first += 32) {
        unsigned right[4][4];
        UNROLLED_FOR (int j = 0; j < 4; ++j)
          load_blocks(right[j], own + (block * kColumns + first + j * 8) * Layout::kRowBytes);
        UNROLLED_FOR (int half = 0; half < 2; ++half)
          UNROLLED_FOR (int slab = 0; slab < Layout::kSlabs; ++slab) {
            unsigned left[4];
            left_factor(blocks[block], slab, half, left);
            UNROLLED_FOR (int j = 0; j < 4; ++j)
              mma<Factor>(sums[slab] + first / 2 + j * 4, left, right[j][half * 2],
                          right[j][half * 2 + 1]);
          }
      }
  }
};
