// Two pointwise convolutions in a row, as in an MLP, or at the seam of two bottlenecks. What passes
// between them stays in registers: a warp keeps some rows, makes a chunk of their hidden channels,
// and adds that chunk's share to their outputs. The first may follow a norm, or add a shortcut.
//
// A lane holds 8 neighbouring channels of each block of 32. Tensor cores take that for a left
// factor as it is, since the weights' depth is packed in the order of `column_at`.
#pragma once

#include "lane_tile.cuh"

struct ChainConfig {
  int hidden;
  int outputs;
  /// Whether other steps read the hidden channels too.
  bool stores_hidden;
  /// Whether to ask early for the next tile's rows. It only delays a chain that waits for memory.
  bool prefetches;
};

/// What a convolution reads. `View` is a Matrix of whole packets.
template <class InputView, int kInputChannels>
struct ChainInput {
  using View = InputView;
  static constexpr int kChannels = kInputChannels;
  static constexpr int kBlocks = ceil_div(kChannels, 32);
};
using NoShortcut = ChainInput<void, 0>;

/// `Products` is that of chain_mma.cuh or chain_wgmma.cuh, and `Norm` a RowNorm or void.
template <ChainConfig kConfig, class Products, class Main, class Shortcut, class Norm,
          class FirstEpilogue, class SecondEpilogue>
struct Chain {
  static constexpr int kThreads = Products::kThreads;
  static constexpr int kLeastBlocks = 1;

  using Layout = typename Products::Layout;
  using Factor = typename FirstEpilogue::Type;
  static constexpr int kBands = 2 * Layout::kSlabs;
  static constexpr int kWarpRows = 8 * kBands;
  static constexpr int kTileRows = kThreads / 32 * kWarpRows;
  static constexpr bool kHasShortcut = Shortcut::kBlocks > 0;

  template <int kBlocks, int kColumns, class Epilogue>
  using Lane = LaneTile<LaneTileConfig{8, kBands, kBlocks, kColumns}, Epilogue>;
  using Block = Packet<Factor, 8>[kBands];

  struct Steps {
    /// The norm's, if there is one.
    const StepArguments& reader;
    const StepArguments& shortcut;
    const StepArguments& first;
    const StepArguments& second;
  };

  /// A lane's rows of a tile. Those beyond the last are negative.
  struct Rows {
    int at[kBands];

    Rows(const StepArguments& step, int tile) {
      const int place = step.backwards ? tile_count(step) - 1 - tile : tile;
      const int first = place * kTileRows + threadIdx.x / 32 * kWarpRows + threadIdx.x % 32 / 4;
      UNROLLED_FOR (int band = 0; band < kBands; ++band)
        at[band] = tile < tile_count(step) && first + band * 8 < step.count ? first + band * 8 : -1;
    }
    template <class SomeLane>
    SomeLane lane(int first_column = 0) const {
      SomeLane lane;
      UNROLLED_FOR (int band = 0; band < kBands; ++band) lane.rows[band] = at[band];
      lane.first_column = first_column;
      return lane;
    }
  };

  static int tile_count(const StepArguments& step) { return ceil_div(step.count, kTileRows); }
  static int lane_channel(int block) { return block * 32 + threadIdx.x % 4 * 8; }

  template <class Input>
  static void load_input(const StepArguments& step, const Rows& rows, Block* blocks) {
    UNROLLED_FOR (int band = 0; band < kBands; ++band)
      UNROLLED_FOR (int block = 0; block < Input::kBlocks; ++block) {
        const int channel = lane_channel(block);
        blocks[block][band] = {};
        if (Input::kChannels % 32 == 0 || channel < Input::kChannels)
          blocks[block][band] = Input::View::template load<8>(step, step.inputs[0],
                                                              max(rows.at[band], 0), channel, 8);
      }
  }

  template <class Input>
  static void prefetch_input(const StepArguments& step, const Rows& rows) {
    const int channel = threadIdx.x % 4 * 64;
    UNROLLED_FOR (int band = 0; band < kBands; ++band)
      if (rows.at[band] >= 0 && channel < Input::kChannels)
        Input::View::prefetch_element(step, step.inputs[0], rows.at[band], channel);
  }

  /// Channels that do not exist must be zero, whatever an epilogue makes of them.
  template <class SomeLane>
  static void clear_padding(const SomeLane& lane, int block, Block& packets) {
    if (lane.has_columns(block)) return;
    UNROLLED_FOR (auto& packet : packets) packet = {};
  }

  /// The mean of `transform(x)` over one of the lane's rows, which a quad of lanes holds.
  template <class Transform>
  static float row_mean(const Block* blocks, int band, Transform transform) {
    float sum = 0;
    UNROLLED_FOR (int block = 0; block < Main::kBlocks; ++block)
      if (Main::kChannels % 32 == 0 || lane_channel(block) < Main::kChannels)
        UNROLLED_FOR (int i = 0; i < 8; ++i) sum += transform(blocks[block][band][i]);
    return sum_of_quad(sum) * (1.0f / Main::kChannels);
  }

