// The products of chain.cuh on Hopper. Warpgroups take turns to start theirs, so the tensor cores
// work for one while another is in its epilogue. The block's first thread also feeds the ring.
#pragma once

#include "chain.cuh"
#include "chain_layout.cuh"
#include "hopper.cuh"

/// The two instructions are as wide as a chunk and as the outputs.
template <class SomeLayout, class HiddenWgmma, class OutputWgmma>
struct WgmmaChainProducts {
  using Layout = SomeLayout;
  static constexpr int kThreads = Layout::kWarps * 32;
  static constexpr int kStages = Layout::kStages;
  static constexpr int kWarpgroups = Layout::kWarps / 4;
  /// A stage is filled again so many chunks after its use, by when all should be done with it.
  static constexpr int kRefillLag = 2;
  static_assert(Layout::kSlabs == 1 && kWarpgroups > 1 &&
                (Layout::kIsResident || kStages > kRefillLag));

  const ChainWeights& weights;
  unsigned base;
  /// These two count through all of the block's tiles.
  unsigned chunk_count;
  unsigned chunk = 0;
  int warpgroup = uniform_warp_index() / 4;

  WgmmaChainProducts(char* memory, const ChainWeights& weights, int tiles)
      : weights(weights), base(shared_address(memory)), chunk_count(tiles * Layout::kChunks) {
    if (threadIdx.x != 0) return;
    UNROLLED_FOR (int stage = 0; stage < kStages; ++stage) {
      full(stage).init(1);
      empty(stage).init(Layout::kWarps);
    }
    publish_barriers();
    UNROLLED_FOR (int first = 0; first < kStages; ++first) fill(first);
  }

  void synchronize() const {
    __syncthreads();
    if (warpgroup == kWarpgroups - 1) pass_baton(0);
  }

  template <class Block, class Sums>
  void make_hidden(Block (&inputs)[Layout::kInputBlocks], Sums& sums) {
    full(chunk).await(Layout::kIsResident ? 0 : chunk / kStages);
    start<HiddenWgmma, Layout::kFirstPanelBytes, false>(inputs, stage_of(chunk), sums[0]);
    if (chunk % Layout::kChunks != 0) pass_baton((warpgroup + 1) % kWarpgroups);
    if constexpr (!Layout::kIsResident) refill();
    await(sums);
    if (!Layout::kIsResident && chunk > 0 && threadIdx.x % 32 == 0) empty(chunk - 1).arrive();
  }

  template <class Block, class Sums>
  void add_to_outputs(Block (&hidden)[Layout::kChunkBlocks], Sums& outputs) {
    // A turn is these products and the next chunk's first, so a tile's last chunk needs none.
    if ((chunk + 1) % Layout::kChunks != 0) await_baton(warpgroup);
    const unsigned panels = stage_of(chunk) + Layout::kSecondOffset;
    start<OutputWgmma, Layout::kSecondPanelBytes, true>(hidden, panels, outputs[0]);
    ++chunk;
  }

  template <class Sums>
  static void await(Sums& sums) {
    await_product_groups<0>();
    pin(sums);
  }

 private:
  unsigned stage_of(unsigned some_chunk) const {
    return base + some_chunk % kStages * Layout::kStageBytes;
  }
  Barrier full(unsigned some_chunk) const {
    return {base + Layout::kBarriersOffset + some_chunk % kStages * 8};
  }
  Barrier empty(unsigned some_chunk) const { return {full(some_chunk).address + kStages * 8}; }

  void fill(unsigned later) const {
    full(later).arrive_expecting(Layout::kStageBytes);
    Layout::each_run(weights, later % Layout::kChunks, [&](int to, const char* from, int bytes) {
      copy_bytes(stage_of(later) + to, from, bytes, full(later));
    });
  }

  void refill() const {
    const unsigned used = chunk - kRefillLag;
    if (threadIdx.x == 0 && chunk >= kRefillLag && used + kStages < chunk_count) {
      empty(used).await(used / kStages);
      fill(used + kStages);
    }
    __syncwarp();
  }

  template <class Wgmma, int kPanelBytes, bool kAdds, class Block, int kBlocks, int kSums>
  static void start(Block (&blocks)[kBlocks], unsigned panels, float (&sums)[kSums]) {
    const TileDescriptor<Layout::kRowBytes> first(panels);
    unsigned left[2 * kBlocks][4];
    UNROLLED_FOR (int k = 0; k < 2 * kBlocks; ++k) left_factor(blocks[k / 2], 0, k % 2, left[k]);
    pin(left);
    if (!kAdds) pin(sums);
    begin_products();
    Wgmma::template multiply<kAdds>(sums, left[0], first);
    UNROLLED_FOR (int k = 1; k < 2 * kBlocks; ++k)
      Wgmma::multiply(sums, left[k], first + (k / 2 * kPanelBytes + k % 2 * 32));
    close_product_group();
  }
};
