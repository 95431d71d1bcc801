// A convolution of at most four channels, straight from the caller's layout and type, and perhaps the max pooling
// after it. A block copies the input under its tile to shared memory as pixels of four halves. Four taps then make
// one step of mma.sync, and each lane reads one pixel of them.
//
// Given: kWarps, kBandsAtOnce, kChannels, kChannelPitch, kOutputs, kBlockOutputs, kTileRows, kTileColumns, InputType,
// Window, Epilogue, kPools, Pool, PoolEpilogue. With pooling, the tile is in pooled pixels.
// `step.count` is the number of images, and `blockIdx.y` picks the output channels.
#pragma once

#include "mma.cuh"

constexpr int kThreads = kWarps * 32;
constexpr int kTaps = Window::kRows * Window::kColumns, kSteps = ceil_div(kTaps, 4);
constexpr int kRows = (kTileRows - 1) * Pool::kStrideDown + Pool::kRows;  // of convolution results
constexpr int kColumns = (kTileColumns - 1) * Pool::kStrideAcross + Pool::kColumns;
constexpr int kPixels = kRows * kColumns, kBands = ceil_div(kPixels, 16);
constexpr int kPatchRows = (kRows - 1) * Window::kStrideDown + (Window::kRows - 1) * Window::kDilationDown + 1;
constexpr int kPatchColumns =
    (kColumns - 1) * Window::kStrideAcross + (Window::kColumns - 1) * Window::kDilationAcross + 1;
constexpr int kPatchPixels = kPatchRows * kPatchColumns, kPatchRounds = ceil_div(kPatchPixels, kThreads);
constexpr int kTilesDown = ceil_div(Pool::kOutputRows, kTileRows),
              kTilesAcross = ceil_div(Pool::kOutputColumns, kTileColumns);

struct SharedMemory {
  /// Each lane's share of the weights, for two blocks of 8 outputs at a time.
  uint4 weights[kBlockOutputs / 32][kSteps][2][32];
  alignas(16) half results[kPools ? kPixels : 1][kBlockOutputs + 8];
  uint2 patch[kPatchPixels];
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

/// This thread's share of the input under a tile. It waits in registers while the tile before is worked on.
struct Patch {
  InputType pixels[kPatchRounds][kChannels];

  void load(const StepArguments& step, const Tile& tile) {
    UNROLLED_FOR (int round = 0; round < kPatchRounds; ++round) {
      const unsigned pixel = round * kThreads + threadIdx.x;
      const int y = tile.top() * Window::kStrideDown - Window::kPadTop + static_cast<int>(pixel / kPatchColumns);
      const int x = tile.left() * Window::kStrideAcross - Window::kPadLeft + static_cast<int>(pixel % kPatchColumns);
      const InputType* from = static_cast<const InputType*>(step.inputs[0]) + Window::offset(tile.image, y, x);
      const bool is_real = pixel < kPatchPixels && Window::contains(y, x);
      UNROLLED_FOR (int c = 0; c < kChannels; ++c) pixels[round][c] = is_real ? from[c * kChannelPitch] : InputType{};
    }
  }

  void store(SharedMemory& shared) const {
    UNROLLED_FOR (int round = 0; round < kPatchRounds; ++round) {
      InputType four[4] = {};
      UNROLLED_FOR (int c = 0; c < kChannels; ++c) four[c] = pixels[round][c];
      if (const int pixel = round * kThreads + threadIdx.x; pixel < kPatchPixels)
        shared.patch[pixel] = Packet<half, 4>::from(four).words[0];
    }
  }
};

/// kBandsAtOnce bands of 16 pixels, for all of the block's outputs.
template <class Epilogue>
inline void convolve(SharedMemory& shared, const StepArguments& step, const float* bias, const Tile& tile,
                     int first_band) {
  const int lane = threadIdx.x % 32, first_output = blockIdx.y * kBlockOutputs;
  auto pixel_of = [&](int strip) -> unsigned { return first_band * 16 + strip * 8 + lane / 4; };
  const uint2* corners[kBandsAtOnce * 2];
  UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip) {
    const unsigned pixel = min(pixel_of(strip), kPixels - 1u);
    corners[strip] = shared.patch + pixel / kColumns * Window::kStrideDown * kPatchColumns +
                     pixel % kColumns * Window::kStrideAcross;
  }

