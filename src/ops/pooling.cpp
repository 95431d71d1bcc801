#include <cmath>
#include <limits>
#include <utility>

#include "ops/arrays.h"
#include "ops/window.h"

namespace ingot::ops {
namespace {

Types pool_types(const ShapeCall& call) {
  const Sizes image = window_output(call);
  element_count(window_size(call));
  call.count("p", 2);
  const Sizes sizes = joined(head(call.sizes(0), 2), image);
  return {{call.type(0), sizes}, {DataType::int64, sizes}};
}

/// Calls `visit(output, input)` with the row-major positions of each window and each pixel in it.
template <class Visitor>
void each_pixel(const Call& call, Visitor visit) {
  const Window window = window_of(call.node, call.inputs);
  const Shape image = tail(call.shape(0), 2);
  const std::vector<Run> runs = runs_of(window, window.output, image);
  const int64_t planes = element_count(call.shape(0), 0, 2);
  const int64_t step = window.stride.back();
  const int64_t pixels = element_count(image);
  const int64_t windows = element_count(window.output);
  for (int64_t plane = 0; plane < planes; ++plane)
    for (const Run& run : runs)
      for (int64_t i = 0; i < run.count; ++i)
        visit(plane * windows + run.window + i, plane * pixels + run.pixel + i * step);
}

/// Counts the positions within each image with the first spatial axis fastest.
void to_column_major(std::span<int64_t> positions, const Shape& image) {
  const int64_t pixels = element_count(image);
  for (int64_t& position : positions) {
    if (position < 0) continue;
    int64_t rest = position % pixels;
    int64_t flipped = 0;
    for (size_t axis = image.size(); axis-- > 0; rest /= image[axis])
      flipped = flipped * image[axis] + rest % image[axis];
    position += flipped - position % pixels;
  }
}

Results max_pool(const Call& call) {
  const Tensor input = call.doubles(0);
  const Tensor output =
      broadcast_to(make_scalar(-std::numeric_limits<double>::infinity()), call.output_shape());
  const Tensor positions = broadcast_to(make_scalar<int64_t>(-1), call.output_shape());
  double* x = input.data<double>();
  double* y = output.data<double>();
  int64_t* winners = positions.data<int64_t>();
  each_pixel(call, [&](int64_t to, int64_t from) {
    if (winners[to] >= 0 && !(x[from] > y[to]) && !std::isnan(x[from])) return;
    y[to] = x[from];
    winners[to] = from;
  });
  if (call.flag("storage_order"))
    to_column_major(elements<int64_t>(positions), tail(call.shape(0), 2));
  return {output, positions};
}

/// How many taps of each window count towards its average.
Tensor divisors(const Call& call) {
  Window window = window_of(call.node, call.inputs);
  Shape image = tail(call.shape(0), 2);
  if (call.flag("count_include_pad"))
    for (size_t axis = 0; axis < image.size(); ++axis)
      image[axis] += std::exchange(window.pad_before[axis], 0) + window.pad_after[axis];
  const Tensor counts(DataType::float64, window.output);
  for (const Run& run : runs_of(window, window.output, image))
    for (double& count : elements<double>(counts).subspan(run.window, run.count)) ++count;
  for (double& count : elements<double>(counts)) count = std::max(count, 1.0);
  return counts;
}

Results average_pool(const Call& call) {
  const Tensor x = call.doubles(0);
  const Tensor sums(DataType::float64, call.output_shape());
  each_pixel(call,
             [&](int64_t to, int64_t from) { sums.data<double>()[to] += x.data<double>()[from]; });
  return {compute("Div", {sums, divisors(call)})};
}

Results lp_pool(const Call& call) {
  const auto p = static_cast<double>(call.count("p", 2));
  const Tensor x = compute("Pow", {compute("Abs", {call.doubles(0)}), make_scalar(p)});
  const Tensor sums(DataType::float64, call.output_shape());
  each_pixel(call,
             [&](int64_t to, int64_t from) { sums.data<double>()[to] += x.data<double>()[from]; });
  return {compute("Pow", {sums, make_scalar(1 / p)})};
}

Types global_pool_types(const ShapeCall& call) {
  call.expect_least_rank(0, 2);
  call.count("p", 2);
  if (count_of(tail(call.sizes(0), 2)).is(0)) call.reject(0, "have pixels");
  return {{call.type(0), joined(head(call.sizes(0), 2), Sizes(call.rank(0) - 2, 1))}};
}

Tensor reduce_images(const std::string& op, const Tensor& x) {
  return compute(op, {to_rows(x, axis_range(2, x.shape().size())), make_vector<int64_t>({1})});
}

Results global_average_pool(const Call& call) {
  return {reduce_images("ReduceMean", call.value(0))};
}
Results global_max_pool(const Call& call) { return {reduce_images("ReduceMax", call.value(0))}; }

Results global_lp_pool(const Call& call) {
  const auto p = static_cast<double>(call.count("p", 2));
  const Tensor powers = compute("Pow", {compute("Abs", {call.doubles(0)}), make_scalar(p)});
  return {compute("Pow", {reduce_images("ReduceSum", powers), make_scalar(1 / p)})};
}

/// The shape of what was pooled, as far as the attributes tell it.
Sizes unpooled_sizes(const ShapeCall& call) {
  call.expect_least_rank(0, 3);
  const Sizes image =
      spreading_output(call, call.node.get<Shape>("kernel_shape"), tail(call.sizes(0), 2));
  return joined(head(call.sizes(0), 2), image);
}

Types max_unpool_types(const ShapeCall& call) {
  const Sizes least = unpooled_sizes(call);
  const Sizes sizes = call.has(2) ? call.listed_sizes(2) : least;
  call.expect_shape(1, call.sizes(0));
  const auto may_hold = [](Size size, Size needed) { return !surely_less(size, needed); };
  if (!std::ranges::equal(sizes, least, may_hold))
    fail("the output shape is {}, but must be at least {}", to_string(sizes), to_string(least));
  return {{call.type(0), sizes}};
}

Results max_unpool(const Call& call) {
  const Shape least = to_numbers(unpooled_sizes(call));
  const Tensor x = call.doubles(0);
  const Tensor y(DataType::float64, least);
  const Ints positions = call.ints(1);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] < 0 || positions[i] >= y.size())
      fail("index {} is outside {}", positions[i], to_string(least));
    y.data<double>()[positions[i]] = x.data<double>()[i];
  }
  Ints pads(least.size());
  for (size_t axis = 0; axis < least.size(); ++axis)
    pads.push_back(call.output_shape()[axis] - least[axis]);
  return {compute("Pad", {y, make_vector(pads)})};
}

}  // namespace

std::vector<Operator> pooling_operators() {
  return {
      {"MaxPool", "X:real|int8|uint8", "Y Indices?",
       INGOT_WINDOW_ATTRIBUTES " ceil_mode:flag storage_order:flag", pool_types, max_pool},
      {"AveragePool", "X:real", "Y",
       INGOT_WINDOW_ATTRIBUTES " ceil_mode:flag count_include_pad:flag", pool_types, average_pool},
      {"LpPool", "X:real", "Y", INGOT_WINDOW_ATTRIBUTES " ceil_mode:flag p:int", pool_types,
       lp_pool},
      {"GlobalAveragePool", "X:real", "Y", "", global_pool_types, global_average_pool},
      {"GlobalMaxPool", "X:real", "Y", "", global_pool_types, global_max_pool},
      {"GlobalLpPool", "X:real", "Y", "p:int", global_pool_types, global_lp_pool},
      {"MaxUnpool", "X:real I:int64 output_shape?!:index", "output",
       "kernel_shape:ints pads:ints strides:ints", max_unpool_types, max_unpool},
  };
}

}  // namespace ingot::ops
