// Along an axis of stride s, the outputs of a transposed convolution fall into s phases, and each
// phase is a plain convolution with every s-th tap, flipped. A few phases get a convolution each,
// which writes straight to its pixels. Of more, one convolution makes all as channels, and a copy
// interleaves them.
#include "core/shape.h"
#include "core/types.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

/// Where a tap of the transposed convolution goes in the plain one. Both are row-major positions.
struct TapPlace {
  int64_t phase = 0;
  int64_t tap = 0;
};

std::vector<TapPlace> places_of_taps(const Window& transposed, const Shape& plain_size) {
  std::vector<TapPlace> places;
  Shape position(plain_size.size());
  do {
    TapPlace place;
    for (size_t axis = 0; axis < position.size(); ++axis) {
      const int64_t stride = transposed.stride[axis];
      const int64_t distance = position[axis] * transposed.dilation[axis];
      const int64_t flipped = plain_size[axis] - 1 - distance / stride;
      place.phase = place.phase * stride + distance % stride;
      place.tap = place.tap * plain_size[axis] + flipped;
    }
    places.push_back(place);
  } while (ops::advance(position, transposed.size));
  return places;
}

/// The plain convolution's weights and bias. Its channels go by group, then by phase.
std::vector<Tensor> phase_weights(const ConvolutionLayer& transposed, const Shape& plain_size) {
  const int64_t phases = element_count(transposed.window.stride);
  const int64_t plain_taps = element_count(plain_size);
  const int64_t outputs = transposed.bias.size();
  const int64_t inputs = transposed.weights.shape()[0];
  const int64_t group_inputs = inputs / transposed.groups;
  const int64_t group_outputs = outputs / transposed.groups;
  auto channel_of = [&](int64_t group, int64_t phase, int64_t output_in_group) {
    return (group * phases + phase) * group_outputs + output_in_group;
  };

  const Tensor bias(DataType::float32, {outputs * phases});
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t phase = 0; phase < phases; ++phase) {
      const int64_t channel = channel_of(output / group_outputs, phase, output % group_outputs);
      bias.data<float>()[channel] = transposed.bias.data<float>()[output];
    }
  }

  const Tensor weights(DataType::float32,
                       ops::joined(Shape{outputs * phases, group_inputs}, plain_size));
  const std::vector<TapPlace> places = places_of_taps(transposed.window, plain_size);
  const std::vector<float> given = to_vector<float>(transposed.weights);
  auto next = given.begin();
  for (int64_t input = 0; input < inputs; ++input) {
    for (int64_t output = 0; output < group_outputs; ++output) {
      for (const TapPlace& place : places) {
        const int64_t channel = channel_of(input / group_inputs, place.phase, output);
        const int64_t plane = channel * group_inputs + input % group_inputs;
        weights.data<float>()[plane * plain_taps + place.tap] = *next++;
      }
    }
  }
  return {weights, bias};
}

/// `image` is the input's spatial sizes.
ConvolutionLayer phase_layer(const ConvolutionLayer& transposed, const Shape& image,
                             DerivedConstants& derived) {
  const Window& spread = transposed.window;
  Window window{.stride = Shape(image.size(), 1), .dilation = Shape(image.size(), 1)};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t reach = (spread.size[axis] - 1) * spread.dilation[axis] + 1;
    const int64_t uncut = spread.pad_before[axis] + spread.output[axis];
    window.size.push_back(ceil_div(reach, spread.stride[axis]));
    window.output.push_back(ceil_div(uncut, spread.stride[axis]));
    window.pad_before.push_back(window.size[axis] - 1);
    window.pad_after.push_back(std::max<int64_t>(window.output[axis] - image[axis], 0));
  }
  const std::string recipe =
      fmt::format("phases of {}, dilated {}, in {} groups", to_string(spread.stride),
                  to_string(spread.dilation), transposed.groups);
  const std::vector<Tensor> constants =
      derived.get_all({transposed.weights, transposed.bias}, recipe,
                      [&] { return phase_weights(transposed, window.size); });
  return {window, transposed.groups, constants[0], constants[1]};
}

View emit_interleaving(StepBuilder& builder, const View& phases,
                       const ConvolutionLayer& transposed) {
  const Shape& stride = transposed.window.stride;
  const size_t axes = stride.size();
  const int64_t batch = phases.shape[0];
  const int64_t channels = transposed.bias.size();

  // From [N, G, phases..., C / G, sizes...] to [N, G, C / G, size, phase, size, phase, ...].
  Shape by_phase = ops::joined(Shape{batch, transposed.groups}, stride);
  by_phase.push_back(channels / transposed.groups);
  std::vector<size_t> order{0, 1, 2 + axes};
  Shape shape{batch, channels};
  for (size_t axis = 0; axis < axes; ++axis) {
    by_phase.push_back(phases.shape[2 + axis]);
    order.insert(order.end(), {3 + axes + axis, 2 + axis});
    shape.push_back(phases.shape[2 + axis] * stride[axis]);
  }
  const View interleaved = phases.reshaped(by_phase)->transposed(order);
  const View whole = allocate_channels_last(builder, phases.type, shape);
  builder.copy(interleaved, *whole.reshaped(interleaved.shape));
  return whole;
}

