// Winograd's convolution. A tile of the input and the filter are both transformed, so that the
// tile's outputs follow from one product for each position in the tile: 36 products give 4 x 4
// outputs of a 3 x 3 filter, where a direct sum takes 144. Summed over channels, each position is a
// matrix product of its own. simd/winograd-inl.h has the algebra.
#include "backend/cpu/kernels/winograd.h"

#include <cmath>

namespace ingot::cpu {
namespace {

using Pair = Window2d::Pair;

/// The transforms take this many channels at a time.
constexpr int64_t kTransformChannels = 64;

/// The transforms jump from row to row of an image, which hardware does not foresee.
void prefetch(const float* first, int64_t count) {
  for (int64_t i = 0; i < count; i += kLineFloats) __builtin_prefetch(first + i);
}

/// The weight of a filter's tap in one position of its transform, along one axis.
double filter_coefficient(int64_t tile, int64_t position, int64_t size, int64_t tap) {
  if (position == tile - 1) return tap == size - 1 ? 1 : 0;
  auto point = [&](int64_t i) {
    if (i == 0) return 0.0;
    const double magnitude = kWinogradPoints[tile / 2 - 2][(i - 1) / 2];
    return i % 2 == 1 ? magnitude : -magnitude;
  };
  double coefficient = std::pow(point(position), tap);
  for (int64_t other = 0; other < tile - 1; ++other)
    if (other != position) coefficient /= point(position) - point(other);
  return coefficient;
}

/// The same at stride 2. The plane after the transform's is for all the odd pixels.
double strided_filter_coefficient(int64_t tile, int64_t plane, int64_t, int64_t tap) {
  const int64_t even_pixels = tile / 2 + 1;
  if (plane == even_pixels || tap == 1) return plane == even_pixels && tap == 1 ? 1 : 0;
  return filter_coefficient(even_pixels, plane, 2, tap / 2);
}

class WinogradConvolution : public Kernel {
 public:
  WinogradConvolution(SharedMachine machine, const Step& step, const WinogradLayout& layout)
      : machine_(std::move(machine)),
        layout_(layout),
        pad_(step.as<Convolution>()->window.pad_before),
        input_(step.inputs[0]),
        output_(step.output()),
        epilogue_(image_epilogue(*machine_, step)),
        bias_(step.as<Convolution>()->bias.clone()) {
    const Convolution& convolution = *step.as<Convolution>();
    for (size_t axis = 0; axis < 2; ++axis) {
      input_transforms_[axis] = machine_->routines.input_transform(layout.tile[axis]);
      output_transforms_[axis] =
          machine_->routines.output_transform(layout.tile[axis], layout.outputs[axis]);
    }
    const std::string name = fmt::format("winograd {} {} {}x{} {}x{} {}", output_.channels,
                                         input_.channels, layout.tile[0], layout.tile[1],
                                         layout.outputs[0], layout.outputs[1], layout.panel_width);
    const int64_t floats = round_up(output_.channels, machine_->routines.lanes) *
                           layout.plane_count() * input_.channels;
    weights_ = machine_->packed(convolution.filter, name, floats,
                                [&](float* packed) { transform_filter(convolution, packed); });
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    const int64_t blocks = layout_.blocks.count();
    if (layout_.is_in_phases) {
      for (int64_t block = 0; block < blocks; ++block) run_in_phases(addresses, block);
      return;
    }
    machine_->pool.share(layout_.slabs.count() * blocks, [&](ThreadPool::Tasks& tasks) {
      float* const workspace =
          static_cast<float*>(addresses.workspace) + tasks.thread() * layout_.block_floats();
      for (auto task = tasks.next(); task; task = tasks.next())
        run(addresses, *task / blocks, *task % blocks, workspace);
    });
  }

 private:
  int64_t panel_pitch(int64_t column) const {
    return round_up(std::min(layout_.panel_width, output_.channels - column),
                    machine_->routines.lanes);
  }
  /// The weights are [panel][plane][input channel][output channel].
  int64_t panel_offset(int64_t column, int64_t plane) const {
    return (column * layout_.plane_count() + plane * panel_pitch(column)) * input_.channels;
  }

