// ScatterND and ScatterElements. Both come to updating some rows of a matrix.
#include <algorithm>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/selection.h"
#include "ops/arrays.h"

namespace ingot {
namespace {

constexpr size_t kUpdates = 2;

Scatter::Kind scatter_kind(const Node& node) {
  const std::string reduction = node.get<std::string>("reduction", "none");
  if (reduction == "add") return Scatter::Kind::add;
  if (reduction == "mul") return Scatter::Kind::multiply;
  if (reduction == "max") return Scatter::Kind::max;
  return reduction == "min" ? Scatter::Kind::min : Scatter::Kind::replace;
}

bool has_scatter_kernel(const StepBuilder& builder) {
  const DataType type = builder.inputs()[0].type;
  const bool can_combine = is_real(builder) || type == DataType::int32 || type == DataType::int64;
  const auto is_countable = [](const Operand& input) {
    return element_count(input.shape) <= INT32_MAX / 2;
  };
  return std::ranges::all_of(builder.inputs(), is_countable) &&
         (can_combine || scatter_kind(builder.node()) == Scatter::Kind::replace);
}

bool replaces_known_places(const StepBuilder& builder) {
  return builder.inputs()[1].value && scatter_kind(builder.node()) == Scatter::Kind::replace;
}

/// As an assignment to a slice is exported. It is a choice between the data and the updates, which
/// fuses. `data_rows` and `update_rows` are the shapes of the two, with a row taken as an element.
void replace_known_rows(StepBuilder& builder, const Shape& data_rows, const Shape& update_rows) {
  const Tensor none = ops::broadcast_to(make_scalar(int64_t{-1}), data_rows);
  const Tensor numbers = multiples_of(1, element_count(update_rows)).reshaped(update_rows);
  const std::array inputs{none, builder.inputs()[1].value, numbers};
  std::vector<int64_t> sources = to_vector<int64_t>(evaluate(builder.node(), inputs)[0]);

  const Shape& shape = builder.output().shape;
  const int64_t rows = std::ssize(sources);
  const int64_t width = element_count(shape) / rows;
  const Tensor is_replaced(DataType::boolean, {rows, 1});
  std::ranges::transform(sources, is_replaced.data<bool>(), [](int64_t row) { return row >= 0; });
  const bool keeps_some = std::ranges::count(sources, -1) > 0;
  std::ranges::replace(sources, -1, 0);

  const View updates = builder.reshape(builder.input(kUpdates), {numbers.size(), width});
  View result = gather_known(builder, updates, 0, sources);
  if (keeps_some) {
    const View data = builder.reshape(builder.input(0), {rows, width});
    Formula f(builder, {rows, width});
    const Symbol condition = f.constant(is_replaced);
    const Symbol replacement = f.read(result);
    result = f.emit(select(condition, replacement, f.read(data)));
  }
  builder.set_output(builder.reshape(result, shape));
}

/// `rows` has an entry for each row of the updates.
void emit_scatter(StepBuilder& builder, const View& rows) {
  const Scatter scatter{scatter_kind(builder.node())};
  const View data = builder.input(0);
  const View updates = builder.input(kUpdates);
  const bool only_moves = scatter.kind == Scatter::Kind::replace && data.type == updates.type;
  const DataType type = only_moves ? data.type : computed_as(data.type);
  const int64_t width = updates.size() / rows.size();
  const auto as_matrix = [&](const View& view) {
    return *builder.dense(view, type).reshaped({view.size() / width, width});
  };
  const View list = *builder.dense(rows, DataType::int64).reshaped({rows.size()});
  const std::vector inputs{as_matrix(data), list, as_matrix(updates)};
  const View y = builder.emit(scatter, inputs, builder.allocate(type, inputs[0].shape));
  builder.set_output(*y.reshaped(data.shape));
}

bool lower_scatter_nd(StepBuilder& builder) {
  if (!has_scatter_kernel(builder) || !has_only_filled_inputs(builder)) return false;
  const Shape& data = builder.inputs()[0].shape;
  const Shape& indices = builder.inputs()[1].shape;
  if (replaces_known_places(builder))
    replace_known_rows(builder, Shape(data.begin(), data.begin() + indices.back()),
                       Shape(indices.begin(), indices.end() - 1));
  else
    emit_scatter(builder, emit_slice_numbers(builder));
  return true;
}

bool lower_scatter_elements(StepBuilder& builder) {
  if (!has_scatter_kernel(builder) || !has_only_filled_inputs(builder)) return false;
  Shape data = builder.inputs()[0].shape;
  if (replaces_known_places(builder)) {
    replace_known_rows(builder, data, builder.inputs()[1].shape);
    return true;
  }

  // Indices that repeat along whole trailing axes, as in graph networks, move rows.
  const size_t along = resolve_axis(builder.node().get<int64_t>("axis", 0), data.size());
  View indices = builder.input(1);
  while (data.size() > along + 1 && indices.strides.back() == 0 &&
         indices.shape.back() == data.back()) {
    for (Shape* list : {&data, &indices.shape, &indices.strides}) list->pop_back();
  }
  const Shape strides = dense_strides(data);
  const View offsets = emit_scaled_indices(builder, indices, data[along], strides[along]);
  Formula f(builder, indices.shape);
  Symbol row = f.read(offsets);
  for (size_t axis = 0; axis < data.size(); ++axis) {
    if (axis == along) continue;
    Shape line(data.size(), 1);
    line[axis] = indices.shape[axis];
    row = row + f.constant(multiples_of(strides[axis], line[axis]).reshaped(line));
  }
  emit_scatter(builder, f.emit(row));
  return true;
}

}  // namespace

void add_scatter_rules(Rules& rules) {
  rules["ScatterElements"] = lower_scatter_elements;
  rules["ScatterND"] = lower_scatter_nd;
}

}  // namespace ingot
