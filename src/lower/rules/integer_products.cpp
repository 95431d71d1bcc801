// Dynamic quantisation: DynamicQuantizeLinear, MatMulInteger and ConvInteger.
//
// The int8 kernels give their sums as float32, which holds whole numbers up to 2^24. The weights
// tell whether a sum can go beyond that. If so, the depth is cut into parts whose sums cannot, and
// those are added as int32. So the results are exact.
#include <cfloat>
#include <cmath>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/windows.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

enum IntegerInput : size_t { kLeft, kRight, kLeftZeroPoint, kRightZeroPoint };

constexpr int64_t kLargestExactSum = 1 << 24;
/// A byte less a zero point is smaller than this.
constexpr int64_t kByteRange = 256;

/// The least or the greatest element, with the rank of `x`. Runs of neighbours go first, so that
/// many threads have work.
View emit_extreme(StepBuilder& builder, const View& x, Reduction::Kind kind) {
  constexpr int64_t kShortestRun = 256;
  auto reduced = [&](const View& view, std::vector<size_t> axes) {
    std::ranges::sort(axes);
    Shape shape = view.shape;
    for (const size_t axis : axes) shape[axis] = 1;
    const View result = builder.allocate_like(view, DataType::float32, shape);
    return builder.emit(Reduction{kind, axes}, {view}, result);
  };
  std::vector<size_t> outer = x.axis_order();
  std::vector<size_t> inner;
  for (int64_t run = 1; !outer.empty() && run < kShortestRun; outer.pop_back()) {
    inner.push_back(outer.back());
    run *= x.shape[outer.back()];
  }
  const View of_runs = reduced(x, inner);
  return outer.empty() ? of_runs : reduced(of_runs, outer);
}

bool lower_dynamic_quantize(StepBuilder& builder) {
  const View given = builder.input(0);
  const View x = given.rank() == 0 ? *given.reshaped({1}) : given;
  const View least = *emit_extreme(builder, x, Reduction::Kind::min).reshaped({});
  const View greatest = *emit_extreme(builder, x, Reduction::Kind::max).reshaped({});
  auto scale_in = [&](Formula& f) {
    const Symbol high = max(f.read(greatest), 0);
    const Symbol range = high - min(f.read(least), 0);
    return select(equal(range, 0), range.like(1), range / 255);
  };
  Formula of_scale(builder, {});
  const View scale = of_scale.emit(scale_in(of_scale));
  Formula of_zero_point(builder, {});
  const Symbol below_zero = 0 - min(of_zero_point.read(least), 0);
  const View zero_point =
      of_zero_point.emit((below_zero / scale_in(of_zero_point)).saturate(DataType::uint8));

  // As for QuantizeLinear, only the caller's own numbers may lie just on a tie.
  const bool is_given = builder.step_list().storage[given.storage].kind == Storage::Kind::input;
  Formula of_inverse(builder, {});
  const View inverse = of_inverse.emit(min(1 / scale_in(of_inverse), FLT_MAX));
  Formula f(builder, given.shape);
  const Symbol real = f.read(given);
  const Symbol steps = is_given ? round(real / f.read(scale)) : real * f.read(inverse);
  const Symbol shifted = steps + f.read(zero_point).cast(DataType::float32);
  const std::array outputs{f.emit(shifted.saturate(DataType::uint8)), scale, zero_point};
  for (size_t i = 0; i < outputs.size(); ++i)
    if (builder.node().has_output(i)) builder.set_output(outputs[i], i);
  return true;
}

/// Makes the node's output the sum of exact float32 parts.
void set_sum_of(StepBuilder& builder, const std::vector<View>& parts) {
  auto emit_sum = [&](DataType type) {
    Formula first(builder, parts[0].shape);
    View sum = type == DataType::float32 ? parts[0] : first.emit(first.read(parts[0]).cast(type));
    for (const View& part : std::span(parts).subspan(1)) {
      Formula f(builder, sum.shape);
      const Symbol so_far = f.read(sum);
      sum = f.emit(so_far + f.read(part).cast(type));
    }
    return builder.reshape(sum, builder.output().shape);
  };
  builder.set_output(emit_sum(DataType::int32));
  // These additions are exact up to 2^24, beyond which a Cast rounds too.
  builder.set_output_as_reals(emit_sum(DataType::float32));
}

