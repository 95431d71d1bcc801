// A convolution of at most four channels, straight from the caller's layout and type, and perhaps
// the max pooling after it. A block copies the input under its tile to shared memory as pixels of
// four halves, so four taps make one step of the product. With mma.sync, each lane reads one pixel
// of them.
//
// At stride 2, wgmma reads the patch as it lies: each result's taps begin 16 bytes after those of
// the last. For that the even and the odd rows are kept apart, and results are counted with the
// patch's pitch; the few in between are dropped. A row of taps is filled up with zero weights, so
// an infinite pixel spoils a neighbouring result too.
#pragma once

#include "epilogue.cuh"
#include "geometry.cuh"
#include "hopper.cuh"
#include "mma.cuh"

struct StemConfig {
  int warps;
  /// A warp multiplies so many bands of 16 pixels together.
  int bands_at_once;
  int channels;
  int outputs;
  int block_outputs;
  /// With pooling, the tile is in pooled pixels.
  int tile_rows;
  int tile_columns;
  bool pools;
};

/// The window and the epilogue of one of the two steps.
template <class StepWindow, class StepEpilogue>
struct StemStep {
  using Window = StepWindow;
  using Epilogue = StepEpilogue;
};

/// `Factor` has 16 bits, and `Wgmma` is void for mma.sync. Without pooling, `Pooling` has a window
/// of one pixel. `Tiles` is the Grid of tiles, `step.count` the number of images, and `blockIdx.y`
/// picks the output channels.
template <StemConfig kConfig, class Factor, class Wgmma, class Element, class ChannelPitch,
          class Tiles, class Convolution, class Pooling>
struct ConvStem {
  static constexpr int kWarps = kConfig.warps;
  static constexpr int kBandsAtOnce = kConfig.bands_at_once;
  static constexpr int kChannels = kConfig.channels;
  static constexpr int kOutputs = kConfig.outputs;
  static constexpr int kBlockOutputs = kConfig.block_outputs;
  static constexpr int kTileRows = kConfig.tile_rows;
  static constexpr int kTileColumns = kConfig.tile_columns;
  static constexpr bool kPools = kConfig.pools;
  static constexpr bool kUsesWgmma = !kSame<Wgmma, void>;
  static constexpr int kThreads = kWarps * 32;
  static constexpr int kLeastBlocks = kUsesWgmma && kWarps <= 8 ? 2 : 1;

  using Window = typename Convolution::Window;
  using Epilogue = typename Convolution::Epilogue;
  using Pool = typename Pooling::Window;

  static constexpr int kRowSteps = ceil_div(Window::kColumns, 4);
  static constexpr int kSteps = kUsesWgmma ? Window::kRows * kRowSteps : ceil_div(Window::kTaps, 4);
  // The convolution's results under a tile
  static constexpr int kRows = Pool::template kSpanDown<kTileRows>;
  static constexpr int kColumns = Pool::template kSpanAcross<kTileColumns>;
  static constexpr int kPitch = kUsesWgmma ? kColumns + 2 * kRowSteps - 1 : kColumns;
  static constexpr int kPixels = kRows * kPitch;
  static constexpr int kBands = kUsesWgmma ? ceil_div(kPixels, 64) * 4 : ceil_div(kPixels, 16);
  // The input under those
  static constexpr int kPatchRows = Window::template kSpanDown<kRows>;
  static constexpr int kPatchColumns =
      kUsesWgmma ? 2 * kPitch : Window::template kSpanAcross<kColumns>;
  static constexpr int kPatchPixels = kPatchRows * kPatchColumns;
  static constexpr int kPatchRounds = ceil_div(kPatchPixels, kThreads);

  struct SharedMemory {
    /// It comes first, as wgmma reads on beyond it for the results that are dropped.
    uint2 patch[kPatchPixels];
    /// For mma.sync, each lane's share for two blocks of 8 outputs at a time. For wgmma,
    /// [step][8 outputs][2][output].
    alignas(128) uint4 weights[kBlockOutputs / 32][kSteps][2][32];
    alignas(16) Factor results[kPools ? kRows * kColumns : 1][kBlockOutputs + 8];
  };

  /// Where a row begins in `SharedMemory::patch`.
  static constexpr unsigned patch_row(unsigned y) {
    return (kUsesWgmma ? y % 2 * ceil_div(kPatchRows, 2) + y / 2 : y) * kPatchColumns;
  }

  struct Tile {
    int image;
    int first_row;
    int first_column;
    /// Of the convolution's results.
    int top;
    int left;

    Tile(const StepArguments& step, unsigned index) {
      const auto place = Tiles::place_of(step, index);
      image = place.image;
      first_row = place.row * kTileRows;
      first_column = place.column * kTileColumns;
      top = Pool::top_of(step, first_row);
      left = Pool::left_of(step, first_column);
    }
  };

