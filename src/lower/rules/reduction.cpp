// Reductions, softmax and the norms.
#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/rules.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

using Transform = Symbol (*)(Symbol);

Symbol square(Symbol x) { return x * x; }

View emit_transform(StepBuilder& builder, const View& x, Transform transform) {
  if (!transform) return x;
  Formula f(builder, x.shape);
  f.widen();
  return f.emit(transform(f.read(x)));
}

View emit_reduction(StepBuilder& builder, const View& x, Reduction reduction) {
  Shape shape = x.shape;
  for (const size_t axis : reduction.axes) shape[axis] = 1;
  const bool grows =
      reduction.kind == Reduction::Kind::sum || reduction.kind == Reduction::Kind::product;
  const View y =
      builder.allocate_like(x, grows ? DataType::float32 : builder.real_type_after(x), shape);
  return builder.emit(std::move(reduction), {x}, y);
}

Rule reduce(Reduction::Kind kind, Transform before = nullptr, Transform after = nullptr) {
  return [=](StepBuilder& builder) {
    if (!is_real(builder)) return false;
    const std::vector<size_t> axes = builder.node().op.starts_with("Global")
                                         ? ops::axis_range(2, builder.inputs()[0].shape.size())
                                         : reduced_axes_of(builder.node(), builder.inputs());
    if (axes.empty()) return false;
    const View terms = emit_transform(builder, builder.input(0), before);
    const View reduced = emit_reduction(builder, terms, {kind, axes});
    const View y = emit_transform(builder, reduced, after);
    builder.set_output(builder.reshape(y, builder.output().shape));
    return true;
  };
}

View emit_normalization(StepBuilder& builder, const View& x, Normalization normalization) {
  // Only logarithms can be as large as their input.
  const DataType type = normalization.kind == Normalization::Kind::log_softmax
                            ? builder.type_after(x)
                            : builder.real_type();
  return builder.emit(std::move(normalization), {x}, builder.allocate_like(x, type, x.shape));
}

size_t axis_of(const StepBuilder& builder) {
  return resolve_axis(builder.node().get<int64_t>("axis", -1), builder.output().shape.size());
}

Rule softmax(Normalization::Kind kind) {
  return [=](StepBuilder& builder) {
    if (!is_real(builder)) return false;
    builder.set_output(emit_normalization(builder, builder.input(0), {kind, {axis_of(builder)}}));
    return true;
  };
}

/// Multiplies by the node's second input and adds its third. `per_channel` aligns them with axis 1.
bool finish_norm(StepBuilder& builder, const View& normalized, bool per_channel) {
  Formula f(builder, normalized.shape);
  auto parameter = [&](size_t index) {
    if (!per_channel) return f.input(index);
    Shape shape(normalized.rank() - 1, 1);
    shape[0] = normalized.shape[1];
    const Tensor& known = builder.inputs()[index].value;
    if (known) return f.constant(known.reshaped(shape));
    return f.read(*builder.input(index).reshaped(shape));
  };
  const Symbol scale = parameter(1);
  Symbol y = f.read(normalized) * scale;
  if (builder.node().has_input(2)) y = y + parameter(2);
  builder.set_output(f.emit(y));
  return true;
}

float epsilon_of(const StepBuilder& builder) { return builder.node().get<float>("epsilon", 1e-5f); }

/// LayerNormalization's further outputs: the mean, and the inverse of the deviation.
void emit_layer_statistics(StepBuilder& builder, const View& x, const std::vector<size_t>& axes) {
  const Reduction mean{Reduction::Kind::mean, axes};
  const View means = emit_reduction(builder, builder.dense(x, DataType::float32), mean);
  if (builder.node().has_output(1)) builder.set_output(means, 1);
  if (!builder.node().has_output(2)) return;
  Formula spread(builder, x.shape);
  const Symbol value = spread.read(x);
  const View squares = spread.emit(square(value - spread.read(means)));
  const View variances = emit_reduction(builder, squares, mean);
  Formula f(builder, variances.shape);
  builder.set_output(f.emit(1 / sqrt(f.read(variances) + epsilon_of(builder))), 2);
}