/// Known weights, [outputs][channels][taps] or for a matrix [channels][outputs].
struct IntegerFilter {
  Tensor values;
  /// One, one for each output, or none.
  Tensor zero_points;
  bool is_matrix = false;

  size_t channel_axis() const { return is_matrix ? 0 : 1; }
  int64_t outputs() const { return values.shape()[is_matrix ? 1 : 0]; }
  int64_t channels() const { return values.shape()[channel_axis()]; }
  Filter filter() const { return is_matrix ? Filter{values, {1, outputs()}} : filter_of(values); }
};

/// Two tensors. The first has the negative of each output's sum of weights less their zero point.
/// The second is a bound on all sums that `emit_integer_convolution` may form, for inputs of at
/// most 1.
std::vector<Tensor> sums_and_bound(const IntegerFilter& filter) {
  /// What the positive and the negative numbers add up to.
  struct Masses {
    int64_t positive = 0;
    int64_t negative = 0;
    void add(int64_t number) { (number > 0 ? positive : negative) += std::abs(number); }
  };
  const int64_t outputs = filter.outputs();
  const int64_t depth = filter.values.size() / outputs;
  const std::vector<int32_t> zero_points =
      filter.zero_points ? to_vector<int32_t>(filter.zero_points) : std::vector<int32_t>{0};
  auto zero_point_of = [&](int64_t output) { return zero_points[output % zero_points.size()]; };
  const int32_t middle = filter.values.type() == DataType::uint8 ? 128 : 0;

  std::vector<Masses> centred(outputs);
  std::vector<Masses> signed_bytes(outputs);
  const std::vector<int32_t> values = to_vector<int32_t>(filter.values);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t output = filter.is_matrix ? i % outputs : i / depth;
    centred[output].add(values[i] - zero_point_of(output));
    signed_bytes[output].add(values[i] - middle);
  }

  const Tensor sums(DataType::float32, {outputs, 1, 1});
  int64_t bound = depth;
  for (int64_t output = 0; output < outputs; ++output) {
    const auto [positive, negative] = centred[output];
    sums.data<float>()[output] = static_cast<float>(negative - positive);
    const int64_t of_remainder = std::abs(zero_point_of(output) - middle) * depth;
    bound = std::max({bound, positive, negative, signed_bytes[output].positive,
                      signed_bytes[output].negative, of_remainder});
  }
  return {sums, make_scalar(bound)};
}

/// The builder's MatMulInteger or ConvInteger with known weights, as convolutions of an image.
class IntegerLayer {
 public:
  IntegerLayer(StepBuilder& builder, const View& image, const Window2d& window, int64_t groups,
               Shape output_shape)
      : builder_(builder),
        x_{image},
        window_(window),
        groups_(groups),
        output_shape_(std::move(output_shape)) {}

  /// One that the kernels take off.
  void set_known_zero_point(int zero_point) { x_.grid.zero_point = zero_point; }

  /// One that is taken off afterwards. The padding then holds it, which needs a copy.
  void set_zero_point(const View& zero_point) {
    zero_point_ = zero_point;
    if (window_.pad_before == Window2d::Pair{} && window_.pad_after == Window2d::Pair{}) return;
    Shape shape = x_.view.shape;
    for (const size_t axis : {0, 1})
      shape[2 + axis] += window_.pad_before[axis] + window_.pad_after[axis];
    const View padded = builder_.allocate_channels_last(x_.view.type, shape);
    View inside = padded;
    for (const size_t axis : {0, 1}) {
      const int64_t before = window_.pad_before[axis];
      const int64_t size = x_.view.shape[2 + axis];
      for (const View& edge : {inside.sliced(2 + axis, 0, before),
                               inside.sliced(2 + axis, before + size, window_.pad_after[axis])})
        builder_.copy(zero_point.broadcast(edge.shape), edge);
      inside = inside.sliced(2 + axis, before, size);
    }
    builder_.copy(x_.view, inside);
    x_.view = padded;
    window_.pad_before = {};
    window_.pad_after = {};
  }

