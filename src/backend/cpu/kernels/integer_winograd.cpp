// Winograd's convolution of bytes with a 3 x 3 filter, in whole numbers throughout, so that its
// sums are the very ones that a direct product gives. A tile of 6 x 6 makes 4 x 4 outputs.
#include <cstring>

#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kTileSide = 6;
constexpr int64_t kTileOutputs = 4;
constexpr int64_t kTilePositions = kTileSide * kTileSide;

/// 24 times the filter's transform. The last row's further factor of 4 would overflow 16 bits, and
/// is left to the transform of the products.
constexpr int kWholeFilterTransform[kTileSide][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                                     {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};

/// A task takes a block of tiles through a slab of the output channels, a chunk at a time.
struct TileLayout {
  TileLayout(const Machine& machine, const Step& step, bool by_channels)
      : output(step.output()),
        grid{ceil_div(output.height, kTileOutputs), ceil_div(output.width, kTileOutputs)},
        tiles(output.batch * grid[0] * grid[1]),
        depth(ceil_div(step.inputs[0].shape[1], 2)),
        chunk(std::max<int64_t>(machine.routines.panel_width, 32)),
        columns(round_up(output.channels, chunk)),
        threads(useful_threads(machine, step)),
        slabs(columns, 1) {
    constexpr int64_t kMostTiles = 30;
    if (by_channels)
      slabs = Partition(columns, balanced_slabs(threads, columns, tiles),
                        std::max(chunk, line_channels(step)));
    blocks =
        Partition(tiles, Cuts::even_blocks(ceil_div(tiles, kMostTiles), threads, slabs.count()));
    // The odd cache line keeps the positions of a tile from all falling into one set of the cache.
    tile_pitch = round_up(depth, kLineFloats);
    input_pitch = blocks.largest() * tile_pitch | kLineFloats;
    product_pitch = blocks.largest() * chunk | kLineFloats;
  }

  /// A thread's workspace has the transformed inputs, then the products.
  int64_t thread_words() const { return kTilePositions * (input_pitch + product_pitch); }

  Image output;
  Window2d::Pair grid;
  int64_t tiles;
  /// In words of two channels.
  int64_t depth;
  int64_t chunk;
  /// The output channels, padded to whole chunks.
  int64_t columns;
  int64_t threads;
  Partition slabs;
  Partition blocks{1, 1};
  /// Inputs are [position][tile][word], and products [position][tile][channel of the chunk].
  int64_t tile_pitch;
  int64_t input_pitch;
  int64_t product_pitch;
};

/// The filter of one output and one input channel, by position.
std::array<int16_t, kTilePositions> transformed_taps(const int (&taps)[3][3]) {
  int halfway[kTileSide][3] = {};
  for (int y = 0; y < kTileSide; ++y)
    for (int tap = 0; tap < 9; ++tap)
      halfway[y][tap % 3] += kWholeFilterTransform[y][tap / 3] * taps[tap / 3][tap % 3];
  std::array<int16_t, kTilePositions> weights;
  for (int y = 0; y < kTileSide; ++y)
    for (int x = 0; x < kTileSide; ++x) {
      const auto [left, middle, right] = kWholeFilterTransform[x];
      const int weight = left * halfway[y][0] + middle * halfway[y][1] + right * halfway[y][2];
      weights[y * kTileSide + x] = static_cast<int16_t>(weight);
    }
  return weights;
}

class IntegerWinogradKernel : public Kernel {
 public:
  IntegerWinogradKernel(SharedMachine machine, const Step& step, const TileLayout& layout)
      : machine_(std::move(machine)),
        routines_(*machine_->routines.integer_winograd),
        layout_(layout),
        panel_width_(machine_->routines.panel_width),
        pad_(step.as<Convolution>()->window.pad_before),
        input_(step.inputs[0]),
        epilogue_(image_epilogue(*machine_, step)),
        padding_(input_.channels, static_cast<uint8_t>(step.as<Convolution>()->padding)) {
    const Convolution& convolution = *step.as<Convolution>();
    scales_ = padded_per_channel(convolution.scales, 1, layout.columns);
    bias_ = padded_per_channel(convolution.bias, 1, layout.columns);
    const std::string name =
        fmt::format("integer winograd {} {}", layout.output.channels, input_.channels);
    weights_ = machine_->packed(convolution.filter, name, panel_offset(layout.columns, 0),
                                [&](float* packed) { pack(convolution.filter, packed); });
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t blocks = layout_.blocks.count();
    machine_->pool.share(layout_.slabs.count() * blocks, [&](ThreadPool::Tasks& tasks) {
      float* const workspace =
          static_cast<float*>(addresses.workspace) + tasks.thread() * layout_.thread_words();
      for (auto task = tasks.next(); task; task = tasks.next())
        run(addresses, *task / blocks, *task % blocks, workspace);
    });
  }

 private:
  /// The weights are [panel][position][word][output channel].
  int64_t panel_offset(int64_t column, int64_t position) const {
    return (column * kTilePositions + position * panel_width_) * layout_.depth;
  }

  void pack(const Filter& filter, float* packed) const {
    std::atomic<bool> may_overflow = false;
    machine_->pool.for_each(layout_.columns / panel_width_, [&](int64_t panel) {
      const int64_t first = panel * panel_width_;
      float* const words = packed + panel_offset(first, 0);
      std::fill_n(words, panel_offset(panel_width_, 0), 0);
      if (!pack_panel(filter, first, reinterpret_cast<char*>(words))) may_overflow = true;
    });
    if (may_overflow) throw TacticRefused("its sums could have more than 26 bits");
  }

  /// Gives whether every sum of these columns is sure to be exact.
  bool pack_panel(const Filter& filter, int64_t first, char* panel) const {
    const int64_t columns = std::min(panel_width_, layout_.output.channels - first);
    int64_t largest_sums[kWidestPanel][2] = {};
    for (int64_t channel = 0; channel < input_.channels; ++channel)
      for (int64_t column = 0; column < columns; ++column) {
        int taps[3][3];
        for (int tap = 0; tap < 9; ++tap) {
          const auto weight =
              static_cast<int>(filter.at(first + column, channel, tap / 3, tap % 3));
          taps[tap / 3][tap % 3] = weight;
          int64_t& of_this_sign = largest_sums[column][weight < 0];
          of_this_sign += UINT8_MAX * std::abs(weight);
          if (of_this_sign > IntegerWinograd::kLargestSum) return false;
        }
        const auto weights = transformed_taps(taps);
        for (int64_t position = 0; position < kTilePositions; ++position) {
          const int64_t word = panel_offset(0, position) + channel / 2 * panel_width_ + column;
          std::memcpy(panel + 4 * word + 2 * (channel % 2), &weights[position], 2);
        }
      }
    return true;
  }

  void run(const Addresses& addresses, int64_t slab, int64_t block, float* inputs) const {
    float* const products = inputs + kTilePositions * layout_.input_pitch;
    const int64_t tiles = layout_.blocks.size(block);
    const GridCursor first_tile(layout_.blocks.begin(block), layout_.grid[0], layout_.grid[1]);
    GridCursor at = first_tile;
    for (int64_t i = 0; i < tiles; ++i, at.advance())
      transform_input(addresses, at, inputs + i * layout_.tile_pitch);
    const int64_t end = layout_.slabs.begin(slab + 1);
    for (int64_t column = layout_.slabs.begin(slab); column < end; column += layout_.chunk) {
      multiply(inputs, tiles, column, products);
      finish_chunk(addresses, first_tile, tiles, column, products);
    }
  }

  void transform_input(const Addresses& addresses, const GridCursor& at, float* out) const {
    const TapRange rows(at.y * kTileOutputs - pad_[0], kTileSide, 1, input_.height);
    const TapRange columns(at.x * kTileOutputs - pad_[1], kTileSide, 1, input_.width);
    const uint8_t* const corner = addresses.of<uint8_t>(input_.view) +
                                  input_.offset(at.image, rows.position, columns.position);
    const uint8_t* pixels[kTilePositions];
    std::ranges::fill(pixels, padding_.data());
    for (int64_t y = 0; y < rows.count; ++y)
      for (int64_t x = 0; x < columns.count; ++x)
        pixels[(rows.first + y) * kTileSide + columns.first + x] = corner + input_.offset(0, y, x);
    routines_.transform_bytes(pixels, input_.channels, out, layout_.input_pitch);
  }

  void multiply(const float* inputs, int64_t tiles, int64_t first, float* products) const {
    const float* const end = weights_.get() + panel_offset(layout_.columns, 0);
    for (int64_t column = 0; column < layout_.chunk; column += panel_width_)
      for (int64_t position = 0; position < kTilePositions; ++position) {
        const float* const panel = weights_.get() + panel_offset(first + column, position);
        const float* const next = panel + panel_offset(0, 1);
        routines_.multiply({.rows = tiles,
                            .columns = panel_width_,
                            .depth = layout_.depth,
                            .a = {inputs + position * layout_.input_pitch, layout_.tile_pitch},
                            .panel = panel,
                            .upcoming = next < end ? next : nullptr},
                           {products + position * layout_.product_pitch + column, layout_.chunk});
      }
  }

  /// Neighbouring tiles go through the epilogue together, a row of pixels at a time.
  void finish_chunk(const Addresses& addresses, GridCursor at, int64_t tiles, int64_t column,
                    const float* products) const {
    constexpr int64_t kRowFloats = kRegionElements / kTileOutputs;
    const Image& output = layout_.output;
    const int64_t chunk = layout_.chunk;
    const int64_t channels = std::min(chunk, output.channels - column);
    alignas(64) float results[kTileOutputs][kRowFloats];
    while (tiles > 0) {
      const int64_t count = std::min({tiles, at.width - at.x, kRowFloats / (kTileOutputs * chunk)});
      const int64_t top = at.y * kTileOutputs;
      const int64_t left = at.x * kTileOutputs;
      const int64_t corner = (at.image * output.height + top) * output.width + left;
      for (int64_t i = 0; i < count; ++i, products += chunk, at.advance())
        routines_.transform_products({products, layout_.product_pitch}, chunk, &scales_[column],
                                     &bias_[column], &results[0][i * kTileOutputs * chunk],
                                     kRowFloats);
      const int64_t pixels = std::min(count * kTileOutputs, output.width - left);
      for (int64_t y = 0; y < std::min(kTileOutputs, output.height - top); ++y)
        epilogue_.apply(addresses, {corner + y * output.width, pixels, column, channels},
                        Block::of(results[y], chunk));
      tiles -= count;
    }
  }

  SharedMachine machine_;
  const IntegerWinograd& routines_;
  TileLayout layout_;
  int64_t panel_width_;
  Window2d::Pair pad_;
  Image input_;
  Epilogue epilogue_;
  std::vector<uint8_t> padding_;
  std::vector<float> scales_;
  std::vector<float> bias_;
  std::shared_ptr<const float> weights_;
};

double estimated_cycles(const Machine& machine, const TileLayout& layout) {
  // For each position of a tile, on Zen 4.
  constexpr double kCyclesPerTransformedVector = 3;
  const Routines& routines = machine.routines;
  const double rows = layout.tiles * routines.integer_winograd->cycles / routines.floats.cycles;
  const int64_t vectors = (layout.depth * layout.slabs.count() + layout.columns) / routines.lanes;
  return product_cycles(machine, rows, kTilePositions * layout.depth * layout.columns,
                        {layout.threads, layout.slabs.count(), layout.blocks.count()}) +
         kCyclesPerTransformedVector * layout.tiles * kTilePositions * vectors;
}

}  // namespace

std::vector<Candidate> integer_winograd_candidates(const SharedMachine& machine, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  const Window2d& window = convolution.window;
  const bool has_dense_window = window.size == Window2d::Pair{3, 3} &&
                                window.stride == Window2d::Pair{1, 1} &&
                                window.dilation == Window2d::Pair{1, 1};
  const bool fills_a_vector = step.inputs[0].shape[1] >= 2 * machine->routines.lanes;
  if (!is_integer(step) || !machine->routines.integer_winograd) return {};
  if (convolution.groups != 1 || !has_dense_window || !fills_a_vector) return {};

  std::vector<Candidate> candidates;
  for (const bool by_channels : {false, true}) {
    const TileLayout layout(*machine, step, by_channels);
    const std::string name = by_channels ? "winograd by channels" : "winograd by tiles";
    Tactic tactic = tactic_of<IntegerWinogradKernel>(name, machine, step, layout);
    tactic.workspace_bytes = machine->pool.size() * layout.thread_words() * sizeof(float);
    tactic.promising = !by_channels || layout.slabs.count() > 1;
    candidates.push_back({std::move(tactic), estimated_cycles(*machine, layout)});
  }
  return candidates;
}

}  // namespace ingot::cpu
