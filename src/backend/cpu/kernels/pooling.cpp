// Windows without weights: over pixels (Pooling) and over channels (LocalResponse).
#include "backend/cpu/kernels/image.h"
#include "backend/cpu/kernels/kernels.h"

namespace ingot::cpu {
namespace {

/// The most channels that a task takes, and that a local response may span.
constexpr int64_t kMostChannels = 1024;

class PoolingKernel : public Kernel {
 public:
  PoolingKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        pooling_(*step.as<Pooling>()),
        input_(step.inputs[0]),
        output_(step.output()),
        epilogue_(image_epilogue(*machine_, step)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const Block input = input_.block(addresses);
    for_each_region(machine_->pool, output_.pixels(), output_.channels, kMostChannels,
                    [&](const Region& region) {
                      epilogue_.produce(addresses, region, [&](const Destination& out) {
                        int64_t count = 0;
                        GridCursor at(region.row, output_.height, output_.width);
                        for (int64_t pixel = 0; pixel < region.rows; pixel += count) {
                          count = std::min(pixels_as_one(at.x, out), region.rows - pixel);
                          pool(input, at, region.column, count * region.columns, out, pixel);
                          at.x += count - 1;
                          at.advance();
                        }
                      });
                    });
  }

 private:
  /// Neighbouring pixels whose windows meet no padding are like one with all their channels, if
  /// those lie back to back. That fills the vectors when the channels are few.
  int64_t pixels_as_one(int64_t x, const Destination& out) const {
    const Window2d& window = pooling_.window;
    const bool is_gapless = window.stride[1] == 1 && input_.pixel_pitch == input_.channels &&
                            out.pitch == input_.channels && out.addend_count == 0;
    const int64_t left = x - window.pad_before[1];
    if (!is_gapless || left < 0 || input_.channels > kMostChannels) return 1;
    const int64_t inside = input_.width - left - (window.size[1] - 1) * window.dilation[1];
    return std::clamp<int64_t>(inside, 1, output_.width - x);
  }

  void pool(const Block& input, const GridCursor& at, int64_t channel, int64_t channels,
            const Destination& out, int64_t pixel) const {
    const Window2d& window = pooling_.window;
    auto taps = [&](size_t axis, int64_t start, int64_t extent) {
      return TapRange(start, window.size[axis], window.dilation[axis], extent);
    };
    const int64_t y = at.y * window.stride[0];
    const int64_t x = at.x * window.stride[1];
    const TapRange rows = taps(0, y - window.pad_before[0], input_.height);
    const TapRange columns = taps(1, x - window.pad_before[1], input_.width);
    const int64_t first = input_.offset(at.image, rows.position, columns.position) + channel;
    const PoolWindow inside{
        input.at(0, first).data,
        rows.count,
        input_.row_pitch * window.dilation[0],
        columns.count,
        input_.pixel_pitch * window.dilation[1],
        is_byte(input.type) ? std::optional(input.byte_rows().sign) : std::nullopt};
    if (pooling_.kind == Pooling::Kind::max)
      return machine_->routines.max_pool(inside, channels, out, pixel);

    int64_t count = rows.count * columns.count;
    if (pooling_.kind == Pooling::Kind::padded_average) {
      const int64_t padded_height = window.pad_before[0] + input_.height + window.pad_after[0];
      const int64_t padded_width = window.pad_before[1] + input_.width + window.pad_after[1];
      count = taps(0, y, padded_height).count * taps(1, x, padded_width).count;
    }
    const auto divisor = static_cast<float>(std::max<int64_t>(count, 1));
    machine_->routines.average_pool(inside, divisor, channels, out, pixel);
  }

  SharedMachine machine_;
  Pooling pooling_;
  Image input_;
  Image output_;
  Epilogue epilogue_;
};

class LocalResponseKernel : public Kernel {
 public:
  LocalResponseKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        response_(*step.as<LocalResponse>()),
        input_(step.inputs[0].transposed(pixels_by_channels())),
        epilogue_(image_epilogue(*machine_, step)) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const float scale = response_.alpha / static_cast<float>(response_.size);
    for_each_region(
        machine_->pool, input_.rows(), input_.columns(), kMostChannels, [&](const Region& region) {
          alignas(64) float results[kRegionElements];
          alignas(64) float around[2 * kMostChannels];
          const int64_t span = region.columns + response_.size - 1;
          const TapRange inside(region.column - (response_.size - 1) / 2, span, 1,
                                input_.columns());
          std::fill_n(around, span, 0);
          for (int64_t row = 0; row < region.rows; ++row) {
            const float* pixel = input_.at(addresses, region.row + row, 0).floats();
            std::copy_n(pixel + inside.position, inside.count, around + inside.first);
            machine_->routines.local_response(pixel + region.column, around, response_.size,
                                              response_.bias, scale, response_.beta, region.columns,
                                              results + row * region.columns);
          }
          epilogue_.apply(addresses, region, Block::of(results, region.columns));
        });
  }

 private:
  SharedMachine machine_;
  LocalResponse response_;
  Matrix input_;
  Epilogue epilogue_;
};

}  // namespace

Tactic pooling_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<PoolingKernel>("pool", machine, step);
}

bool accepts_local_response(const Step& step) {
  return has_contiguous_channels(step.inputs[0]) && !is_byte(step.inputs[0].type) &&
         step.as<LocalResponse>()->size <= kMostChannels;
}

Tactic local_response_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<LocalResponseKernel>("lrn", machine, step);
}

}  // namespace ingot::cpu
