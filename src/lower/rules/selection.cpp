// Operators that pick elements by their values, or combine them along lines.
#include "lower/rules/selection.h"

#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"

namespace ingot {
namespace {

/// Kernels count positions in 32 bits, with room to step past the end.
constexpr int64_t kLongestLine = INT32_MAX / 2;

void emit_selection(StepBuilder& builder, Anchor anchor, std::vector<View> inputs,
                    const std::vector<View>& outputs) {
  const Term result{.function = Function::anchor, .type = computed_as(outputs[0].type)};
  builder.emit({.anchor = std::move(anchor),
                .inputs = std::move(inputs),
                .epilogue = {{result}},
                .outputs = outputs});
}

/// The node may have left out any.
void set_outputs(StepBuilder& builder, const std::vector<View>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i)
    if (builder.node().has_output(i)) builder.set_output(outputs[i], i);
}

size_t axis_attribute(const StepBuilder& builder, int64_t fallback) {
  return resolve_axis(builder.node().get<int64_t>("axis", fallback),
                      builder.inputs()[0].shape.size());
}

View reversed(const View& view, size_t axis) {
  return view.sliced(axis, view.shape[axis] - 1, view.shape[axis], -1);
}

bool lower_top_k(StepBuilder& builder) {
  const View x = builder.input(0);
  const size_t axis = axis_attribute(builder, -1);
  if (x.shape[axis] > kLongestLine) return false;
  const bool largest = builder.node().get<int64_t>("largest", 1) != 0;
  const Ranked best = emit_top_k(builder, x, axis, builder.output().shape[axis], largest);
  set_outputs(builder, {best.values, best.positions});
  return true;
}

Rule arg_best(bool largest) {
  return [=](StepBuilder& builder) {
    View x = builder.input(0);
    const size_t axis = axis_attribute(builder, 0);
    if (x.shape[axis] > kLongestLine) return false;
    // A NaN must win either way, and TopK has it above every number.
    const bool negates = !largest && is_floating(x.type);
    if (negates) {
      Formula f(builder, x.shape);
      x = f.emit(f.read(x).apply(Function::neg));
    }
    const bool takes_last = builder.node().get<int64_t>("select_last_index", 0) != 0;
    if (takes_last) x = reversed(x, axis);
    View position = emit_top_k(builder, x, axis, 1, largest || negates).positions;
    if (takes_last) {
      Formula f(builder, position.shape);
      position = f.emit(static_cast<double>(x.shape[axis] - 1) - f.read(position));
    }
    builder.set_output(builder.reshape(position, builder.output().shape));
    return true;
  };
}

bool lower_compact(StepBuilder& builder) {
  if (builder.output().shape[0] > kLongestLine) return false;
  const View mask = builder.dense(builder.input(0), DataType::boolean);
  const View positions = builder.allocate(DataType::int64, {mask.size()});
  const View count = builder.allocate(DataType::int64, {1});
  emit_selection(builder, Compact{}, {mask}, {positions, count});
  set_outputs(builder, {positions, count});
  return true;
}

View threshold(StepBuilder& builder, size_t input, float fallback) {
  if (!builder.node().has_input(input)) return builder.constant(make_scalar(fallback));
  return builder.dense(builder.input(input), DataType::float32);
}

bool lower_suppress(StepBuilder& builder) {
  const Node& node = builder.node();
  const Shape& shape = builder.inputs()[1].shape;
  if (shape[2] > kLongestLine || element_count(builder.output().shape) == 0) return false;
  for (const size_t input : {3, 4})
    if (node.has_input(input) && element_count(builder.inputs()[input].shape) != 1) return false;

  View boxes = as_computable(builder, builder.input(0));
  if (boxes.rank() == 3) boxes = *boxes.reshaped({shape[0], 1, shape[2], 4});
  const std::vector inputs{boxes.broadcast({shape[0], shape[1], shape[2], 4}),
                           as_computable(builder, builder.input(1)), threshold(builder, 3, 0),
                           threshold(builder, 4, -HUGE_VALF)};
  const int64_t candidates = node.get<int64_t>("candidates", -1);
  const Suppression suppression{node.get<int64_t>("center_point_box", 0) != 0,
                                candidates < 0 ? shape[2] : std::min(candidates, shape[2])};
  set_outputs(builder, emit_suppression(builder, suppression, inputs, builder.output().shape[2]));
  return true;
}

bool is_index_type(DataType type) { return type == DataType::int32 || type == DataType::int64; }

View emit_accumulation(StepBuilder& builder, Accumulation accumulation, const View& x, size_t axis,
                       bool runs_backwards) {
  const View y = builder.allocate_like(x, computed_as(x.type), x.shape);
  const auto lines = [&](const View& view) {
    return as_lines(runs_backwards ? reversed(view, axis) : view, axis);
  };
  emit_selection(builder, accumulation, {lines(x)}, {lines(y)});
  return y;
}

Rule cumulative(bool multiplies) {
  return [=](StepBuilder& builder) {
    if (!is_real(builder) && !is_index_type(builder.inputs()[0].type)) return false;
    const Node& node = builder.node();
    const View x = is_real(builder) ? as_computable(builder, builder.input(0)) : builder.input(0);
    const size_t axis = resolve_axis(to_vector<int64_t>(builder.inputs()[1].value)[0], x.rank());
    const Accumulation accumulation{multiplies, node.get<int64_t>("exclusive", 0) != 0};
    const bool runs_backwards = node.get<int64_t>("reverse", 0) != 0;
    builder.set_output(emit_accumulation(builder, accumulation, x, axis, runs_backwards));
    return true;
  };
}

/// The Reduction anchor is for reals. Integers are reduced an axis at a time, and exactly: to the
/// best of a line, or to the last of its running totals.
Rule also_on_integers(const Rule& on_reals, Reduction::Kind kind) {
  return [=](StepBuilder& builder) {
    using enum Reduction::Kind;
    const DataType type = builder.inputs()[0].type;
    const bool ranks = kind == max || kind == min;
    if (is_floating(type) || !(ranks || is_index_type(type))) return on_reals(builder);
    View x = builder.input(0);
    if (x.size() > kLongestLine) return false;
    for (const size_t axis : reduced_axes_of(builder.node(), builder.inputs())) {
      if (ranks) {
        x = emit_top_k(builder, x, axis, 1, kind == max).values;
      } else {
        const View totals = emit_accumulation(builder, {kind == product}, x, axis, false);
        x = totals.sliced(axis, x.shape[axis] - 1, 1);
      }
    }
    builder.set_output(builder.reshape(x, builder.output().shape));
    return true;
  };
}

}  // namespace

