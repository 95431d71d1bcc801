#include "ops/arrays.h"
#include "ops/window.h"

namespace ingot::ops {
namespace {

[[noreturn]] void refuse_weights(const ShapeCall& call, int64_t groups) {
  fail("the weights are {} in {} group(s), which does not fit an input of {}",
       to_string(call.sizes(1)), groups, to_string(call.sizes(0)));
}

Types conv_types(const ShapeCall& call) {
  const Sizes image = window_output(call);
  const int64_t groups = call.count("group", 1);
  const Size channels = call.sizes(0)[1];
  const Size outputs = call.sizes(1)[0];
  const bool splits_unevenly =
      surely_indivisible(channels, groups) || surely_indivisible(outputs, groups);
  if (channels.is(0) || splits_unevenly || surely_differ(call.sizes(1)[1], channels / groups))
    refuse_weights(call, groups);
  call.expect_shape(2, {outputs});
  return {{call.type(0), joined({call.sizes(0)[0], outputs}, image)}};
}

Types conv_transpose_types(const ShapeCall& call) {
  const Sizes image = window_output(call);
  const int64_t groups = call.count("group", 1);
  const Size channels = call.sizes(0)[1];
  if (channels.is(0) || surely_indivisible(channels, groups) ||
      surely_differ(call.sizes(1)[0], channels))
    refuse_weights(call, groups);
  const Size outputs = call.sizes(1)[1] * groups;
  call.expect_shape(2, {outputs});
  return {{call.type(0), joined({call.sizes(0)[0], outputs}, image)}};
}

/// An output that holds the bias.
Tensor biased_output(const Call& call, size_t bias) {
  const Shape& shape = call.output_shape();
  if (!call.has(bias)) return {DataType::float64, shape};
  return broadcast_to(call.doubles(bias).reshaped(joined({shape[1]}, Shape(shape.size() - 2, 1))),
                      shape)
      .clone();
}

void add_scaled(double* to, int64_t to_step, const double* from, int64_t from_step, double factor,
                int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i * to_step] += factor * from[i * from_step];
}

/// Conv and ConvTranspose differ only in which side the windows lie over, and in the order of the
/// weights.
Results convolve(const Call& call) {
  const bool spreads = call.node.op == "ConvTranspose";
  const Window window = window_of(call.node, call.inputs);
  const Shape image = tail(call.shape(0), 2);
  const std::vector<Run> runs =
      spreads ? runs_of(window, image, window.output) : runs_of(window, window.output, image);
  const Tensor x = call.doubles(0);
  const Tensor weights = call.doubles(1);
  const Tensor y = biased_output(call, 2);
  const int64_t groups = call.count("group", 1);
  const int64_t inputs = x.shape()[1] / groups;
  const int64_t outputs = y.shape()[1] / groups;
  const int64_t pixels = element_count(image);
  const int64_t results = element_count(window.output);
  const int64_t taps = element_count(window.size);
  const int64_t step = window.stride.back();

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

Types col2im_types(const ShapeCall& call) {
  const Sizes image = call.listed_sizes(1);
  if (image.empty()) call.reject(1, "hold the image's sizes");
  check_sizes(image);
  const Size windows = call.varies(2) ? kFree : count_of(sliding_output(call, call.ints(2), image));
  const Size taps = count_of(call.listed_sizes(2));
  call.expect_shape(0, {kFree, kFree, windows});
  const Sizes& columns = call.sizes(0);
  if (surely_indivisible(columns[1], taps))
    call.reject(0, fmt::format("have a multiple of {} rows", taps.number()));
  return {{call.type(0), joined({columns[0], columns[1] / taps}, image)}};
}

Results col2im(const Call& call) {
  const Window window = sliding_window(call, call.ints(2), call.ints(1));
  const std::vector<Run> runs = runs_of(window, window.output, call.ints(1));
  const int64_t taps = element_count(window.size);
  const int64_t planes = element_count(call.output_shape(), 0, 2);
  const Tensor x = call.doubles(0);
  const Tensor y(DataType::float64, {planes, element_count(call.ints(1))});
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
       INGOT_WINDOW_ATTRIBUTES " group:int output_padding:ints output_shape:ints",
       conv_transpose_types, convolve},
      {"Col2Im", "input:real image_shape!:index block_shape!:index", "output",
       "dilations:ints pads:ints strides:ints", col2im_types, col2im},
  };
}

}  // namespace ingot::ops
