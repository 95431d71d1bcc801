// A convolution of at most four channels, straight from the caller's layout and type, and perhaps
// the max pooling after it. A block copies the input under its tile to shared memory as pixels of
// four halves, so four taps make one step of the product. With mma.sync, each lane reads one pixel
// of them.
//
// At stride 2, wgmma reads the patch as it lies: each result's taps begin 16 bytes after those of
// the last. For that the even and the odd rows are kept apart, and results are counted with the
// patch's pitch; the few in between are dropped. A row of taps is filled up with zero weights, so
// an infinite pixel spoils a neighbouring result too.
//
// Given: kWarps, kBandsAtOnce, kChannels, kChannelPitch, kOutputs, kBlockOutputs, kTileRows,
// kTileColumns, InputType, Window, Epilogue, kPools, Pool, PoolEpilogue, kUsesWgmma and then
// wgmma(). With pooling, the tile is in pooled pixels. `step.count` is the number of images, and
// `blockIdx.y` picks the output channels.
#pragma once

#include "hopper.cuh"
#include "mma.cuh"

constexpr int kThreads = kWarps * 32;
constexpr int kTaps = Window::kRows * Window::kColumns, kRowSteps = ceil_div(Window::kColumns, 4);
constexpr int kSteps = kUsesWgmma ? Window::kRows * kRowSteps : ceil_div(kTaps, 4);
constexpr int kRows = (kTileRows - 1) * Pool::kStrideDown + Pool::kRows;  // of convolution results
constexpr int kColumns = (kTileColumns - 1) * Pool::kStrideAcross + Pool::kColumns;
constexpr int kPitch = kUsesWgmma ? kColumns + 2 * kRowSteps - 1 : kColumns;
constexpr int kPixels = kRows * kPitch,
              kBands = kUsesWgmma ? ceil_div(kPixels, 64) * 4 : ceil_div(kPixels, 16);
constexpr int kPatchRows =
    (kRows - 1) * Window::kStrideDown + (Window::kRows - 1) * Window::kDilationDown + 1;
constexpr int kPatchColumns = kUsesWgmma ? 2 * kPitch
                                         : (kColumns - 1) * Window::kStrideAcross +
                                               (Window::kColumns - 1) * Window::kDilationAcross + 1;
constexpr int kPatchPixels = kPatchRows * kPatchColumns,
              kPatchRounds = ceil_div(kPatchPixels, kThreads);
constexpr int kTilesDown = ceil_div(Pool::kOutputRows, kTileRows),
              kTilesAcross = ceil_div(Pool::kOutputColumns, kTileColumns);

struct SharedMemory {
  /// It comes first, as wgmma reads on beyond it for the results that are dropped.
  uint2 patch[kPatchPixels];
  /// For mma.sync, each lane's share for two blocks of 8 outputs at a time. For wgmma, [step][8
  /// outputs][2][output].
  alignas(128) uint4 weights[kBlockOutputs / 32][kSteps][2][32];
  alignas(16) half results[kPools ? kRows * kColumns : 1][kBlockOutputs + 8];

  static constexpr unsigned patch_row(unsigned y) {
    return (kUsesWgmma ? y % 2 * ceil_div(kPatchRows, 2) + y / 2 : y) * kPatchColumns;
  }
};

struct Tile {
  int image, first_row, first_column;

  explicit Tile(unsigned index)
      : image(index / (kTilesDown * kTilesAcross)),
        first_row(index / kTilesAcross % kTilesDown * kTileRows),
        first_column(index % kTilesAcross * kTileColumns) {}

  /// Of the convolution's results.
  int top() const { return first_row * Pool::kStrideDown - Pool::kPadTop; }
  int left() const { return first_column * Pool::kStrideAcross - Pool::kPadLeft; }
};

/// This thread's share of the input under a tile. It waits in registers while the tile before is
/// worked on.
struct Patch {
  InputType pixels[kPatchRounds][kChannels];