View as_lines(const View& view, size_t axis) {
  if (view.rank() == 1) return *view.reshaped({1, view.size()});
  std::vector<size_t> order(view.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return view.transposed(order);
}

View as_computable(StepBuilder& builder, const View& view) {
  const bool is_half = is_half_width(view.type);
  if (view.type == DataType::float32 || (is_half && builder.backend().computes_in(kFloat16)))
    return view;
  return builder.copy(view, builder.allocate_like(view, DataType::float32, view.shape));
}

Ranked emit_top_k(StepBuilder& builder, const View& x, size_t axis, int64_t k, bool largest) {
  Shape shape = x.shape;
  shape[axis] = k;
  Ranked best{builder.allocate(x.type, shape), builder.allocate(DataType::int64, shape)};
  emit_selection(builder, TopK{largest}, {as_lines(x, axis)},
                 {as_lines(best.values, axis), as_lines(best.positions, axis)});
  return best;
}

std::vector<View> emit_suppression(StepBuilder& builder, const Suppression& suppression,
                                   const std::vector<View>& inputs, int64_t most_kept) {
  const Shape& scores = inputs[1].shape;
  std::vector outputs{builder.allocate(DataType::int64, {scores[0], scores[1], most_kept}),
                      builder.allocate(DataType::int64, {scores[0], scores[1]})};
  emit_selection(builder, suppression, inputs, outputs);
  return outputs;
}

void add_selection_rules(Rules& rules) {
  rules["ArgMax"] = arg_best(true);
  rules["ArgMin"] = arg_best(false);
  rules["Compact"] = lower_compact;
  rules["CumProd"] = cumulative(true);
  rules["CumSum"] = cumulative(false);
  rules["Suppress"] = lower_suppress;
  rules["TopK"] = lower_top_k;

  using enum Reduction::Kind;
  for (const auto& [op, kind] : {std::pair{"ReduceMax", max}, std::pair{"ReduceMin", min},
                                 std::pair{"ReduceProd", product}, std::pair{"ReduceSum", sum}})
    rules[op] = also_on_integers(rules.at(op), kind);
}

}  // namespace ingot
