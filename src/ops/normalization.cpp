#include <cmath>
#include <numeric>

#include "ops/arrays.h"

namespace ingot::ops {
namespace {

using Row = std::span<double>;

/// Lets `change` rewrite the elements along `axes`, for each position along the other axes.
Tensor map_rows(const Tensor& x, const std::vector<size_t>& axes,
                const std::function<void(Row)>& change) {
  const Tensor rows = to_rows(x.cast(DataType::float64), axes).clone();
  for (int64_t i = 0; i < rows.shape()[0]; ++i) change(row<double>(rows, i));
  return from_rows(rows, x.shape(), axes);
}

double sum_of(Row x) { return std::accumulate(x.begin(), x.end(), 0.0); }
double sum_of_squares(Row x) { return std::inner_product(x.begin(), x.end(), x.begin(), 0.0); }

/// Subtracts the mean, and returns it.
double centre(Row x) {
  const double mean = sum_of(x) / static_cast<double>(x.size());
  for (double& value : x) value -= mean;
  return mean;
}

/// Multiplies by 1 / sqrt(mean of squares + epsilon), and returns that.
double scale_to_unit(Row x, double epsilon) {
  const double factor = 1 / std::sqrt(sum_of_squares(x) / static_cast<double>(x.size()) + epsilon);
  for (double& value : x) value *= factor;
  return factor;
}

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-5f); }

/// An input with a value for each channel, shaped to broadcast against the first.
Tensor per_channel(const Call& call, size_t input) {
  return call.doubles(input).reshaped(
      joined(call.shape(input), Shape(std::max<size_t>(call.rank(0), 2) - 2, 1)));
}

Types per_channel_types(const ShapeCall& call) {
  call.expect_least_rank(0, 2);
  Sizes sizes = call.sizes(0);
  for (size_t input = 1; input < call.input_count(); ++input) {
    call.expect_shape(input, {sizes[1]});
    sizes[1] = better_known(sizes[1], call.sizes(input)[0]);
  }
  return {{call.type(0), sizes}};
}

Tensor scale_and_shift_channels(const Call& call, const Tensor& x) {
  return compute("Add", {compute("Mul", {x, per_channel(call, 1)}), per_channel(call, 2)});
}

Types batch_norm_types(const ShapeCall& call) {
  if (call.flag("training_mode")) fail("training mode is not supported");
  return per_channel_types(call);
}

Results batch_norm(const Call& call) {
  const Tensor deviation =
      compute("Sqrt", {compute("Add", {per_channel(call, 4), make_scalar(epsilon_of(call))})});
  const Tensor centred = compute("Sub", {call.doubles(0), per_channel(call, 3)});
  return {scale_and_shift_channels(call, compute("Div", {centred, deviation}))};
}

Results normalize_groups(const Call& call, int64_t groups) {
  const Tensor& x = call.value(0);
  const int64_t rows = x.shape()[0] * groups;
  const Tensor y = map_rows(x.reshaped({rows, x.size() / rows}), {1}, [&](Row group) {
    centre(group);
    scale_to_unit(group, epsilon_of(call));
  });
  return {scale_and_shift_channels(call, y.reshaped(x.shape()))};
}

Results instance_norm(const Call& call) { return normalize_groups(call, call.shape(0)[1]); }
Results group_norm(const Call& call) { return normalize_groups(call, call.count("num_groups")); }

Types group_norm_types(const ShapeCall& call) {
  const Types types = per_channel_types(call);
  const int64_t groups = call.count("num_groups");
  if (surely_indivisible(call.sizes(0)[1], groups))
    call.reject(0, fmt::format("have a multiple of {} channels", groups));
  return types;
}

Types layer_norm_types(const ShapeCall& call) {
  const size_t axis = call.axis(-1);
  call.expect_broadcast_to(1, call.sizes(0));
  call.expect_broadcast_to(2, call.sizes(0));
  // The scale tells the sizes along which it is not broadcast.
  Sizes sizes = call.sizes(0);
  const size_t first = call.rank(0) - call.rank(1);
  for (size_t i = 0; i < call.rank(1); ++i)
    if (surely_differ(call.sizes(1)[i], 1)) sizes[first + i] = call.sizes(1)[i];
  const SymbolicType statistic{DataType::float32,
                               joined(head(sizes, axis), Sizes(sizes.size() - axis, 1))};
  return {{call.type(0), sizes}, statistic, statistic};
}

Results layer_norm(const Call& call) {
  std::vector<double> means;
  std::vector<double> factors;
  const Tensor normal =
      map_rows(call.value(0), axis_range(call.axis(-1), call.rank(0)), [&](Row x) {
        means.push_back(centre(x));
        factors.push_back(scale_to_unit(x, epsilon_of(call)));
      });
  const Tensor y = compute("Mul", {normal, call.doubles(1)});
  return {call.has(2) ? compute("Add", {y, call.doubles(2)}) : y, make_vector(means),
          make_vector(factors)};
}

Types rms_norm_types(const ShapeCall& call) {
  return {{call.type(1), layer_norm_types(call).front().sizes}};
}

Results rms_norm(const Call& call) {
  const auto normalize = [&](Row x) { scale_to_unit(x, epsilon_of(call)); };
  return {
      compute("Mul", {map_rows(call.value(0), axis_range(call.axis(-1), call.rank(0)), normalize),
                      call.doubles(1)})};
}