/// The plain window that makes the outputs from `first` on, a stride apart.
Window window_of_phase(const Window& spread, const Shape& image, const Shape& first) {
  Window window{.stride = Shape(image.size(), 1), .dilation = Shape(image.size(), 1)};
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t stride = spread.stride[axis];
    const int64_t uncut = spread.pad_before[axis] + first[axis];
    const int64_t taps = ceil_div(spread.size[axis] - uncut % stride, stride);
    const int64_t outputs = ceil_div(spread.output[axis] - first[axis], stride);
    window.size.push_back(taps);
    window.output.push_back(outputs);
    window.pad_before.push_back(taps - 1 - uncut / stride);
    window.pad_after.push_back(std::max<int64_t>(outputs + uncut / stride - image[axis], 0));
  }
  return window;
}

bool suits_separate_phases(const Window& spread, const Shape& image) {
  constexpr int64_t kMostPhases = 4;
  if (image.size() > 2 || element_count(spread.stride) > kMostPhases) return false;
  for (size_t axis = 0; axis < image.size(); ++axis)
    if (spread.dilation[axis] > 1 || spread.size[axis] < spread.stride[axis]) return false;
  Shape first(image.size());
  do {
    if (std::ranges::min(window_of_phase(spread, image, first).pad_before) < 0) return false;
  } while (ops::advance(first, spread.stride));
  return true;
}

Tensor weights_of_phase(const ConvolutionLayer& transposed, const Shape& first, const Shape& size) {
  const Window& spread = transposed.window;
  // For each tap of the plain window, the given one
  std::vector<int64_t> taps;
  Shape position(size.size());
  do {
    int64_t tap = 0;
    for (size_t axis = 0; axis < size.size(); ++axis) {
      const int64_t lowest = (spread.pad_before[axis] + first[axis]) % spread.stride[axis];
      const int64_t flipped = size[axis] - 1 - position[axis];
      tap = tap * spread.size[axis] + lowest + flipped * spread.stride[axis];
    }
    taps.push_back(tap);
  } while (ops::advance(position, size));

  const int64_t outputs = transposed.bias.size();
  const int64_t group_outputs = outputs / transposed.groups;
  const int64_t group_inputs = transposed.weights.shape()[0] / transposed.groups;
  const Tensor given = transposed.weights.cast(DataType::float32);
  const Tensor weights(DataType::float32, ops::joined(Shape{outputs, group_inputs}, size));
  float* to = weights.data<float>();
  for (int64_t output = 0; output < outputs; ++output)
    for (int64_t i = 0; i < group_inputs; ++i) {
      const int64_t input = output / group_outputs * group_inputs + i;
      const int64_t plane = input * group_outputs + output % group_outputs;
      for (const int64_t tap : taps)
        *to++ = given.data<float>()[plane * element_count(spread.size) + tap];
    }
  return weights;
}

View emit_separate_phases(StepBuilder& builder, const ConvolutionLayer& transposed, const View& x) {
  const Window& spread = transposed.window;
  const Convolution whole{.filter = filter_of(transposed.weights), .bias = transposed.bias};
  const DataType type = arithmetic_for(builder, whole).storage;
  const View y = allocate_channels_last(builder, type, builder.output().shape);
  Shape first(spread.size.size());
  do {
    const Window window = window_of_phase(spread, ops::tail(x.shape, 2), first);
    if (element_count(window.output) == 0) continue;
    const std::string recipe =
        fmt::format("phase {} of {}, padded {}, in {} groups", to_string(first),
                    to_string(spread.stride), to_string(spread.pad_before), transposed.groups);
    const Tensor weights = builder.derived().get({transposed.weights}, recipe, [&] {
      return weights_of_phase(transposed, first, window.size);
    });
    View pixels = y;
    for (size_t axis = 0; axis < first.size(); ++axis)
      pixels = pixels.sliced(2 + axis, first[axis], window.output[axis], spread.stride[axis]);
    builder.copy(emit_layer(builder, {window, transposed.groups, weights, transposed.bias}, x),
                 pixels);
  } while (ops::advance(first, spread.stride));
  return y;
}

View emit_phases_as_channels(StepBuilder& builder, const ConvolutionLayer& transposed,
                             const View& x) {
  const ConvolutionLayer plain = phase_layer(transposed, ops::tail(x.shape, 2), builder.derived());
  View y = emit_interleaving(builder, emit_layer(builder, plain, x), transposed);
  const Window& window = transposed.window;
  for (size_t axis = 0; axis < window.output.size(); ++axis)
    y = y.sliced(2 + axis, window.pad_before[axis], window.output[axis]);
  return y;
}

}  // namespace

bool lower_conv_transpose(StepBuilder& builder) {
  const std::optional<ConvolutionLayer> transposed = convolution_layer_of(builder);
  if (!transposed) return lower_with_computed_weights(builder);
  if (std::ranges::min(transposed->window.pad_before) < 0) return false;
  const View x = builder.input(0);
  const View y = suits_separate_phases(transposed->window, ops::tail(x.shape, 2))
                     ? emit_separate_phases(builder, *transposed, x)
                     : emit_phases_as_channels(builder, *transposed, x);
  builder.set_output(emit_computed_bias(builder, y));
  return true;
}

}  // namespace ingot
