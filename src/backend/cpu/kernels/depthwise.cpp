// Depthwise convolutions, and those whose groups are narrower than a vector.
#include "backend/cpu/kernels/depthwise.h"

#include <cmath>

#include "core/digest.h"

namespace ingot::cpu {
namespace {

class DepthwiseKernel : public Kernel {
 public:
  DepthwiseKernel(SharedMachine machine, const Step& step)
      : machine_(std::move(machine)),
        rows_(*machine_, step),
        slices_(
            Partition::at_most(rows_.output().channels, DepthwiseRow::kMostChannels, kMostLanes)),
        pieces_(rows_.output().width, ceil_div(machine_->pool.size(), rows_.output().height),
                DepthwiseRow::kRunPixels) {}

  void launch(const Addresses& addresses, StreamHandle) const override {
    const Image& input = rows_.input();
    const Image& output = rows_.output();
    const int64_t row_tasks = pieces_.count() * slices_.count();
    machine_->pool.for_each(output.batch * output.height * row_tasks, [&](int64_t task) {
      const GridCursor at(task, output.height, row_tasks);
      const int64_t piece = at.x / slices_.count();
      const int64_t slice = at.x % slices_.count();
      const Region part{pieces_.begin(piece), pieces_.size(piece), slices_.begin(slice),
                        slices_.size(slice)};
      const Block first = input.block(addresses).at(0, input.offset(at.image, 0, 0) + part.column);
      rows_.make(addresses, {first, 0, input.row_pitch}, at.image, at.y, part);
    });
  }

 private:
  SharedMachine machine_;
  DepthwiseRows rows_;
  Partition slices_;
  /// Of a row, so that a signal's only one has work for all threads.
  Partition pieces_;
};

}  // namespace

DepthwiseRows::DepthwiseRows(Machine& machine, const Step& step)
    : routines_(machine.routines),
      window_(step.as<Convolution>()->window),
      input_(step.inputs[0]),
      output_(step.output()),
      group_(input_.channels / step.as<Convolution>()->groups),
      epilogue_(image_epilogue(machine, step)),
      padding_(DepthwiseRow::kMostChannels * size_of(input_.view.type),
               static_cast<uint8_t>(step.as<Convolution>()->padding)) {
  const Convolution& convolution = *step.as<Convolution>();
  const int64_t lanes = routines_.lanes;
  const int64_t channels = input_.channels;
  const int64_t taps = window_.taps() * group_;
  bias_ = padded_per_channel(convolution.bias, 1, round_up(channels, lanes));
  std::string layout =
      fmt::format("depthwise {} {} {}x{}", channels, group_, window_.size[0], window_.size[1]);
  const float* const scales = is_integer(step) ? convolution.scales.data<float>() : nullptr;
  if (scales)
    layout += Digest().add({convolution.scales.data<char>(), convolution.scales.bytes()}).hex();
  if (scales) add_padding_to_bias(convolution);
  const auto pack = [&](float* packed) {
    for (int64_t first = 0; first < channels; first += lanes)
      pack_filter_panel(convolution, group_, first, std::min(lanes, channels - first), lanes,
                        packed + first * taps);
    if (!scales) return;
    for (int64_t c = 0; c < channels; ++c)
      for (int64_t tap = 0; tap < taps; ++tap)
        packed[(c / lanes * taps + tap) * lanes + c % lanes] *= scales[c];
  };
  weights_ = machine.packed(convolution.filter, layout, std::ssize(bias_) * taps, pack);
}

void DepthwiseRows::make(const Addresses& addresses, const Source& source, int64_t image, int64_t y,
                         const Region& part, const Block& target) const {
  const auto [first_x, pixels, channel, channels] = part;
  const TapRange rows = rows_under(y);
  const int64_t first_row = rows.count > 0 ? rows.position - source.top : 0;
  const int64_t first_weight =
      (channel * window_.taps() + rows.first * window_.size[1] * routines_.lanes) * group_;
  DepthwiseRow row{.channels = channels,
                   .input = source.first.at(0, first_row * source.row_pitch).data,
                   .rows = rows.count,
                   .row_pitch = source.row_pitch * window_.dilation[0],
                   .width = input_.width,
                   .pixel_pitch = source.first.pitch,
                   .padding = padding_.data(),
                   .size = window_.size[1],
                   .stride = window_.stride[1],
                   .dilation = window_.dilation[1],
                   .weights = weights_.get() + first_weight,
                   .bias = bias_.data() + channel,
                   .taps = window_.taps(),
                   .group = group_};
  if (is_byte(source.first.type)) row.sign = source.first.byte_rows().sign;
  static_assert(DepthwiseRow::kMostChannels * DepthwiseRow::kRunPixels <= kRegionElements);
  const int64_t most_pixels =
      kRegionElements / DepthwiseRow::kRunPixels / channels * DepthwiseRow::kRunPixels;
  for (int64_t x = first_x; x < first_x + pixels; x += most_pixels) {
    row.x = x * window_.stride[1] - window_.pad_before[1];
    row.pixels = std::min(most_pixels, first_x + pixels - x);
    const int64_t pixel = (image * output_.height + y) * output_.width + x;
    epilogue_.produce(
        addresses, {pixel, row.pixels, channel, channels},
        [&](const Destination& out) { routines_.depthwise(row, out); },
        target.data ? target.at(x - first_x, 0) : target);
  }
}

/// Bytes become floats less the padding's value, so that the padding is 0; the bias makes up for
/// that.
void DepthwiseRows::add_padding_to_bias(const Convolution& convolution) {
  const float* const scales = convolution.scales.data<float>();
  for (int64_t c = 0; c < input_.channels; ++c) {
    float sum = 0;
    for (int64_t tap = 0; tap < window_.taps(); ++tap)
      sum += convolution.filter.at(c, 0, tap / window_.size[1], tap % window_.size[1]);
    bias_[c] = std::fma(sum * static_cast<float>(convolution.padding), scales[c], bias_[c]);
  }
}

bool is_depthwise(const Convolution& convolution, int64_t input_channels) {
  return convolution.groups > 1 && convolution.groups == input_channels &&
         convolution.groups == convolution.bias.size();
}

bool is_depthwise(const Step& step) {
  return step.as<Convolution>() && is_depthwise(*step.as<Convolution>(), step.inputs[0].shape[1]);
}

Tactic depthwise_tactic(const SharedMachine& machine, const Step& step) {
  return tactic_of<DepthwiseKernel>("depthwise", machine, step);
}

std::optional<Candidate> narrow_groups_candidate(const SharedMachine& machine, const Step& step) {
  const Convolution& convolution = *step.as<Convolution>();
  const int64_t channels = step.inputs[0].shape[1];
  const int64_t group = channels / convolution.groups;
  const int64_t lanes = machine->routines.lanes;
  const bool shares_vectors = convolution.groups > 1 && group < lanes && lanes % group == 0;
  if (is_integer(step) || !shares_vectors || step.output().shape[1] != channels)
    return std::nullopt;
  // Each multiply-add needs a load and a shuffle.
  const int64_t vectors = Image(step.output()).pixels() * ceil_div(channels, lanes);
  const double cycles = 0.7 * vectors * convolution.window.taps() * group;
  return Candidate{tactic_of<DepthwiseKernel>("narrow groups", machine, step), cycles};
}

}  // namespace ingot::cpu
