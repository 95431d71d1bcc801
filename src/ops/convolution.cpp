#include "ops/arrays.h"
#include "ops/window.h"

namespace ingot::ops {
namespace {

Types conv_types(const Call& call) {
  const Window window = window_of(call.node, call.inputs);
  const int64_t groups = call.count("group", 1), channels = call.shape(0)[1], outputs = call.shape(1)[0];
  if (channels % groups != 0 || outputs % groups != 0 || call.shape(1)[1] != channels / groups || channels == 0)
    fail("the weights are {} in {} group(s), which does not fit an input of {}", to_string(call.shape(1)), groups,
         to_string(call.shape(0)));
  call.expect_shape(2, {outputs});
  return {{call.type(0), joined({call.shape(0)[0], outputs}, window.output)}};
}

Types conv_transpose_types(const Call& call) {
  const Window window = window_of(call.node, call.inputs);
  const int64_t groups = call.count("group", 1), channels = call.shape(0)[1];
  if (channels % groups != 0 || call.shape(1)[0] != channels || channels == 0)
    fail("the weights are {} in {} group(s), which does not fit an input of {}", to_string(call.shape(1)), groups,
         to_string(call.shape(0)));
  const int64_t outputs = call.shape(1)[1] * groups;
  call.expect_shape(2, {outputs});
  return {{call.type(0), joined({call.shape(0)[0], outputs}, window.output)}};
}

/// An output that holds the bias.
Tensor biased_output(const Call& call, size_t bias) {
  const Shape& shape = call.output_shape();
  if (!call.has(bias)) return {DataType::float64, shape};
  return broadcast_to(call.doubles(bias).reshaped(joined({shape[1]}, Shape(shape.size() - 2, 1))), shape).clone();
}

void add_scaled(double* to, int64_t to_step, const double* from, int64_t from_step, double factor, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i * to_step] += factor * from[i * from_step];
}

/// Conv and ConvTranspose differ only in which side the windows lie over, and in the order of the weights.
Results convolve(const Call& call) {
  const bool spreads = call.node.op == "ConvTranspose";
  const Window window = window_of(call.node, call.inputs);
  const Shape image = tail(call.shape(0), 2);
  const std::vector<Run> runs = spreads ? runs_of(window, image, window.output) : runs_of(window, window.output, image);
  const Tensor x = call.doubles(0), weights = call.doubles(1), y = biased_output(call, 2);
  const int64_t groups = call.count("group", 1), inputs = x.shape()[1] / groups, outputs = y.shape()[1] / groups;
  const int64_t pixels = element_count(image), results = element_count(window.output);
  const int64_t taps = element_count(window.size), step = window.stride.back();

  for (int64_t part = 0; part < x.shape()[0] * groups; ++part) {
    const double* filters = weights.data<double>() + part % groups * outputs * inputs * taps;
    for (int64_t o = 0; o < outputs; ++o) {
      double* to = y.data<double>() + (part * outputs + o) * results;
      for (int64_t i = 0; i < inputs; ++i) {
        const double* from = x.data<double>() + (part * inputs + i) * pixels;
        const double* filter = filters + (spreads ? i * outputs + o : o * inputs + i) * taps;
        for (const Run& run : runs) {
          if (spreads)
            add_scaled(to + run.pixel, step, from + run.window, 1, filter[run.tap], run.count);
          else
            add_scaled(to + run.window, 1, from + run.pixel, step, filter[run.tap], run.count);
        }
      }
    }
  }
  return {y};
}

Window col2im_window(const Call& call) {
  element_count(call.ints(1));
  return sliding_window(call, call.ints(2), call.ints(1));
}

Types col2im_types(const Call& call) {
  if (call.ints(1).empty()) call.reject(1, "hold the image's sizes");
  const Window window = col2im_window(call);
  const int64_t taps = element_count(window.size);
  call.expect_shape(0, {kFree, kFree, element_count(window.output)});
  if (call.shape(0)[1] % taps != 0) call.reject(0, fmt::format("have a multiple of {} rows", taps));
  return {{call.type(0), joined({call.shape(0)[0], call.shape(0)[1] / taps}, call.ints(1))}};
}

Results col2im(const Call& call) {
  const Window window = col2im_window(call);
  const std::vector<Run> runs = runs_of(window, window.output, call.ints(1));
  const int64_t taps = element_count(window.size), planes = element_count(call.output_shape(), 0, 2);
  const Tensor x = call.doubles(0), y(DataType::float64, {planes, element_count(call.ints(1))});
  for (int64_t plane = 0; plane < planes; ++plane)
    for (const Run& run : runs)
      add_scaled(&row<double>(y, plane)[run.pixel], window.stride.back(),
                 &row<double>(x, plane * taps + run.tap)[run.window], 1, 1, run.count);
  return {y};
}

}  // namespace

std::vector<Operator> convolution_operators() {
  return {
      {"Conv", "X:real W:X B?:X", "Y", INGOT_WINDOW_ATTRIBUTES " group:int", conv_types, convolve},
      {"ConvTranspose", "X:real W:X B?:X", "Y",
       INGOT_WINDOW_ATTRIBUTES " group:int output_padding:ints output_shape:ints", conv_transpose_types, convolve},
      {"Col2Im", "input:real image_shape!:index block_shape!:index", "output", "dilations:ints pads:ints strides:ints",
       col2im_types, col2im},
  };
}

}  // namespace ingot::ops