  float sums[kBandsAtOnce][kBlockOutputs / 8][4];
  UNROLLED_FOR (int block = 0; block < kBlockOutputs / 32; ++block) {
    const auto start = Packet<float, 8>::load(bias + first_output + block * 32 + lane % 4 * 8);
    UNROLLED_FOR (auto& band : sums)
      UNROLLED_FOR (int i = 0; i < 16; ++i) band[block * 4 + i / 4][i % 4] = start[i / 4 * 2 + i % 2];
  }
  UNROLLED_FOR (int turn = 0; turn < kSteps; ++turn) {
    const unsigned tap = min(turn * 4 + lane % 4, kTaps - 1);  // those beyond the last have zero weights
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
        mma(sums[band][pair * 2], a[band], b.x, b.y);
        mma(sums[band][pair * 2 + 1], a[band], b.z, b.w);
      }
    }
  }

  UNROLLED_FOR (int strip = 0; strip < kBandsAtOnce * 2; ++strip)
    UNROLLED_FOR (int block = 0; block < kBlockOutputs / 32; ++block) {
      const unsigned pixel = pixel_of(strip), y = tile.top() + pixel / kColumns, x = tile.left() + pixel % kColumns;
      const int place = block * 32 + lane % 4 * 8, output = first_output + place;
      if (pixel >= kPixels || output >= kOutputs) continue;
      float values[8];
      UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = sums[strip / 2][block * 4 + i / 2][strip % 2 * 2 + i % 2];
      const bool is_real = y < Window::kOutputRows && x < Window::kOutputColumns;
      const Count row = Window::output_pixel(tile.image, y, x);
      const int count = columns_left<8, kOutputs>(output);
      if constexpr (kPools) {
        constexpr unsigned kLowest = 0xFC00FC00;  // minus infinity, twice
        uint4 result{kLowest, kLowest, kLowest, kLowest};
        if (is_real) result = Epilogue::compute(values, Epilogue::template load<8>(step, row, output, count)).words[0];
        reinterpret_cast<uint4&>(shared.results[pixel][place]) = result;
      } else if (is_real) {
        Epilogue::finish(step, row, output, count, values);
      }
    }
}

inline void pool(const SharedMemory& shared, const StepArguments& step, const Tile& tile) {
  constexpr int kPackets = kBlockOutputs / 8;
  for (unsigned item = threadIdx.x; item < kTileRows * kTileColumns * kPackets; item += kThreads) {
    const int place = item % kPackets * 8, x = item / kPackets % kTileColumns, y = item / (kPackets * kTileColumns);
    const int output = blockIdx.y * kBlockOutputs + place;
    if (output >= kOutputs || tile.first_row + y >= Pool::kOutputRows || tile.first_column + x >= Pool::kOutputColumns)
      continue;
    const auto* corner = shared.results + y * Pool::kStrideDown * kColumns + x * Pool::kStrideAcross;
    auto largest = Packet<half, 8>::load(&corner[0][place]);
    UNROLLED_FOR (int tap = 1; tap < Pool::kRows * Pool::kColumns; ++tap)
      raise(largest, Packet<half, 8>::load(&corner[tap / Pool::kColumns * kColumns + tap % Pool::kColumns][place]));
    float values[8];
    UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = largest[i];
    PoolEpilogue::finish(step, Pool::output_pixel(tile.image, tile.first_row + y, tile.first_column + x), output,
                         columns_left<8, kOutputs>(output), values);
  }
}

KERNEL(kThreads) run(PARAMETER StepArguments step, PARAMETER Weights weights, PARAMETER StepArguments pool_step) {
  extern __shared__ __align__(16) SharedMemory memory[];
  SharedMemory& shared = memory[0];
  constexpr int kWeightPackets = sizeof(shared.weights) / 16;
  for (int i = threadIdx.x; i < kWeightPackets; i += kThreads)
    copy_packet(reinterpret_cast<half*>(shared.weights) + i * 8,
                static_cast<const half*>(weights.values) + (blockIdx.y * kWeightPackets + i) * 8, 8);
  close_copy_group();
  await_earlier_kernels();

  const int tiles = step.count * kTilesDown * kTilesAcross;
  Patch patch;
  patch.load(step, Tile(blockIdx.x));
  await_copy_groups<0>();
  for (int index = blockIdx.x; index < tiles; index += gridDim.x) {
    const Tile tile(index);
    patch.store(shared);
    __syncthreads();
    if (index + gridDim.x < tiles) patch.load(step, Tile(index + gridDim.x));
#pragma unroll 1
    for (int band = threadIdx.x / 32 * kBandsAtOnce; band < kBands; band += kWarps * kBandsAtOnce)
      convolve<Epilogue>(shared, step, weights.bias, tile, band);
    __syncthreads();
    if (kPools) pool(shared, pool_step, tile);
  }
}