  static void normalize(const StepArguments& step, const Rows& rows, Block* blocks) {
    using NormLane = Lane<Main::kBlocks, Main::kChannels, typename Norm::Epilogue>;
    auto lane = rows.template lane<NormLane>();
    lane.load_operands(step);
    float centres[kBands] = {};
    float factors[kBands];
    UNROLLED_FOR (int band = 0; band < kBands; ++band) {
      float& centre = centres[band];
      if (Norm::kCentres) centre = row_mean(blocks, band, [](float x) { return x; });
      const auto square = [&](float x) { return (x - centre) * (x - centre); };
      factors[band] = rsqrtf(row_mean(blocks, band, square) + Norm::kEpsilon);
    }
    UNROLLED_FOR (int block = 0; block < Main::kBlocks; ++block) {
      const auto normalized = [&](int band, int i) {
        return (blocks[block][band][i] - centres[band]) * factors[band];
      };
      lane.compute(block, normalized, blocks[block]);
      clear_padding(lane, block, blocks[block]);
    }
  }

  /// Those of the hidden channels, and then those of the outputs.
  static void copy_biases(const ChainWeights& weights, float* biases) {
    for (int channel = threadIdx.x; channel < Layout::kPaddedHidden; channel += kThreads)
      biases[channel] =
          weights.first.bias[channel] + (kHasShortcut ? weights.shortcut.bias[channel] : 0);
    for (int channel = threadIdx.x; channel < Layout::kPaddedOutputs; channel += kThreads)
      biases[Layout::kPaddedHidden + channel] = weights.second.bias[channel];
  }

  /// Gives the anchor's results in a block, as `LaneTile::compute` wants them.
  template <class SomeLane, class Sums>
  static auto with_bias(const SomeLane& lane, int block, const Sums& sums, const float* biases) {
    return [&sums, block, bias = Packet<float, 8>::load(biases + lane.column_of(block))](int band,
                                                                                         int i) {
      return sums[band / 2][SomeLane::sum_index(band, block, i)] + bias[i];
    };
  }

  static void run_tile(const Steps& steps, Products& products, const float* biases, int tile) {
    using HiddenLane = Lane<Layout::kChunkBlocks, kConfig.hidden, FirstEpilogue>;
    using OutputLane = Lane<Layout::kPaddedOutputs / 32, kConfig.outputs, SecondEpilogue>;
    const Rows rows(steps.first, tile);

    // The rows, and what the next tile will need
    Block inputs[Layout::kInputBlocks];
    load_input<Main>(steps.reader, rows, inputs);
    if constexpr (kHasShortcut) load_input<Shortcut>(steps.shortcut, rows, inputs + Main::kBlocks);
    auto hidden_lane = rows.template lane<HiddenLane>();
    hidden_lane.load_operands(steps.first);
    auto output_lane = rows.template lane<OutputLane>();
    if (kConfig.prefetches) {
      const Rows next_rows(steps.first, tile + gridDim.x);
      output_lane.prefetch_operands(steps.second);
      prefetch_input<Main>(steps.reader, next_rows);
      if constexpr (kHasShortcut) prefetch_input<Shortcut>(steps.shortcut, next_rows);
    }
    if constexpr (!kSame<Norm, void>) normalize(steps.reader, rows, inputs);

    // The chunks
    float outputs[Layout::kSlabs][Layout::kPaddedOutputs / 2] = {};
#pragma unroll 1
    for (int chunk = 0; chunk < Layout::kChunks; ++chunk) {
      float sums[Layout::kSlabs][Layout::kChunk / 2];
      products.make_hidden(inputs, sums);
      Block hidden[Layout::kChunkBlocks];
      UNROLLED_FOR (int block = 0; block < Layout::kChunkBlocks; ++block) {
        hidden_lane.compute(block, with_bias(hidden_lane, block, sums, biases), hidden[block]);
        if (kConfig.stores_hidden) hidden_lane.store(steps.first, block, hidden[block]);
        clear_padding(hidden_lane, block, hidden[block]);
      }
      hidden_lane.first_column += Layout::kChunk;
      if (chunk + 1 < Layout::kChunks) hidden_lane.load_operands(steps.first);
      products.add_to_outputs(hidden, outputs);
    }

    // The results
    output_lane.load_operands(steps.second);
    products.await(outputs);
    const float* output_biases = biases + Layout::kPaddedHidden;
    UNROLLED_FOR (int block = 0; block < OutputLane::kBlocks; ++block)
      output_lane.finish(steps.second, block,
                         with_bias(output_lane, block, outputs, output_biases));
  }

  static void run(const StepArguments& reader, const StepArguments& shortcut,
                  const StepArguments& first, const StepArguments& second,
                  const ChainWeights& weights) {
    char* const memory = dynamic_shared_memory<char>();
    auto* const biases = reinterpret_cast<float*>(memory + Layout::kBiasesOffset);
    const int own_tiles = ceil_div(tile_count(first) - blockIdx.x, gridDim.x);
    Products products(memory, weights, own_tiles);
    copy_biases(weights, biases);
    products.synchronize();
    await_earlier_kernels();
#pragma unroll 1
    for (int tile = blockIdx.x; tile < tile_count(first); tile += gridDim.x)
      run_tile({reader, shortcut, first, second}, products, biases, tile);
  }
};