  /// This thread's share of the input under a tile. It waits in registers while the tile before is
  /// worked on.
  struct Patch {
    Element pixels[kPatchRounds][kChannels];

    void load(const StepArguments& step, const Tile& tile) {
      UNROLLED_FOR (int round = 0; round < kPatchRounds; ++round) {
        const unsigned pixel = round * kThreads + threadIdx.x;
        const int y = Window::top_of(step, tile.top) + static_cast<int>(pixel / kPatchColumns);
        const int x = Window::left_of(step, tile.left) + static_cast<int>(pixel % kPatchColumns);
        const Element* from =
            static_cast<const Element*>(step.inputs[0]) + Window::offset(step, tile.image, y, x);
        const bool is_real = pixel < kPatchPixels && Window::contains(step, y, x);
        UNROLLED_FOR (int c = 0; c < kChannels; ++c)
          pixels[round][c] = is_real ? from[c * ChannelPitch::value(step)] : Element{};
      }
    }

    void store(SharedMemory& shared) const {
      UNROLLED_FOR (int round = 0; round < kPatchRounds; ++round) {
        Element four[4] = {};
        UNROLLED_FOR (int c = 0; c < kChannels; ++c) four[c] = pixels[round][c];
        const unsigned pixel = round * kThreads + threadIdx.x;
        const unsigned place = patch_row(pixel / kPatchColumns) + pixel % kPatchColumns;
        if (pixel < kPatchPixels) shared.patch[place] = Packet<Factor, 4>::from(four).words[0];
      }
    }
  };

  /// For each band, four sums for each 8 outputs.
  using Sums = float[kBandsAtOnce][kBlockOutputs / 2];

  /// This lane's pixel in a strip of 8.
  static unsigned pixel_of(int first_band, int strip) {
    return first_band * 16 + strip * 8 + threadIdx.x % 32 / 4;
  }

