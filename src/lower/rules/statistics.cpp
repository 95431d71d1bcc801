// Operators that are a reduction or two, with formulas around them.
#include <cmath>

#include "core/shape.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

using Axes = std::vector<size_t>;

/// In float32, with the axes kept.
View emit_statistic(StepBuilder& builder, Reduction::Kind kind, const View& x, const Axes& axes) {
  Shape shape = x.shape;
  for (const size_t axis : axes) shape[axis] = 1;
  const View result = builder.allocate_like(x, DataType::float32, shape);
  return builder.emit(Reduction{kind, axes}, {x}, result);
}

/// The sum of |x| or of its squares.
View emit_sum_of_powers(StepBuilder& builder, const View& x, int64_t power, const Axes& axes) {
  Formula f(builder, x.shape);
  f.widen();
  const Symbol value = f.read(x);
  const View terms = f.emit(power == 1 ? abs(value) : value * value);
  return emit_statistic(builder, Reduction::Kind::sum, terms, axes);
}

bool lower_lp_normalization(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const View x = builder.input(0);
  const int64_t power = builder.node().get<int64_t>("p", 2);
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", -1), x.rank());
  const View sums = emit_sum_of_powers(builder, x, power, {axis});
  Formula f(builder, x.shape);
  const Symbol value = f.read(x);
  const Symbol norm = power == 1 ? f.read(sums) : sqrt(f.read(sums));
  builder.set_output(
      f.emit(select(equal(norm, 0), value.like(0), value / norm), builder.type_after(x)));
  return true;
}

bool lower_global_lp_pool(StepBuilder& builder) {
  const int64_t power = builder.node().get<int64_t>("p", 2);
  const Axes axes = ops::axis_range(2, builder.inputs()[0].shape.size());
  if (!is_real(builder) || power > 2 || axes.empty()) return false;
  const View sums = emit_sum_of_powers(builder, builder.input(0), power, axes);
  Formula f(builder, sums.shape);
  builder.set_output(power == 1 ? sums : f.emit(sqrt(f.read(sums))));
  return true;
}

bool lower_mean_variance_normalization(StepBuilder& builder) {
  const View x = builder.input(0);
  Axes axes = ops::resolve_axes(builder.node().get<Shape>("axes", {0, 2, 3}), x.rank());
  if (!is_real(builder) || axes.empty()) return false;
  std::ranges::sort(axes);
  const View means = emit_statistic(builder, Reduction::Kind::mean, x, axes);
  Formula spread(builder, x.shape);
  const Symbol given = spread.read(x);
  const Symbol offset = given - spread.read(means);
  const View squares = spread.emit(offset * offset);
  const View variances = emit_statistic(builder, Reduction::Kind::mean, squares, axes);

  Formula f(builder, x.shape);
  const Symbol value = f.read(x);
  const Symbol centred = value - f.read(means);
  builder.set_output(f.emit(centred / (sqrt(f.read(variances)) + 1e-9), builder.type_after(x)));
  return true;
}

bool lower_log_sum_exp(StepBuilder& builder) {
  const Axes axes = reduced_axes_of(builder.node(), builder.inputs());
  if (!is_real(builder) || axes.empty()) return false;
  const View x = builder.input(0);
  const View maxima = emit_statistic(builder, Reduction::Kind::max, x, axes);
  // An infinite maximum would cancel itself to NaN.
  const auto shift_in = [&](Formula& f) {
    const Symbol largest = f.read(maxima);
    return select(abs(largest) < INFINITY, largest, largest.like(0));
  };
  Formula terms(builder, x.shape);
  const Symbol value = terms.read(x);
  const View powers = terms.emit(exp(value - shift_in(terms)));
  const View sums = emit_statistic(builder, Reduction::Kind::sum, powers, axes);
  Formula f(builder, sums.shape);
  const Symbol logarithm = log(f.read(sums));
  builder.set_output(builder.reshape(f.emit(logarithm + shift_in(f)), builder.output().shape));
  return true;
}

}  // namespace

void add_statistics_rules(Rules& rules) {
  rules["GlobalLpPool"] = lower_global_lp_pool;
  rules["LpNormalization"] = lower_lp_normalization;
  rules["MeanVarianceNormalization"] = lower_mean_variance_normalization;
  rules["ReduceLogSumExp"] = lower_log_sum_exp;
}

}  // namespace ingot
