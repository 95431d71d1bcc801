// Decoders double an image by repeating its pixels, and then convolve it. A 3x3 window there covers
// only 2x2 pixels of the small image. So each of the four phases of the output is a convolution of
// that image, with weights added up, for 4/9 of the work and no large copy.
#include "core/shape.h"
#include "lower/rules/windows.h"

namespace ingot {
namespace {

/// Along an axis, the tap of the small window that a tap of the given one falls on.
int64_t small_tap(int64_t tap, int64_t phase) { return (tap + phase + 1) / 2 - phase; }

Tensor summed_weights(const Tensor& weights, int64_t down, int64_t across) {
  const Tensor given = weights.cast(DataType::float32);
  const Tensor summed(DataType::float32, {weights.shape()[0], weights.shape()[1], 2, 2});
  for (int64_t i = 0; i < given.size(); ++i) {
    const int64_t row = small_tap(i / 3 % 3, down);
    const int64_t column = small_tap(i % 3, across);
    summed.data<float>()[i / 9 * 4 + row * 2 + column] += given.data<float>()[i];
  }
  return summed;
}

}  // namespace

bool suits_doubled_input(const ConvolutionLayer& layer) {
  // With fewer, its reads cost more than its products, and there would be four times as many.
  constexpr int64_t kLeastChannels = 16;
  const Window& window = layer.window;
  const Shape ones{1, 1};
  return layer.groups == 1 && window.size == Shape{3, 3} && window.stride == ones &&
         window.dilation == ones && window.pad_before == ones && window.pad_after == ones &&
         std::min(layer.weights.shape()[0], layer.weights.shape()[1]) >= kLeastChannels;
}

View emit_on_doubled_input(StepBuilder& builder, const ConvolutionLayer& layer, const View& small) {
  const Shape size{small.shape[2], small.shape[3]};
  const Convolution whole{.filter = filter_of(layer.weights), .bias = layer.bias};
  const View y = builder.allocate_channels_last(arithmetic_for(builder, whole).storage,
                                                builder.output().shape);
  for (const int64_t down : {0, 1})
    for (const int64_t across : {0, 1}) {
      const Window window{.size = {2, 2},
                          .stride = {1, 1},
                          .dilation = {1, 1},
                          .pad_before = {1 - down, 1 - across},
                          .pad_after = {down, across},
                          .output = size};
      const Tensor weights =
          builder.derived().get({layer.weights}, fmt::format("doubled, phase {} {}", down, across),
                                [&] { return summed_weights(layer.weights, down, across); });
      builder.copy(emit_layer(builder, {window, 1, weights, layer.bias}, small),
                   y.sliced(2, down, size[0], 2).sliced(3, across, size[1], 2));
    }
  return y;
}

}  // namespace ingot