  void load(const StepArguments& step, const Tile& tile) {
    UNROLLED_FOR (int round = 0; round < kPatchRounds; ++round) {
      const unsigned pixel = round * kThreads + threadIdx.x;
      const int y = tile.top() * Window::kStrideDown - Window::kPadTop +
                    static_cast<int>(pixel / kPatchColumns);
      const int x = tile.left() * Window::kStrideAcross - Window::kPadLeft +
                    static_cast<int>(pixel % kPatchColumns);
      const InputType* from =
          static_cast<const InputType*>(step.inputs[0]) + Window::offset(tile.image, y, x);
      const bool is_real = pixel < kPatchPixels && Window::contains(y, x);
      UNROLLED_FOR (int c = 0; c < kChannels; ++c)
        pixels[round][c] = is_real ? from[c * kChannelPitch] : InputType{};
    }
  }

  void store(SharedMemory& shared) const {
    UNROLLED_FOR (int round = 0; round < kPatchRounds; ++round) {
      InputType four[4] = {};
      UNROLLED_FOR (int c = 0; c < kChannels; ++c) four[c] = pixels[round][c];
      if (const unsigned pixel = round * kThreads + threadIdx.x; pixel < kPatchPixels)
        shared.patch[shared.patch_row(pixel / kPatchColumns) + pixel % kPatchColumns] =
            Packet<half, 4>::from(four).words[0];
    }
  }
};

/// For each band, four sums for each 8 outputs.
using Sums = float[kBandsAtOnce][kBlockOutputs / 2];

inline unsigned pixel_of(int first_band, int strip) {
  return first_band * 16 + strip * 8 + threadIdx.x % 32 / 4;
}

inline void multiply_in_warp(const SharedMemory& shared, int first_band, Sums& sums) {
  const int lane = threadIdx.x % 32;
  const uint2* corners[kBandsAtOnce * 2];
  UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip) {
    const unsigned pixel = min(pixel_of(first_band, strip), kPixels - 1u);
    corners[strip] = shared.patch + pixel / kColumns * Window::kStrideDown * kPatchColumns +
                     pixel % kColumns * Window::kStrideAcross;
  }
  UNROLLED_FOR (int turn = 0; turn < kSteps; ++turn) {
    const unsigned tap =
        min(turn * 4 + lane % 4, kTaps - 1);  // those beyond the last have zero weights
    const int offset = tap / Window::kColumns * Window::kDilationDown * kPatchColumns +
                       tap % Window::kColumns * Window::kDilationAcross;
    unsigned a[kBandsAtOnce][4];
    UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip) {
      const uint2 pixel = corners[strip][offset];
      a[strip / 2][strip % 2] = pixel.x;
      a[strip / 2][strip % 2 + 2] = pixel.y;
    }
    UNROLLED_FOR (int pair = 0; pair < kBlockOutputs / 16; ++pair) {
      const uint4 b = shared.weights[pair / 2][turn][pair % 2][lane];
      UNROLLED_FOR (int band = 0; band < kBandsAtOnce; ++band) {
        mma(&sums[band][pair * 8], a[band], b.x, b.y);
        mma(&sums[band][pair * 8 + 4], a[band], b.z, b.w);
      }
    }
  }
}

template <class Slab>
inline void multiply_in_warpgroup(const SharedMemory& shared, int first_band, Slab& sums) {
  const TileDescriptor<16> pixels(shared_address(shared.patch) + first_band / 4 * 64 * 16, 16);
  const TileDescriptor<16, 256> weights(shared_address(shared.weights), 128);
  pin(sums);
  begin_products();
  UNROLLED_FOR (int step = 0; step < kSteps; ++step)
    wgmma(
        sums[0],
        pixels + (SharedMemory::patch_row(step / kRowSteps) + step % kRowSteps * 4) * sizeof(uint2),
        weights + step * kBlockOutputs * 32);
  close_product_group();
  await_product_groups<0>();
  pin(sums);
}