  void transform_filter(const Convolution& convolution, float* packed) const {
    const Routines& routines = machine_->routines;
    const Pair& size = convolution.window.size;
    const Pair& tile = layout_.tile;
    const int64_t taps = convolution.window.taps();
    const int64_t width = layout_.panel_width;
    std::vector<float> coefficients;
    const auto along = layout_.stride == 1 ? filter_coefficient : strided_filter_coefficient;
    for (int64_t plane = 0; plane < layout_.plane_count(); ++plane)
      for (int64_t tap = 0; tap < taps; ++tap) {
        const double down = along(tile[0], plane / layout_.planes[1], size[0], tap / size[1]);
        const double across = along(tile[1], plane % layout_.planes[1], size[1], tap % size[1]);
        coefficients.push_back(static_cast<float>(down * across));
      }

    std::vector<float> plain(machine_->pool.size() * taps * input_.channels * width);
    machine_->pool.share(ceil_div(output_.channels, width), [&](ThreadPool::Tasks& tasks) {
      float* const panel = plain.data() + tasks.thread() * taps * input_.channels * width;
      for (auto task = tasks.next(); task; task = tasks.next()) {
        const int64_t column = *task * width;
        const int64_t length = input_.channels * panel_pitch(column);
        pack_filter_panel(convolution, input_.channels, column,
                          std::min(width, output_.channels - column), panel_pitch(column), panel);
        const float* by_tap[kLargestTile * kLargestTile];
        for (int64_t tap = 0; tap < taps; ++tap) by_tap[tap] = panel + tap * length;
        for (int64_t plane = 0; plane < layout_.plane_count(); ++plane)
          routines.weighted_sum(by_tap, &coefficients[plane * taps], taps, length,
                                packed + panel_offset(column, plane));
      }
    });
  }

  void run(const Addresses& addresses, int64_t slab, int64_t block, float* inputs) const {
    for (int64_t i = 0; i < layout_.blocks.size(block); ++i)
      transform_input(addresses, block, i, inputs);
    const int64_t end = layout_.slabs.begin(slab + 1);
    for (int64_t column = layout_.slabs.begin(slab); column < end; column += layout_.chunk)
      finish_chunk(addresses, block, column, inputs);
  }

  void run_in_phases(const Addresses& addresses, int64_t block) const {
    ThreadPool& pool = machine_->pool;
    const int64_t tiles = layout_.blocks.size(block);
    const int64_t chunks = layout_.kept_chunks;
    float* const inputs = static_cast<float*>(addresses.workspace);
    const auto products_of = [&](int64_t chunk) {
      return inputs + layout_.positions * (layout_.input_pitch + chunk * layout_.product_pitch);
    };
    pool.for_each(tiles, [&](int64_t i) { transform_input(addresses, block, i, inputs); });
    pool.for_each(layout_.positions * chunks, [&](int64_t task) {
      const int64_t next = (task + 1) % (layout_.positions * chunks);
      multiply(block, task % chunks * layout_.chunk, task / chunks, inputs,
               products_of(task % chunks),
               panel_offset(next % chunks * layout_.chunk, layout_.plane_of(next / chunks)));
    });
    pool.for_each(tiles * chunks, [&](int64_t task) {
      const GridCursor at(layout_.blocks.begin(block) + task / chunks, layout_.grid[0],
                          layout_.grid[1]);
      const int64_t first = task % chunks * layout_.chunk;
      transform_output(addresses, at, first, std::min(layout_.chunk, output_.channels - first),
                       products_of(task % chunks) + task / chunks * layout_.chunk);
    });
  }

  /// For the block's tile number `index`: along each row, then down each column.
  void transform_input(const Addresses& addresses, int64_t block, int64_t index,
                       float* inputs) const {
    static constexpr float kZeros[kTransformChannels] = {};
    const auto [height, width] = layout_.tile;
    const GridCursor at(layout_.blocks.begin(block) + index, layout_.grid[0], layout_.grid[1]);
    const int64_t pace = layout_.outputs[1] * layout_.stride;
    const int64_t top = at.y * layout_.outputs[0] * layout_.stride - pad_[0];
    const int64_t left = at.x * pace - pad_[1];
    const TapRange rows(top, height, 1, input_.height);
    const TapRange columns(left, width, 1, input_.width);
    const float* const corner =
        input_.data(addresses) + input_.offset(at.image, rows.position, columns.position);

    alignas(64) float halfway[kLargestTile][kLargestTile][kTransformChannels];
    const float* pixels[kLargestTile];
    for (int64_t channel = 0; channel < input_.channels; channel += kTransformChannels) {
      const int64_t channels = std::min(kTransformChannels, input_.channels - channel);
      std::ranges::fill(pixels, kZeros);
      for (int64_t y = 0; y < rows.count; ++y) {
        for (int64_t x = 0; x < columns.count; ++x)
          pixels[columns.first + x] = corner + input_.offset(0, y, x) + channel;
        input_transforms_[1](pixels, channels, halfway[y][0], kTransformChannels);
        for (int64_t x = columns.count;
             x < std::min(columns.count + pace, input_.width - columns.position); ++x)
          prefetch(corner + input_.offset(0, y, x) + channel, channels);
      }
      std::ranges::fill(pixels, kZeros);
      for (int64_t x = 0; x < width; ++x) {
        for (int64_t y = 0; y < rows.count; ++y) pixels[rows.first + y] = halfway[y][x];
        input_transforms_[0](
            pixels, channels,
            inputs + x * layout_.input_pitch + index * layout_.tile_pitch + channel,
            width * layout_.input_pitch);
      }
    }
  }