std::vector<size_t> standardized_axes(const ShapeCall& call) {
  return resolve_axes(call.ints("axes", {-1}), call.rank(0));
}

Types standardize_types(const ShapeCall& call) {
  standardized_axes(call);
  return like_input(call);
}

/// x / sqrt(mean of squares + epsilon), with `centres` after the mean is taken off.
Results standardize(const Call& call) {
  return {map_rows(call.value(0), standardized_axes(call), [&](Row x) {
    if (call.flag("centres")) centre(x);
    scale_to_unit(x, epsilon_of(call));
  })};
}

Types axis_types(const ShapeCall& call) {
  call.axis(-1);
  return like_input(call);
}

Types lp_norm_types(const ShapeCall& call) {
  if (call.count("p", 2) > 2) fail("attribute 'p' is {}, but must be 1 or 2", call.count("p"));
  return axis_types(call);
}

Results lp_norm(const Call& call) {
  const bool is_euclidean = call.count("p", 2) == 2;
  return {map_rows(call.value(0), {call.axis(-1)}, [&](Row x) {
    double norm = 0;
    for (const double value : x) norm += is_euclidean ? value * value : std::abs(value);
    if (is_euclidean) norm = std::sqrt(norm);
    for (double& value : x) value = norm == 0 ? 0 : value / norm;
  })};
}

std::vector<size_t> mvn_axes(const ShapeCall& call) {
  return resolve_axes(call.ints("axes", {0, 2, 3}), call.rank(0));
}

Types mvn_types(const ShapeCall& call) {
  mvn_axes(call);
  return like_input(call);
}

/// (x - mean) / (deviation + 1e-9)
Results mvn(const Call& call) {
  return {map_rows(call.value(0), mvn_axes(call), [](Row x) {
    centre(x);
    const double deviation = std::sqrt(sum_of_squares(x) / static_cast<double>(x.size()));
    for (double& value : x) value /= deviation + 1e-9;
  })};
}

Types lrn_types(const ShapeCall& call) {
  call.expect_least_rank(0, 3);
  call.count("size");
  return like_input(call);
}

/// x / (bias + alpha / size * the sum of squares over neighbouring channels)^beta
Results lrn(const Call& call) {
  const int64_t size = call.count("size");
  const int64_t channels = call.shape(0)[1];
  const double alpha = call.real("alpha", 1e-4f) / static_cast<double>(size);
  const double beta = call.real("beta", 0.75f);
  const double bias = call.real("bias", 1);
  std::vector<double> x(channels);
  return {map_rows(call.value(0), {1}, [&](Row y) {
    std::ranges::copy(y, x.begin());
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t first = std::max<int64_t>(c - (size - 1) / 2, 0);
      const int64_t last = std::min(c + size / 2 + 1, channels);
      y[c] /= std::pow(bias + alpha * sum_of_squares(Row(x).subspan(first, last - first)), beta);
    }
  })};
}

void softmax_row(Row x) {
  const double largest = std::ranges::max(x);
  for (double& value : x) value = std::exp(value - largest);
  const double sum = sum_of(x);
  for (double& value : x) value /= sum;
}

void log_softmax_row(Row x) {
  const double largest = std::ranges::max(x);
  double sum = 0;
  for (const double value : x) sum += std::exp(value - largest);
  for (double& value : x) value = value - largest - std::log(sum);
}

void hardmax_row(Row x) {
  const auto largest = std::ranges::max_element(x);
  std::ranges::fill(x, 0);
  *largest = 1;
}

template <void (*kChange)(Row)>
Results along_axis(const Call& call) {
  return {map_rows(call.value(0), {call.axis(-1)}, kChange)};
}

}  // namespace

std::vector<Operator> normalization_operators() {
  return {
      {"BatchNormalization", "X:real scale:real B:real input_mean:real input_var:real", "Y",
       "epsilon:float momentum:float training_mode:flag", batch_norm_types, batch_norm},
      {"InstanceNormalization", "input:real scale:input B:input", "output", "epsilon:float",
       per_channel_types, instance_norm},
      {"GroupNormalization", "X:real scale:X bias:X", "Y",
       "epsilon:float num_groups:int stash_type:int", group_norm_types, group_norm},
      {"LayerNormalization", "X:real Scale:X B?:X", "Y Mean? InvStdDev?",
       "axis:int epsilon:float stash_type:int", layer_norm_types, layer_norm},
      {"RMSNormalization", "X:real scale:real", "Y", "axis:int epsilon:float stash_type:int",
       rms_norm_types, rms_norm},
      {"Standardize", "X:real", "Y", "axes:ints centres:flag epsilon:float", standardize_types,
       standardize},
      {"LpNormalization", "input:real", "output", "axis:int p:int", lp_norm_types, lp_norm},
      {"MeanVarianceNormalization", "X:real", "Y", "axes:ints", mvn_types, mvn},
      {"LRN", "X:real", "Y", "alpha:float beta:float bias:float size:int", lrn_types, lrn},
      {"Softmax", "input:real", "output", "axis:int", axis_types, along_axis<softmax_row>},
      {"LogSoftmax", "input:real", "output", "axis:int", axis_types, along_axis<log_softmax_row>},
      {"Hardmax", "input:real", "output", "axis:int", axis_types, along_axis<hardmax_row>},
  };
}

}  // namespace ingot::ops