  /// Adds to `parts` the sums over the channels that `filter` is for, from `first` on. Gives false
  /// if they cannot be cut finely enough.
  bool emit(const IntegerFilter& filter, int64_t first, std::vector<View>& parts) {
    DerivedConstants& derived = builder_.derived();
    const std::vector<Tensor> measures =
        derived.get_all({filter.values, filter.zero_points}, "sums and their bound",
                        [&] { return sums_and_bound(filter); });
    if (*measures[1].data<int64_t>() * kByteRange <= kLargestExactSum) {
      parts.push_back(emit_part(filter, first, measures[0]));
      return true;
    }

    // Parts begin at whole packets of channels.
    constexpr int64_t kPacket = 16;
    if (groups_ > 1 || filter.channels() <= kPacket) return false;
    const int64_t half = round_up(filter.channels() / 2, kPacket);
    auto emit_half = [&](int64_t start, int64_t count) {
      IntegerFilter part = filter;
      part.values = derived.get({filter.values}, fmt::format("channels from {}", start), [&] {
        return ops::sliced(filter.values, filter.channel_axis(), start, count);
      });
      return emit(part, first + start, parts);
    };
    return emit_half(0, half) && emit_half(half, filter.channels() - half);
  }

 private:
  View emit_part(const IntegerFilter& filter, int64_t first, const Tensor& negated_sums) {
    DerivedConstants& derived = builder_.derived();
    const Tensor one = derived.get({filter.values}, "one", [] { return make_scalar(1.0f); });
    const Convolution convolution{window_, groups_, filter.filter(),
                                  derived.zeros_for(filter.values, filter.outputs())};
    const Quantized x{x_.view.sliced(1, first, filter.channels() * groups_), x_.grid};
    const View sums =
        emit_integer_convolution(builder_, convolution, x, {filter.values, one, filter.zero_points},
                                 output_shape_, DataType::float32);
    if (!zero_point_) return sums;
    Formula f(builder_, output_shape_);
    const Symbol uncentred = f.read(sums);
    const Symbol zero_point = f.read(*zero_point_).cast(DataType::float32);
    return f.emit(uncentred + zero_point * f.constant(negated_sums));
  }

  StepBuilder& builder_;
  Quantized x_;
  std::optional<View> zero_point_;
  Window2d window_;
  int64_t groups_;
  Shape output_shape_;
};

/// The node's right factor, if it is known, and has at most a zero point for each output.
std::optional<IntegerFilter> known_filter(const StepBuilder& builder, bool is_matrix) {
  const bool has_zero_point = builder.node().has_input(kRightZeroPoint);
  const IntegerFilter filter{builder.inputs()[kRight].value,
                             has_zero_point ? builder.inputs()[kRightZeroPoint].value : Tensor(),
                             is_matrix};
  if (!filter.values || (has_zero_point && !filter.zero_points)) return std::nullopt;
  return filter;
}

bool has_one_left_zero_point(const StepBuilder& builder) {
  return !builder.node().has_input(kLeftZeroPoint) ||
         element_count(builder.inputs()[kLeftZeroPoint].shape) == 1;
}

void take_left_zero_point(StepBuilder& builder, IntegerLayer& layer) {
  if (!builder.node().has_input(kLeftZeroPoint)) return;
  const Tensor& known = builder.inputs()[kLeftZeroPoint].value;
  if (known)
    layer.set_known_zero_point(to_vector<int32_t>(known)[0]);
  else
    layer.set_zero_point(*builder.input(kLeftZeroPoint).reshaped({}));
}

