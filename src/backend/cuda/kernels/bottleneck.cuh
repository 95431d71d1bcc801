// A depthwise convolution with the pointwise one before it, or after it, or both, as in an inverted
// bottleneck. The wide tensors between them never leave the chip.
//
// A block has a tile of output pixels, and goes through the hidden channels 32 at a time. It
// expands all the pixels under the tile's windows into shared memory. The depthwise layer runs on
// tensor cores too, each tap as a diagonal matrix: that needs no conversions, and leaves its
// results in the very registers in which the projection wants them.
#pragma once

#include "epilogue.cuh"
#include "geometry.cuh"
#include "mma.cuh"

struct BottleneckConfig {
  int warps;
  /// A warp has so many slabs of 16 output pixels, each a row of the image under the one before.
  int slabs;
  int blocks_per_sm;
  int tile_rows;
  int tile_columns;
  /// Of the input.
  int channels;
  int hidden;
  /// Of the projection, or 0 if there is none.
  int outputs;
  /// The room for a channel's taps, which is a power of two.
  int tap_pitch;
};

/// `Tiles` is the Grid of tiles. The activations are formulas, and the first is void if there is no
/// expansion. With no projection, the grid's second size divides the hidden channels.
template <BottleneckConfig kConfig, class Factor, class Window, class Tiles, class FirstActivation,
          class SecondActivation, class Epilogue>
struct Bottleneck {
  static constexpr int kThreads = kConfig.warps * 32;
  static constexpr int kLeastBlocks = kConfig.blocks_per_sm;
  static constexpr int kSlabs = kConfig.slabs;
  static constexpr bool kExpands = !kSame<FirstActivation, void>;
  static constexpr bool kProjects = kConfig.outputs > 0;

  /// The pixels of the first slabs. Each begins a run of `kSlabs` down the tile.
  static constexpr unsigned kRuns = kConfig.tile_rows / kSlabs * kConfig.tile_columns;
  static_assert(kConfig.tile_rows % kSlabs == 0 && kRuns <= kConfig.warps * 16);

  static constexpr int kChunk = 32;
  static constexpr int kChunks = ceil_div(kConfig.hidden, kChunk);
  static constexpr int kInputWidth = round_up(kConfig.channels, kExpands ? 16 : kChunk);
  static constexpr int kInputSteps = kExpands ? kInputWidth / 16 : 0;
  static constexpr int kOutputBlocks = ceil_div(kConfig.outputs, 16);

  /// The input pixels under a tile. Their columns are sorted by remainder over the stride, so that
  /// the pixels under one tap of neighbouring windows are neighbours, and lie in different banks.
  struct Patch {
    static constexpr int kStride = Window::kStrideAcross;
    static constexpr int kRun =
        ceil_div(Window::template kSpanAcross<kConfig.tile_columns>, kStride);
    static constexpr int kColumns = kRun * kStride;
    static constexpr int kRows = Window::template kSpanDown<kConfig.tile_rows>;
    static constexpr int kSlabs = ceil_div(kRows * kColumns, 16);

    static int place_of(int y, int x) { return y * kColumns + x % kStride * kRun + x / kStride; }
    static int y_of(unsigned place) { return place / kColumns; }
    static int x_of(unsigned place) { return place % kRun * kStride + place % kColumns / kRun; }
  };
  static constexpr int kPatchRounds = ceil_div(Patch::kSlabs, kConfig.warps);
  static_assert(kPatchRounds <= 16);

  /// The right factors of two blocks of 8 columns, for a depth of 16, as each lane holds them.
  using RightFactors = uint4[32];
  using TapWeights = Packet<Factor, kConfig.tap_pitch>;

  /// The weights of a chunk. An array that is not needed has one entry.
  struct Stage {
    RightFactors expansion[kExpands ? kInputSteps * 2 : 1];
    RightFactors projection[kProjects ? kOutputBlocks * 2 : 1];
    TapWeights taps[kChunk];
    float first_bias[kChunk];
    float second_bias[kChunk];
  };

  // The padding of 8 spreads eight rows over all banks.
  struct SharedMemory {
    Stage stages[2];
    Factor inputs[Patch::kSlabs * 16][kInputWidth + 8];
    Factor hidden[kExpands ? Patch::kSlabs * 16 : 1][kChunk + 8];
  };

  /// Four for each block of 8 channels: two of a lane's upper row, and two of its lower.
  using ChunkSums = float[kChunk / 2];
  using OutputSums = float[kProjects ? kOutputBlocks * 8 : 1];

  static unsigned lane() { return threadIdx.x % 32; }
  static unsigned warp() { return threadIdx.x / 32; }

