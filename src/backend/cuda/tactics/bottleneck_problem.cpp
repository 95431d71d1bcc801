#include "backend/cuda/tactics/bottleneck_problem.h"

#include <algorithm>
#include <bit>

#include "core/shape.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kChunkChannels = BottleneckProblem::kChunk;

/// A convolution whose input is in its 16-bit factor type, with the channels of its views last.
std::optional<Step> as_half_width_layer(const Step* step) {
  const auto* convolution = step ? step->as<Convolution>() : nullptr;
  if (!convolution || step->inputs[0].type != convolution->arithmetic.factor ||
      !is_half_width(step->inputs[0].type))
    return std::nullopt;
  Step layer = with_output_order(*step, kChannelsLast);
  layer.inputs[0] = step->inputs[0].transposed(kChannelsLast);
  return layer;
}

std::optional<Step> as_pointwise_layer(const Step* step) {
  const auto* convolution = step ? step->as<Convolution>() : nullptr;
  if (!convolution || convolution->groups > 1 || convolution->window != Window2d{})
    return std::nullopt;
  return as_half_width_layer(step);
}

std::optional<Step> as_depthwise_layer(const Step* step) {
  constexpr int64_t kMostTaps = 25;
  const auto* convolution = step ? step->as<Convolution>() : nullptr;
  if (!convolution || !is_depthwise(*convolution, step->inputs[0])) return std::nullopt;
  // A lane has its channels in pairs.
  if (convolution->window.taps() > kMostTaps || convolution->groups % 2 != 0) return std::nullopt;
  return as_half_width_layer(step);
}

/// Whether the one layer's result can stay on the chip, for the other.
bool feeds(const std::optional<Step>& writer, const std::optional<Step>& reader) {
  return writer && reader && writer->operands.empty() && hands_over(*writer, *reader) &&
         writer->inputs[0].type == reader->inputs[0].type &&
         writer->epilogue.terms.back().type == DataType::float32;
}

/// The input of the first layer, as an image of the depthwise layer's size.
std::optional<View> image_for(const Step& first, const Step& depthwise) {
  Shape shape = depthwise.inputs[0].shape;
  shape.back() = first.inputs[0].shape.back();
  const std::optional<View> pixels = first.inputs[0].reshaped(shape);
  if (!pixels) return std::nullopt;
  const View image = pixels->transposed(inverse_order(kChannelsLast)).with_regular_strides();
  return image.is_channels_last() && has_aligned_pixels(image) ? std::optional(image)
                                                               : std::nullopt;
}

/// Writes the kernel's RightFactors, given `weight(depth, column)` for a block of 16 x 16.
void fill_right_factors(float* to, const std::function<float(int, int)>& weight) {
  for (int lane = 0; lane < 32; ++lane)
    for (int i = 0; i < 8; ++i)
      *to++ = weight(i % 4 / 2 * 8 + lane % 4 * 2 + i % 2, i / 4 * 8 + lane / 4);
}

float pointwise_weight(const Step& layer, int64_t output, int64_t input) {
  const bool exists = output < layer.output().shape.back() && input < layer.inputs[0].shape.back();
  return exists ? layer.as<Convolution>()->filter.at(output, input, 0, 0) : 0;
}

}  // namespace

Step BottleneckProblem::whole() const {
  Step step = projection.value_or(depthwise);
  step.inputs = {input};
  return step;
}

int64_t BottleneckProblem::chunks() const { return ceil_div(hidden(), kChunk); }

int64_t BottleneckProblem::tap_pitch() const {
  return static_cast<int64_t>(std::bit_ceil(std::max<size_t>(window().taps(), 8)));
}

BottleneckProblem::Packed BottleneckProblem::pack(KernelResources& resources) const {
  constexpr int64_t kFactorsWidth = 256;
  const std::string layout = expansion ? "in an expanding bottleneck" : "in a bottleneck";
  const auto channel_at = [&](int64_t chunk, int64_t place) {
    return chunk * kChunkChannels + (expansion ? column_at(static_cast<int>(place)) : place);
  };
  Packed packed;

  const Convolution& windows = *depthwise.as<Convolution>();
  const auto fill_taps = [&](int64_t line, float* values) {
    const int64_t channel = channel_at(line / kChunkChannels, line % kChunkChannels);
    const int64_t columns = window().size[1];
    for (int64_t tap = 0; channel < hidden() && tap < window().taps(); ++tap)
      values[tap] = windows.filter.at(channel, 0, tap / columns, tap % columns);
  };
  packed.depthwise =
      pack_weights(resources, windows, layout, chunks() * kChunkChannels, tap_pitch(), fill_taps);

  if (expansion) {
    // As [chunk][16 inputs][16 hidden]
    const int64_t steps = ceil_div(channels(), 16);
    const auto fill = [&](int64_t line, float* values) {
      fill_right_factors(values, [&](int depth, int column) {
        return pointwise_weight(*expansion, channel_at(line / 2 / steps, line % 2 * 16 + column),
                                line / 2 % steps * 16 + depth);
      });
    };
    packed.expansion = pack_weights(resources, *expansion->as<Convolution>(), "as an expansion",
                                    chunks() * steps * 2, kFactorsWidth, fill);
  }
  if (projection) {
    // As [chunk][16 hidden][16 outputs]
    const int64_t blocks = ceil_div(outputs(), 16);
    const auto fill = [&](int64_t line, float* values) {
      fill_right_factors(values, [&](int depth, int column) {
        return pointwise_weight(*projection, line % blocks * 16 + column_at(column, 4),
                                channel_at(line / blocks / 2, line / blocks % 2 * 16 + depth));
      });
    };
    packed.projection = pack_weights(resources, *projection->as<Convolution>(), layout,
                                     chunks() * 2 * blocks, kFactorsWidth, fill);
  }
  return packed;
}

std::vector<BottleneckProblem> find_bottlenecks(const Candidates& candidates) {
  const std::optional<Step> expansion = as_pointwise_layer(&candidates.step());
  const std::optional<Step> depthwise =
      as_depthwise_layer(expansion ? candidates.sole_reader() : &candidates.step());
  if (!depthwise || (expansion && !feeds(expansion, depthwise))) return {};
  const std::optional<View> input = image_for(expansion.value_or(*depthwise), *depthwise);
  if (!input) return {};

  std::vector<BottleneckProblem> found;
  if (expansion) found.push_back({expansion, *depthwise, std::nullopt, *input});
  const std::optional<Step> projection =
      as_pointwise_layer(candidates.sole_reader(expansion ? 1 : 0));
  if (feeds(depthwise, projection)) found.push_back({expansion, *depthwise, projection, *input});
  return found;
}

}  // namespace ingot::cuda