  static void multiply_in_warp(const SharedMemory& shared, int first_band, Sums& sums) {
    const int lane = threadIdx.x % 32;
    const uint2* corners[kBandsAtOnce * 2];
    UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip) {
      const unsigned pixel = min(pixel_of(first_band, strip), kPixels - 1u);
      corners[strip] = shared.patch + pixel / kColumns * Window::kStrideDown * kPatchColumns +
                       pixel % kColumns * Window::kStrideAcross;
    }
    UNROLLED_FOR (int turn = 0; turn < kSteps; ++turn) {
      // The taps beyond the last have zero weights.
      const unsigned tap = min(turn * 4 + lane % 4, Window::kTaps - 1);
      const int offset = Window::tap_down(tap) * kPatchColumns + Window::tap_across(tap);
      unsigned a[kBandsAtOnce][4];
      UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip) {
        const uint2 pixel = corners[strip][offset];
        a[strip / 2][strip % 2] = pixel.x;
        a[strip / 2][strip % 2 + 2] = pixel.y;
      }
      UNROLLED_FOR (int pair = 0; pair < kBlockOutputs / 16; ++pair) {
        const uint4 b = shared.weights[pair / 2][turn][pair % 2][lane];
        UNROLLED_FOR (int band = 0; band < kBandsAtOnce; ++band) {
          mma<Factor>(&sums[band][pair * 8], a[band], b.x, b.y);
          mma<Factor>(&sums[band][pair * 8 + 4], a[band], b.z, b.w);
        }
      }
    }
  }

  static void multiply_in_warpgroup(const SharedMemory& shared, int first_band, Sums& sums) {
    const TileDescriptor<16> pixels(shared_address(shared.patch) + first_band / 4 * 64 * 16, 16);
    const TileDescriptor<16, 256> weights(shared_address(shared.weights), 128);
    pin(sums);
    begin_products();
    UNROLLED_FOR (int turn = 0; turn < kSteps; ++turn) {
      const unsigned first_pixel = patch_row(turn / kRowSteps) + turn % kRowSteps * 4;
      Wgmma::multiply(sums[0], pixels + first_pixel * sizeof(uint2),
                      weights + turn * kBlockOutputs * 32);
    }
    close_product_group();
    await_product_groups<0>();
    pin(sums);
  }

  /// kBandsAtOnce bands, for all of the block's outputs.
  static void convolve(SharedMemory& shared, const StepArguments& step, const float* bias,
                       const Tile& tile, int first_band) {
    const int lane = threadIdx.x % 32;
    const int first_output = blockIdx.y * kBlockOutputs;
    Sums sums;
    UNROLLED_FOR (int block = 0; block < kBlockOutputs / 32; ++block) {
      const auto start = Packet<float, 8>::load(bias + first_output + block * 32 + lane % 4 * 8);
      UNROLLED_FOR (auto& band : sums)
        UNROLLED_FOR (int i = 0; i < 16; ++i) band[block * 16 + i] = start[i / 4 * 2 + i % 2];
    }
    if constexpr (kUsesWgmma)
      multiply_in_warpgroup(shared, first_band, sums);
    else
      multiply_in_warp(shared, first_band, sums);

    UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip)
      UNROLLED_FOR (int block = 0; block < kBlockOutputs / 32; ++block) {
        const unsigned pixel = pixel_of(first_band, strip);
        const unsigned down = pixel / kPitch;
        const unsigned across = pixel % kPitch;
        const unsigned y = tile.top + down;
        const unsigned x = tile.left + across;
        const int place = block * 32 + lane % 4 * 8;
        const int output = first_output + place;
        if (pixel >= kPixels || across >= kColumns || output >= kOutputs) continue;
        float values[8];
        UNROLLED_FOR (int i = 0; i < 8; ++i)
          values[i] = sums[strip / 2][block * 16 + i / 2 * 4 + strip % 2 * 2 + i % 2];
        const bool is_real = Window::Output::contains(step, y, x);
        const Count row = Window::Output::index_of(step, tile.image, y, x);
        const int count = columns_left<8, kOutputs>(output);
        if constexpr (kPools) {
          // Minus infinity, twice
          constexpr unsigned kLowest = kSame<Factor, half> ? 0xFC00FC00 : 0xFF80FF80;
          uint4 result{kLowest, kLowest, kLowest, kLowest};
          if (is_real)
            result = Epilogue::compute(values, Epilogue::template load<8>(step, row, output, count))
                         .words[0];
          reinterpret_cast<uint4&>(shared.results[down * kColumns + across][place]) = result;
        } else if (is_real) {
          Epilogue::finish(step, row, output, count, values);
        }
      }
  }

  static void pool(const SharedMemory& shared, const StepArguments& step, const Tile& tile) {
    constexpr int kPackets = kBlockOutputs / 8;
    for (unsigned item = threadIdx.x; item < kTileRows * kTileColumns * kPackets;
         item += kThreads) {
      const int place = item % kPackets * 8;
      const int x = item / kPackets % kTileColumns;
      const int y = item / (kPackets * kTileColumns);
      const int output = blockIdx.y * kBlockOutputs + place;
      if (output >= kOutputs ||
          !Pool::Output::contains(step, tile.first_row + y, tile.first_column + x))
        continue;

      const auto* corner =
          shared.results + y * Pool::kStrideDown * kColumns + x * Pool::kStrideAcross;
      auto largest = Packet<Factor, 8>::load(&corner[0][place]);
      UNROLLED_FOR (int tap = 1; tap < Pool::kTaps; ++tap)
        raise(largest, Packet<Factor, 8>::load(
                           &corner[Pool::tap_down(tap) * kColumns + Pool::tap_across(tap)][place]));
      float values[8];
      UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = largest[i];
      const Count row =
          Pool::Output::index_of(step, tile.image, tile.first_row + y, tile.first_column + x);
      Pooling::Epilogue::finish(step, row, output, columns_left<8, kOutputs>(output), values);
    }
  }

  static void run(const StepArguments& step, const Weights& weights,
                  const StepArguments& pool_step) {
    // The weights stay for all of the block's tiles.
    SharedMemory& shared = *dynamic_shared_memory<SharedMemory>();
    constexpr int kWeightPackets = sizeof(shared.weights) / 16;
    for (int i = threadIdx.x; i < kWeightPackets; i += kThreads)
      copy_packet(
          reinterpret_cast<Factor*>(shared.weights) + i * 8,
          static_cast<const Factor*>(weights.values) + (blockIdx.y * kWeightPackets + i) * 8, 8);
    close_copy_group();
    const int warp = uniform_warp_index();
    const int tiles = step.count * Tiles::area(step);
    Patch patch;
    await_earlier_kernels();
    patch.load(step, Tile(step, blockIdx.x));
    await_copy_groups<0>();

    for (int index = blockIdx.x; index < tiles; index += gridDim.x) {
      const Tile tile(step, index);
      patch.store(shared);
      if constexpr (kUsesWgmma) publish_to_products();
      __syncthreads();
      if (index + gridDim.x < tiles) patch.load(step, Tile(step, index + gridDim.x));
#pragma unroll 1
      for (int band = warp * kBandsAtOnce; band < kBands; band += kWarps * kBandsAtOnce)
        convolve(shared, step, weights.bias, tile, band);
      __syncthreads();
      if constexpr (kPools) pool(shared, pool_step, tile);
    }
  }
};