Rule layer_norm(Normalization::Kind kind) {
  return [=](StepBuilder& builder) {
    if (!is_real(builder) || !builder.node().has_output(0)) return false;
    const View x = builder.input(0);
    const std::vector<size_t> axes = ops::axis_range(axis_of(builder), x.rank());
    if (!builder.has_one_output()) emit_layer_statistics(builder, x, axes);
    const View normalized = emit_normalization(builder, x, {kind, axes, epsilon_of(builder)});
    return finish_norm(builder, normalized, /*per_channel=*/false);
  };
}

bool lower_standardize(StepBuilder& builder) {
  using enum Normalization::Kind;
  const View x = builder.input(0);
  std::vector<size_t> axes = ops::resolve_axes(builder.node().get<Shape>("axes", {-1}), x.rank());
  if (!is_real(builder) || axes.empty()) return false;
  std::ranges::sort(axes);
  const bool centres = builder.node().get<int64_t>("centres", 0) != 0;
  builder.set_output(
      emit_normalization(builder, x, {centres ? standardize : rms, axes, epsilon_of(builder)}));
  return true;
}

View emit_group_norm(StepBuilder& builder, const View& x, int64_t groups) {
  Shape grouped = x.shape;
  grouped[1] /= groups;
  grouped.insert(grouped.begin() + 1, groups);
  const View y = builder.allocate_like(x, builder.real_type(), x.shape);
  const Normalization each_group{Normalization::Kind::standardize,
                                 ops::axis_range(2, grouped.size()), epsilon_of(builder)};
  builder.emit(each_group, {*x.reshaped(grouped)}, *y.reshaped(grouped));
  return y;
}

/// Also InstanceNormalization, whose groups are single channels.
bool lower_group_norm(StepBuilder& builder) {
  const View x = builder.input(0);
  if (!is_real(builder) || builder.inputs()[1].shape != Shape{x.shape[1]}) return false;
  const int64_t groups = builder.node().get<int64_t>("num_groups", x.shape[1]);
  return finish_norm(builder, emit_group_norm(builder, x, groups), /*per_channel=*/true);
}

bool is_known_to_be(const Operand& operand, double value) {
  if (!operand.value) return false;
  return std::ranges::count(to_vector<double>(operand.value), value) == operand.value.size();
}

/// PyTorch writes a group norm as a plain InstanceNormalization of the image reshaped to N x groups
/// x the rest. Done on the image itself, it needs no change of layout.
bool lower_instance_norm(StepBuilder& builder) {
  const Shape& shape = builder.inputs()[0].shape;
  const View* image = builder.input_before_reshape(0);
  const bool is_of_groups =
      image && image->rank() > 2 && image->shape[0] == shape[0] && image->shape[1] % shape[1] == 0;
  if (!is_real(builder) || !is_of_groups || !is_known_to_be(builder.inputs()[1], 1) ||
      !is_known_to_be(builder.inputs()[2], 0))
    return lower_group_norm(builder);
  builder.set_reshaped_output(emit_group_norm(builder, *image, shape[1]));
  return true;
}

}  // namespace

void add_reduction_rules(Rules& rules) {
  using enum Reduction::Kind;
  rules["GlobalAveragePool"] = reduce(mean);
  rules["ReduceMean"] = reduce(mean);
  rules["GlobalMaxPool"] = reduce(max);
  rules["ReduceMax"] = reduce(max);
  rules["ReduceL1"] = reduce(sum, abs);
  rules["ReduceL2"] = reduce(sum, square, sqrt);
  rules["ReduceLogSum"] = reduce(sum, nullptr, log);
  rules["ReduceMin"] = reduce(min);
  rules["ReduceProd"] = reduce(product);
  rules["ReduceSum"] = reduce(sum);
  rules["ReduceSumSquare"] = reduce(sum, square);

  rules["GroupNormalization"] = lower_group_norm;
  rules["InstanceNormalization"] = lower_instance_norm;
  rules["LayerNormalization"] = layer_norm(Normalization::Kind::standardize);
  rules["LogSoftmax"] = softmax(Normalization::Kind::log_softmax);
  rules["RMSNormalization"] = layer_norm(Normalization::Kind::rms);
  rules["Softmax"] = softmax(Normalization::Kind::softmax);
  rules["Standardize"] = lower_standardize;
}

}  // namespace ingot
