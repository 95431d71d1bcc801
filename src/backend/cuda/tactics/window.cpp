// Tactics for window.cuh: pooling and depthwise convolution.
#include <cmath>
#include <utility>

#include "backend/cuda/tactics/packing.h"
#include "backend/cuda/tactics/source_writer.h"
#include "backend/cuda/tactics/tactics.h"
#include "core/digest.h"
#include "core/shape.h"

namespace ingot::cuda {
namespace {

constexpr int kThreads = 128;

struct Patch {
  int rows, columns, vector;
};

std::string_view kind_of(const Step& step) {
  const auto* pooling = step.as<Pooling>();
  return pooling
             ? std::array{"max", "average", "padded_average"}[static_cast<size_t>(pooling->kind)]
             : "depthwise";
}

/// What the input reads as outside the image.
double padding_of(const Step& step) {
  if (const auto* convolution = step.as<Convolution>()) return convolution->padding;
  if (step.as<Pooling>()->kind != Pooling::Kind::max || step.inputs[0].type == DataType::uint8)
    return 0;
  return step.inputs[0].type == DataType::int8 ? INT8_MIN : -INFINITY;
}

/// There is no sum over channels for integer instructions to speed up, so integer weights are
/// scaled beforehand.
PackedWeights pack_depthwise(KernelResources& resources, Convolution convolution) {
  const int64_t channels = convolution.groups, pitch = round_up(channels, 8),
                columns = convolution.window.size[1];
  const Tensor scales = std::exchange(convolution.scales, {});
  if (scales) convolution.arithmetic = kFloat32;
  const std::string layout =
      "depthwise " +
      (scales ? Digest().add({scales.data<const char>(), scales.bytes()}).hex() : "");
  return pack_weights(resources, convolution, layout, convolution.window.taps(), pitch,
                      [&](int64_t tap, float* line) {
                        for (int64_t channel = 0; channel < channels; ++channel)
                          line[channel] =
                              convolution.filter.at(channel, 0, tap / columns, tap % columns) *
                              (scales ? scales.data<float>()[channel] : 1);
                      });
}

}  // namespace

void propose_window(Candidates& candidates) {
  const Step& plain = candidates.step();
  const auto step = std::make_shared<const Step>(with_output_order(plain, kChannelsLast));
  const auto* convolution = step->as<Convolution>();
  const Window2d window = convolution ? convolution->window : step->as<Pooling>()->window;
  const Shape shape = plain.output().shape;
  const bool backwards = convolution && candidates.walks_backwards(plain);
  const int widest = packet_width(*step, shape[1]);

  for (const Patch patch : {Patch{1, 1, widest},
                            {1, 2, widest},
                            {2, 2, widest},
                            {1, 4, widest},
                            {1, 1, widest / 2},
                            {2, 2, widest / 2},
                            {1, 4, widest / 2},
                            {2, 4, widest / 2}}) {
    // A patch pays where neighbouring windows overlap.
    auto suits = [&](int size, size_t axis) {
      return size == 1 || (window.dilation[axis] == 1 && window.stride[axis] < window.size[axis] &&
                           window.taps() <= 49 && size <= shape[2 + axis]);
    };
    if (patch.vector == 0 || !suits(patch.rows, 0) || !suits(patch.columns, 1)) continue;
    const int64_t threads = shape[0] * ceil_div(shape[2], patch.rows) *
                            ceil_div(shape[3], patch.columns) * ceil_div(shape[1], patch.vector);
    const int64_t loads = ((patch.rows - 1) * window.stride[0] + window.size[0]) *
                          ((patch.columns - 1) * window.stride[1] + window.size[1]);
    const int64_t instructions = 60 + loads * (6 + patch.vector) +
                                 patch.rows * patch.columns * patch.vector * (window.taps() + 3);

    auto source = [=] {
      const View& input = step->inputs[0];
      return SourceWriter({step.get()})
          .constants({{"kThreads", kThreads},
                      {"kVector", patch.vector},
                      {"kChannels", shape[1]},
                      {"kPatchRows", patch.rows},
                      {"kPatchColumns", patch.columns}})
          .line(fmt::format("constexpr auto kKind = WindowKind::{};", kind_of(*step)))
          .line(fmt::format("inline float padding() {{ return {}; }}",
                            literal(padding_of(*step), DataType::float32)))
          .window("Window", window, input, shape)
          .alias("Input", matrix_type(input.transposed(kChannelsLast)))
          .alias("Weight", convolution && convolution->arithmetic == kFloat16 ? "half" : "float")
          .epilogue("Epilogue", *step)
          .finish("window.cuh");
    };
    auto prepare = [=, &resources = candidates.resources()](const Module& module) -> Launches {
      const PackedWeights weights =
          convolution ? pack_depthwise(resources, *convolution) : PackedWeights{};
      const Launch launch = launch_of(module, ceil_div(threads, kThreads), kThreads);
      return [=](const Addresses& at) {
        return std::vector{
            launch.with(arguments_of(*step, at, shape[0], backwards), weights.arguments())};
      };
    };
    const double estimate =
        1500 +
        static_cast<double>(instructions *
                            (2 + ceil_div(threads, 128L * candidates.target().multiprocessors)));
    candidates.add({fmt::format("window {}x{}x{}", patch.rows, patch.columns, patch.vector),
                    estimate, source, prepare});
  }
}

}  // namespace ingot::cuda