bool lower_conv_integer(StepBuilder& builder) {
  const std::optional<IntegerFilter> filter = known_filter(builder, false);
  const View x = builder.input(kLeft);
  if (!filter || x.rank() > 4) return false;
  const Node& node = builder.node();
  IntegerLayer layer(builder, *x.reshaped(as_image(x.shape)),
                     window_2d(window_of(node, builder.inputs())), node.get<int64_t>("group", 1),
                     as_image(builder.output().shape));
  take_left_zero_point(builder, layer);
  std::vector<View> parts;
  const bool is_exact = layer.emit(*filter, 0, parts);
  if (is_exact) set_sum_of(builder, parts);
  return is_exact;
}

/// As a 1x1 convolution.
bool lower_dense_layer(StepBuilder& builder, const IntegerFilter& filter) {
  const View x = builder.input(kLeft);
  const int64_t batch = x.rank() > 1 ? x.shape[0] : 1;
  const int64_t rows = x.size() / filter.channels() / batch;
  const View matrices = builder.reshape(x, {batch, rows, filter.channels()});
  const View image =
      matrices.reshaped({batch, 1, rows, filter.channels()})->transposed({0, 3, 1, 2});
  IntegerLayer layer(builder, image, {}, 1, {batch, filter.outputs(), 1, rows});
  take_left_zero_point(builder, layer);
  std::vector<View> parts;
  const bool is_exact = layer.emit(filter, 0, parts);
  for (View& part : parts) part = part.transposed({0, 2, 3, 1});
  if (is_exact) set_sum_of(builder, parts);
  return is_exact;
}

/// A factor less its zero points, as float32 matrices.
View emit_centred_factor(StepBuilder& builder, IntegerInput factor, IntegerInput zero_points) {
  const View bytes = builder.input(factor);
  Formula f(builder, bytes.shape);
  Symbol centred = f.read(bytes).cast(DataType::float32);
  if (builder.node().has_input(zero_points)) {
    View points = builder.input(zero_points);
    if (points.size() == 1)
      points = *points.reshaped({});
    else if (factor == kLeft && points.rank() == 1)
      points = *points.reshaped({points.size(), 1});
    centred = centred - f.read(points).cast(DataType::float32);
  }
  const View matrices = f.emit(centred, DataType::float32);
  if (matrices.rank() > 1) return matrices;
  const int64_t depth = matrices.size();
  return *matrices.reshaped(factor == kLeft ? Shape{1, depth} : Shape{depth, 1});
}

/// Any other product, in float32.
bool lower_general_product(StepBuilder& builder) {
  constexpr int64_t kExactDepth = kLargestExactSum / (kByteRange * kByteRange);
  const View a = emit_centred_factor(builder, kLeft, kLeftZeroPoint);
  const View b = emit_centred_factor(builder, kRight, kRightZeroPoint);
  builder.set_arithmetic(kFloat32);
  const int64_t depth = a.shape.back();
  std::vector<View> parts;
  for (int64_t first = 0; first < depth; first += kExactDepth) {
    const int64_t count = std::min(kExactDepth, depth - first);
    parts.push_back(emit_product(builder, a.sliced(a.rank() - 1, first, count),
                                 b.sliced(b.rank() - 2, first, count)));
  }
  set_sum_of(builder, parts);
  return true;
}

bool lower_matmul_integer(StepBuilder& builder) {
  const std::optional<IntegerFilter> filter = known_filter(builder, true);
  const bool is_dense_layer =
      filter && filter->values.shape().size() == 2 && has_one_left_zero_point(builder);
  return is_dense_layer ? lower_dense_layer(builder, *filter) : lower_general_product(builder);
}

}  // namespace

bool lower_cast_of_sums(StepBuilder& builder) {
  const View* reals = builder.input_as_reals(0);
  if (!reals || builder.output().type != DataType::float32) return false;
  builder.set_output(*reals);
  return true;
}

void add_integer_product_rules(Rules& rules) {
  rules["ConvInteger"] = lower_conv_integer;
  rules["DynamicQuantizeLinear"] = lower_dynamic_quantize;
  rules["MatMulInteger"] = lower_matmul_integer;
}

}  // namespace ingot
