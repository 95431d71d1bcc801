#include "backend/cpu/kernels/convolution.h"

namespace ingot::cpu {
namespace {

class DepthwiseKernel : public Kernel {
 public:
  DepthwiseKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        window_(step.as<Convolution>()->window),
        input_(step.inputs[0]),
        output_(step.output()),
        epilogue_(image_epilogue(*machine_, step)) {
    const Convolution& convolution = *step.as<Convolution>();
    const int64_t lanes = machine_->routines.lanes, channels = input_.channels, taps = window_.taps();
    bias_ = padded_bias(convolution, 1, round_up(channels, lanes));
    const std::string layout = fmt::format("depthwise {} {}x{}", channels, window_.size[0], window_.size[1]);
    weights_ = machine_->packed(convolution.filter, layout, std::ssize(bias_) * taps, [&](float* packed) {
      for (int64_t first = 0; first < channels; first += lanes)
        pack_filter_panel(convolution, 1, first, std::min(lanes, channels - first), lanes, packed + first * taps);
    });
  }

  void launch(const Addresses& addresses, StreamHandle) const override {
    constexpr int64_t kPixelGrain = 8;
    static_assert(DepthwiseRow::kMostChannels * kPixelGrain <= kRegionElements);
    const Partition deep = Partition::at_most(output_.channels, DepthwiseRow::kMostChannels, kMostLanes);
    const Partition across = Partition::at_most(output_.width, kRegionElements / deep.largest(), kPixelGrain);
    machine_->pool.for_each(output_.batch * output_.height, [&](int64_t row) {
      for (int64_t z = 0; z < deep.count(); ++z)
        for (int64_t x = 0; x < across.count(); ++x) {
          const Region region{row * output_.width + across.begin(x), across.size(x), deep.begin(z), deep.size(z)};
          epilogue_.produce(addresses, region,
                            [&](const Destination& out) { convolve(input_.data(addresses), region, out); });
        }
    });
  }

 private:
  void convolve(const float* input, const Region& region, const Destination& out) const {
    const GridCursor at(region.row, output_.height, output_.width);
    const TapRange rows(at.y * window_.stride[0] - window_.pad_before[0], window_.size[0], window_.dilation[0],
                        input_.height);
    const float* weights = weights_.get() + region.column * window_.taps();
    machine_->routines.depthwise({.pixels = region.rows,
                                  .channels = region.columns,
                                  .input = {input + input_.offset(at.image, rows.position, 0) + region.column,
                                            input_.row_pitch * window_.dilation[0]},
                                  .rows = rows.count,
                                  .width = input_.width,
                                  .pixel_pitch = input_.pixel_pitch,
                                  .x = at.x * window_.stride[1] - window_.pad_before[1],
                                  .size = window_.size[1],
                                  .stride = window_.stride[1],
                                  .dilation = window_.dilation[1],
                                  .weights = weights + rows.first * window_.size[1] * machine_->routines.lanes,
                                  .bias = bias_.data() + region.column,
                                  .taps = window_.taps()},
                                 out);
  }

  SharedMachine machine_;
  Window2d window_;
  Image input_, output_;
  Epilogue epilogue_;
  std::vector<float> bias_;
  std::shared_ptr<const float> weights_;
};

}  // namespace

bool is_depthwise(const Step& step) {
  const int64_t groups = step.as<Convolution>()->groups;
  return groups > 1 && groups == step.inputs[0].shape[1] && groups == step.output().shape[1];
}

Tactic depthwise_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<DepthwiseKernel>("depthwise", machine, step);
}

}  // namespace ingot::cpu