  /// The first of a lane's two channels in a block of 8. The expansion orders its results so that a
  /// lane's 8 channels of a chunk are neighbours.
  static int channel_in_chunk(int block) {
    return kExpands ? lane() % 4 * 8 + block * 2 : block * 8 + lane() % 4 * 2;
  }

  struct Tile {
    int image;
    int first_row;
    int first_column;

    explicit Tile(const StepArguments& step) {
      const auto place = Tiles::place_of(step, block_index(step));
      image = place.image;
      first_row = place.row * kConfig.tile_rows;
      first_column = place.column * kConfig.tile_columns;
    }
    int input_row(const StepArguments& step, unsigned place) const {
      return Window::top_of(step, first_row) + Patch::y_of(place);
    }
    int input_column(const StepArguments& step, unsigned place) const {
      return Window::left_of(step, first_column) + Patch::x_of(place);
    }
    bool is_in_image(const StepArguments& step, unsigned place) const {
      return Window::contains(step, input_row(step, place), input_column(step, place));
    }

    /// Calls `visit(slab, row, pixel)` for those of a lane's rows that are pixels of the output.
    template <class Visitor>
    void each_output(const StepArguments& step, Visitor visit) const {
      UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
        UNROLLED_FOR (int row = 0; row < 2; ++row) {
          const unsigned run = warp() * 16 + row * 8 + lane() / 4;
          const int y = first_row + run / kConfig.tile_columns * kSlabs + slab;
          const int x = first_column + run % kConfig.tile_columns;
          if (run < kRuns && Window::Output::contains(step, y, x))
            visit(slab, row, Window::Output::index_of(step, image, y, x));
        }
    }
  };

  /// Copies entry `chunk` of an array of `Part`.
  template <class Part>
  static void fetch_part(Part& to, const void* all, int chunk) {
    const char* const from = static_cast<const char*>(all) + chunk * sizeof(Part);
    UNROLLED_FOR (int first = 0; first < sizeof(Part); first += kThreads * 16) {
      const int byte = first + threadIdx.x * 16;
      if (byte < sizeof(Part)) copy_packet(reinterpret_cast<char*>(&to) + byte, from + byte, 16);
    }
  }

  static void fetch_weights(Stage& stage, const BottleneckWeights& weights, int chunk) {
    if constexpr (kExpands) {
      fetch_part(stage.expansion, weights.expansion.values, chunk);
      fetch_part(stage.first_bias, weights.expansion.bias, chunk);
    }
    fetch_part(stage.taps, weights.depthwise.values, chunk);
    fetch_part(stage.second_bias, weights.depthwise.bias, chunk);
    if constexpr (kProjects) fetch_part(stage.projection, weights.projection.values, chunk);
  }

  static void fetch_inputs(SharedMemory& shared, const StepArguments& step, const Tile& tile) {
    constexpr int kPackets = kInputWidth / 8;
    const auto* const input = static_cast<const Factor*>(step.inputs[0]);
#pragma unroll 2
    for (unsigned item = threadIdx.x; item < Patch::kSlabs * 16 * kPackets; item += kThreads) {
      const unsigned place = item / kPackets;
      const int channel = item % kPackets * 8;
      const bool is_real = tile.is_in_image(step, place) && channel < kConfig.channels;
      const Index offset = channel + Window::offset(step, tile.image, tile.input_row(step, place),
                                                    tile.input_column(step, place));
      copy_packet(&shared.inputs[place][channel], input + (is_real ? offset : 0),
                  is_real ? columns_left<8, kConfig.channels>(channel) : 0);
    }
  }

  static void start_from_bias(ChunkSums& sums, const float (&bias)[kChunk]) {
    UNROLLED_FOR (int block = 0; block < kChunk / 8; ++block) {
      const auto pair = Packet<float, 2>::load(bias + channel_in_chunk(block));
      UNROLLED_FOR (int i = 0; i < 4; ++i) sums[block * 4 + i] = pair[i % 2];
    }
  }

  /// One row's two results in a block of 8 channels. Those of channels that do not exist are zeros,
  /// whatever the activation makes of them.
  template <class Activation>
  static unsigned activated(const ChunkSums& sums, int chunk, int block, int row) {
    const float* const pair = sums + block * 4 + row * 2;
    const bool exists =
        kConfig.hidden % kChunk == 0 || chunk * kChunk + channel_in_chunk(block) < kConfig.hidden;
    return exists ? pack_halves<Factor>(Activation::value(pair[0]), Activation::value(pair[1])) : 0;
  }