  /// Of one position and the chunk from column `first` on. `following` is the offset of the panel
  /// that will be wanted next.
  void multiply(int64_t block, int64_t first, int64_t position, const float* inputs,
                float* products, int64_t following) const {
    const int64_t end = std::min(first + layout_.chunk, output_.channels);
    const int64_t width = layout_.panel_width;
    const int64_t plane = layout_.plane_of(position);
    for (int64_t column = first; column < end; column += width) {
      const int64_t upcoming =
          column + width < end ? panel_offset(column + width, plane) : following;
      machine_->routines.multiply(
          {.rows = layout_.blocks.size(block),
           .columns = panel_pitch(column),
           .depth = input_.channels,
           .a = {inputs + position * layout_.input_pitch, layout_.tile_pitch},
           .panel = weights_.get() + panel_offset(column, plane),
           .upcoming = weights_.get() + upcoming},
          {products + position * layout_.product_pitch + column - first, layout_.chunk});
    }
  }

  /// Multiplies a block's transformed inputs by one chunk of the weights, and transforms the
  /// products to outputs.
  void finish_chunk(const Addresses& addresses, int64_t block, int64_t first, float* inputs) const {
    const int64_t end = std::min(first + layout_.chunk, output_.channels);
    const int64_t tiles = layout_.blocks.size(block);
    float* const products = inputs + layout_.positions * layout_.input_pitch;
    for (int64_t position = 0; position + 1 < layout_.positions; ++position)
      multiply(block, first, position, inputs, products,
               panel_offset(first, layout_.plane_of(position + 1)));
    multiply(block, first, layout_.positions - 1, inputs, products,
             end < output_.channels ? panel_offset(end, 0) : 0);

    GridCursor at(layout_.blocks.begin(block), layout_.grid[0], layout_.grid[1]);
    for (int64_t i = 0; i < tiles; ++i) {
      transform_output(addresses, at, first, end - first, products + i * layout_.chunk);
      at.advance();
    }
  }

  /// Down each column, then along each row.
  void transform_output(const Addresses& addresses, const GridCursor& at, int64_t first,
                        int64_t channels, const float* products) const {
    const int64_t width = layout_.tile[1];
    const int64_t top = at.y * layout_.outputs[0];
    const int64_t left = at.x * layout_.outputs[1];
    const int64_t rows = std::min(layout_.outputs[0], output_.height - top);
    const int64_t columns = std::min(layout_.outputs[1], output_.width - left);
    alignas(64) float halfway[kLargestTile][kLargestTile][kTransformChannels];
    for (int64_t x = 0; x < width; ++x)
      output_transforms_[0]({products + x * layout_.product_pitch, width * layout_.product_pitch},
                            channels, nullptr, rows,
                            {halfway[0][x], kLargestTile * kTransformChannels});
    for (int64_t y = 0; y < rows; ++y) {
      const int64_t pixel = (at.image * output_.height + top + y) * output_.width + left;
      epilogue_.produce(addresses, {pixel, columns, first, channels}, [&](const Destination& out) {
        output_transforms_[1]({halfway[y][0], kTransformChannels}, channels,
                              bias_.data<float>() + first, columns, out);
        for (int64_t x = columns; x < std::min(2 * columns, output_.width - left); ++x)
          prefetch(out.data + x * out.pitch, channels);
      });
    }
  }

  SharedMachine machine_;
  WinogradLayout layout_;
  Pair pad_;
  Image input_;
  Image output_;
  Epilogue epilogue_;
  Tensor bias_;
  std::array<InputTransform, 2> input_transforms_;
  std::array<OutputTransform, 2> output_transforms_;
  std::shared_ptr<const float> weights_;
};

}  // namespace

std::unique_ptr<Kernel> make_winograd(const SharedMachine& machine, const Step& step,
                                      const WinogradLayout& layout) {
  return std::make_unique<WinogradConvolution>(machine, step, layout);
}

}  // namespace ingot::cpu