/// kBandsAtOnce bands of 16 pixels, for all of the block's outputs.
template <class Epilogue>
inline void convolve(SharedMemory& shared, const StepArguments& step, const float* bias,
                     const Tile& tile, int first_band) {
  const int lane = threadIdx.x % 32, first_output = blockIdx.y * kBlockOutputs;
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
      const unsigned pixel = pixel_of(first_band, strip), down = pixel / kPitch,
                     across = pixel % kPitch;
      const unsigned y = tile.top() + down, x = tile.left() + across;
      const int place = block * 32 + lane % 4 * 8, output = first_output + place;
      if (pixel >= kPixels || across >= kColumns || output >= kOutputs) continue;
      float values[8];
      UNROLLED_FOR (int i = 0; i < 8; ++i)
        values[i] = sums[strip / 2][block * 16 + i / 2 * 4 + strip % 2 * 2 + i % 2];
      const bool is_real = y < Window::kOutputRows && x < Window::kOutputColumns;
      const Count row = Window::output_pixel(tile.image, y, x);
      const int count = columns_left<8, kOutputs>(output);
      if constexpr (kPools) {
        constexpr unsigned kLowest = 0xFC00FC00;  // minus infinity, twice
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

inline void pool(const SharedMemory& shared, const StepArguments& step, const Tile& tile) {
  constexpr int kPackets = kBlockOutputs / 8;
  for (unsigned item = threadIdx.x; item < kTileRows * kTileColumns * kPackets; item += kThreads) {
    const int place = item % kPackets * 8, x = item / kPackets % kTileColumns,
              y = item / (kPackets * kTileColumns);
    const int output = blockIdx.y * kBlockOutputs + place;
    if (output >= kOutputs || tile.first_row + y >= Pool::kOutputRows ||
        tile.first_column + x >= Pool::kOutputColumns)
      continue;
    const auto* corner =
        shared.results + y * Pool::kStrideDown * kColumns + x * Pool::kStrideAcross;
    auto largest = Packet<half, 8>::load(&corner[0][place]);
    UNROLLED_FOR (int tap = 1; tap < Pool::kRows * Pool::kColumns; ++tap)
      raise(largest, Packet<half, 8>::load(
                         &corner[tap / Pool::kColumns * kColumns + tap % Pool::kColumns][place]));
    float values[8];
    UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = largest[i];
    PoolEpilogue::finish(step,
                         Pool::output_pixel(tile.image, tile.first_row + y, tile.first_column + x),
                         output, columns_left<8, kOutputs>(output), values);
  }
}

KERNEL(kThreads, kUsesWgmma&& kWarps <= 8 ? 2 : 1)
run(PARAMETER StepArguments step, PARAMETER Weights weights, PARAMETER StepArguments pool_step) {
  extern __shared__ __align__(128) SharedMemory memory[];
  SharedMemory& shared = memory[0];
  constexpr int kWeightPackets = sizeof(shared.weights) / 16;
  for (int i = threadIdx.x; i < kWeightPackets; i += kThreads)
    copy_packet(reinterpret_cast<half*>(shared.weights) + i * 8,
                static_cast<const half*>(weights.values) + (blockIdx.y * kWeightPackets + i) * 8,
                8);
  close_copy_group();
  const int warp = uniform_warp_index(), tiles = step.count * kTilesDown * kTilesAcross;
  Patch patch;
  await_earlier_kernels();
  patch.load(step, Tile(blockIdx.x));
  await_copy_groups<0>();
  for (int index = blockIdx.x; index < tiles; index += gridDim.x) {
    const Tile tile(index);
    patch.store(shared);
    if constexpr (kUsesWgmma) publish_to_products();
    __syncthreads();
    if (index + gridDim.x < tiles) patch.load(step, Tile(index + gridDim.x));
#pragma unroll 1
    for (int band = warp * kBandsAtOnce; band < kBands; band += kWarps * kBandsAtOnce)
      convolve<Epilogue>(shared, step, weights.bias, tile, band);
    __syncthreads();
    if (kPools) pool(shared, pool_step, tile);
  }
}