  static void multiply_two_blocks(float* sums, const unsigned (&left)[4], const uint4& right) {
    mma<Factor>(sums, left, right.x, right.y);
    mma<Factor>(sums + 4, left, right.z, right.w);
  }

  /// A bit for each of the lane's rows in `expand`. The depthwise layer must find zeros elsewhere.
  static unsigned rows_in_image(const StepArguments& step, const Tile& tile) {
    unsigned bits = 0;
    UNROLLED_FOR (int i = 0; i < kPatchRounds * 2; ++i) {
      const unsigned place = (i / 2 * kConfig.warps + warp()) * 16 + i % 2 * 8 + lane() / 4;
      bits |= (tile.is_in_image(step, place) ? 1u : 0u) << i;
    }
    return bits;
  }

  static void expand(SharedMemory& shared, const Stage& stage, int chunk, unsigned in_image) {
    uint4 right[kInputSteps * 2];
    UNROLLED_FOR (int i = 0; i < kInputSteps * 2; ++i) right[i] = stage.expansion[i][lane()];
    ChunkSums bias;
    start_from_bias(bias, stage.first_bias);
#pragma unroll 2
    for (int first = warp() * 16; first < Patch::kSlabs * 16; first += kConfig.warps * 16) {
      ChunkSums sums;
      UNROLLED_FOR (int i = 0; i < kChunk / 2; ++i) sums[i] = bias[i];
      UNROLLED_FOR (int k = 0; k < kInputSteps; ++k) {
        unsigned left[4];
        load_blocks(left, &shared.inputs[first + lane() % 16][k * 16 + lane() / 16 * 8]);
        UNROLLED_FOR (int i = 0; i < 2; ++i)
          multiply_two_blocks(sums + i * 8, left, right[k * 2 + i]);
      }
      UNROLLED_FOR (int row = 0; row < 2; ++row) {
        auto* const pairs =
            reinterpret_cast<unsigned*>(shared.hidden[first + row * 8 + lane() / 4]);
        const unsigned kept = in_image >> row & 1 ? ~0u : 0;
        UNROLLED_FOR (int block = 0; block < kChunk / 8; ++block)
          pairs[block * 4 + lane() % 4] =
              activated<FirstActivation>(sums, chunk, block, row) & kept;
      }
      in_image >>= 2;
    }
  }

  /// A lane's part of the 8 x 8 matrix that has a tap's weights on its diagonal. `own` are those of
  /// the lane's column.
  static unsigned diagonal(const TapWeights& own, int tap) {
    const unsigned column = lane() / 4;
    // The selectors of __byte_perm, in which 4 is a byte of zeros
    const unsigned weight = tap % 2 == 0 ? 0x10 : 0x32;
    const unsigned placed = column % 2 == 0 ? 0x4400 | weight : weight << 8 | 0x44;
    return __byte_perm(own.registers[tap / 2], 0, lane() % 4 == column / 2 ? placed : 0x4444);
  }

  /// The row of a slab's window that lies so far down from the top of the run's first, or -1.
  static constexpr int tap_row_at(int y, int slab) {
    const int down = y - slab * Window::kStrideDown;
    const int row = down / Window::kDilationDown;
    return down >= 0 && down % Window::kDilationDown == 0 && row < Window::kRows ? row : -1;
  }
  static constexpr bool is_under_a_window(int y) {
    for (int slab = 0; slab < kSlabs; ++slab)
      if (tap_row_at(y, slab) >= 0) return true;
    return false;
  }

