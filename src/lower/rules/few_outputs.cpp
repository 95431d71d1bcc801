// A convolution with a few outputs, such as the last one of a network that makes images, leaves
// most of a tensor core's columns idle. So each column of its window gets outputs of its own, and a
// sum along the diagonal puts them together.
#include "core/types.h"
#include "lower/rules/windows.h"

namespace ingot {
namespace {

/// The weights and the bias of a window of one column, whose outputs go by the given one's columns.
std::vector<Tensor> weights_by_column(const Convolution& given, int64_t channels) {
  const auto [rows, columns] = given.window.size;
  const int64_t outputs = given.bias.size();
  const Tensor weights(DataType::float32, {columns * outputs, channels, rows, 1});
  float* to = weights.data<float>();
  for (int64_t line = 0; line < columns * outputs; ++line)
    for (int64_t channel = 0; channel < channels; ++channel)
      for (int64_t row = 0; row < rows; ++row)
        *to++ = given.filter.at(line % outputs, channel, row, line / outputs);
  const Tensor bias(DataType::float32, {columns * outputs});
  std::copy_n(given.bias.data<float>(), outputs, bias.data<float>());
  return {weights, bias};
}

}  // namespace

bool has_few_outputs(const Convolution& convolution, const View& x) {
  constexpr int64_t kNarrowestTile = 32;
  // With less, a further kernel costs more than it saves.
  constexpr int64_t kLeastDepth = 512;
  const Window2d& window = convolution.window;
  return convolution.groups == 1 && window.size[1] > 2 && window.stride[1] == 1 &&
         window.dilation[1] == 1 && window.size[1] * convolution.bias.size() <= kNarrowestTile &&
         x.shape[1] * window.taps() >= kLeastDepth && computed_as(x.type) == DataType::float32 &&
         size_of(x.type) > 1;
}

View emit_by_columns(StepBuilder& builder, Convolution convolution, const View& x,
                     const Shape& shape) {
  const int64_t outputs = shape[1];
  const int64_t columns = convolution.window.size[1];
  const std::vector<Tensor> constants =
      builder.derived().get_all({convolution.filter.values, convolution.bias}, "by columns",
                                [&] { return weights_by_column(convolution, x.shape[1]); });
  convolution.window.size[1] = 1;
  convolution.filter = filter_of(constants[0]);
  convolution.bias = constants[1];
  const Shape wide_shape{shape[0], columns * outputs, shape[2], shape[3] + columns - 1};
  const View rounded = emit_convolution(builder, std::move(convolution), x, wide_shape);
  // The parts may cancel. The copy joins the convolution, so they are never rounded. They lie
  // in planes, where the sums of neighbouring pixels find them side by side.
  const View parts = builder.copy(rounded, builder.allocate(DataType::float32, wide_shape));

  View diagonal = parts;
  diagonal.shape = {shape[0], outputs, shape[2], shape[3], columns};
  diagonal.strides.push_back(outputs * parts.strides[1] + 1);
  const View y = builder.allocate(rounded.type, shape);
  builder.emit(Reduction{Reduction::Kind::sum, {4}}, {diagonal},
               *y.reshaped({shape[0], outputs, shape[2], shape[3], 1}));
  return y;
}

}  // namespace ingot