  /// `pixels` has the chunk's channels from `first_channel` on. One load serves all the slabs under
  /// whose windows it lies.
  template <class Pixels>
  static void convolve(const Pixels& pixels, int first_channel, const Stage& stage,
                       ChunkSums (&sums)[kSlabs]) {
    const unsigned run = min(warp() * 16 + lane() % 16, kRuns - 1);
    const int corner = run / kConfig.tile_columns * kSlabs * Window::kStrideDown * Patch::kColumns +
                       run % kConfig.tile_columns;
    UNROLLED_FOR (ChunkSums& of_slab : sums) start_from_bias(of_slab, stage.second_bias);
    UNROLLED_FOR (int first = 0; first < kChunk; first += 16) {
      const TapWeights own[2] = {stage.taps[first + lane() / 4],
                                 stage.taps[first + 8 + lane() / 4]};
      UNROLLED_FOR (int x = 0; x < Window::kColumns; ++x)
        UNROLLED_FOR (int y = 0; y < Window::template kSpanDown<kSlabs>; ++y) {
          if (!is_under_a_window(y)) continue;
          unsigned left[4];
          load_blocks(left, &pixels[corner + Patch::place_of(y, x * Window::kDilationAcross)]
                                   [first_channel + first + lane() / 16 * 8]);
          UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab) {
            if (tap_row_at(y, slab) < 0) continue;
            const int tap = tap_row_at(y, slab) * Window::kColumns + x;
            UNROLLED_FOR (int i = 0; i < 2; ++i)
              shallow_mma<Factor>(sums[slab] + first / 2 + i * 4, left[i * 2], left[i * 2 + 1],
                                  diagonal(own[i], tap));
          }
        }
    }
  }

  static void project(const ChunkSums (&hidden)[kSlabs], const Stage& stage, int chunk,
                      OutputSums (&outputs)[kSlabs]) {
    UNROLLED_FOR (int k = 0; k < 2; ++k) {
      unsigned left[kSlabs][4];
      UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
        UNROLLED_FOR (int i = 0; i < 4; ++i)
          left[slab][i] = activated<SecondActivation>(hidden[slab], chunk, k * 2 + i / 2, i % 2);
      UNROLLED_FOR (int block = 0; block < kOutputBlocks; ++block) {
        const uint4 right = stage.projection[k * kOutputBlocks + block][lane()];
        UNROLLED_FOR (int slab = 0; slab < kSlabs; ++slab)
          multiply_two_blocks(outputs[slab] + block * 8, left[slab], right);
      }
    }
  }

  static void store_chunk(const StepArguments& step, const Tile& tile, int chunk,
                          const ChunkSums (&sums)[kSlabs]) {
    const int channel = chunk * kChunk + channel_in_chunk(0);
    if (channel >= kConfig.hidden) return;
    tile.each_output(step, [&](int slab, int row, Count pixel) {
      float values[8];
      UNROLLED_FOR (int i = 0; i < 8; ++i) values[i] = sums[slab][i / 2 * 4 + row * 2 + i % 2];
      Epilogue::finish(step, pixel, channel, columns_left<8, kConfig.hidden>(channel), values);
    });
  }

  /// The projection orders its results so that a lane has four neighbours of each 16.
  static void store_outputs(const StepArguments& step, const Tile& tile, const Weights& weights,
                            const OutputSums (&sums)[kSlabs]) {
    tile.each_output(step, [&](int slab, int row, Count pixel) {
      typename Epilogue::template Operands<4> operands[kOutputBlocks];
      const auto each_block = [&](auto visit) {
        UNROLLED_FOR (int block = 0; block < kOutputBlocks; ++block) {
          const int column = block * 16 + lane() % 4 * 4;
          if (kConfig.outputs % 16 == 0 || column < kConfig.outputs)
            visit(block, column, columns_left<4, kConfig.outputs>(column));
        }
      };
      each_block([&](int block, int column, int count) {
        operands[block] = Epilogue::template load<4>(step, pixel, column, count);
      });
      each_block([&](int block, int column, int count) {
        const auto terms = ChannelTerms<4, false>::load(weights, column);
        float values[4];
        UNROLLED_FOR (int i = 0; i < 4; ++i)
          values[i] = terms.applied(sums[slab][block * 8 + i / 2 * 4 + row * 2 + i % 2], i);
        Epilogue::finish(step, pixel, column, count, values, operands[block]);
      });
    });
  }

  static void run(const StepArguments& step, const BottleneckWeights& weights) {
    SharedMemory& shared = *dynamic_shared_memory<SharedMemory>();
    const Tile tile(step);
    const unsigned in_image = kExpands ? rows_in_image(step, tile) : 0;
    fetch_weights(shared.stages[0], weights, blockIdx.y);
    await_earlier_kernels();
    fetch_inputs(shared, step, tile);

    OutputSums outputs[kSlabs] = {};
#pragma unroll 1
    for (int chunk = blockIdx.y, turn = 0; chunk < kChunks; chunk += gridDim.y, turn ^= 1) {
      close_copy_group();
      await_copy_groups<0>();
      __syncthreads();
      const int next = chunk + gridDim.y;
      if (next < kChunks) fetch_weights(shared.stages[turn ^ 1], weights, next);

      const Stage& stage = shared.stages[turn];
      ChunkSums sums[kSlabs];
      if constexpr (kExpands) {
        expand(shared, stage, chunk, in_image);
        __syncthreads();
        convolve(shared.hidden, 0, stage, sums);
      } else {
        convolve(shared.inputs, chunk * kChunk, stage, sums);
      }
      if constexpr (kProjects)
        project(sums, stage, chunk, outputs);
      else
        store_chunk(step, tile, chunk, sums);
    }
    if constexpr (kProjects) store_outputs(step, tile, weights.projection, outputs);
  }
};
