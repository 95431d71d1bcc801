// Operators that read their input through indices.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "core/types.h"
#include "lower/rules/rules.h"

namespace ingot {
namespace {

View emit_resample(StepBuilder& builder, Resample resample, const View& x, const Shape& shape) {
  auto is_unchanged = [](const Taps& taps) { return taps.count == 0; };
  if (std::ranges::all_of(resample.axes, is_unchanged)) return x;
  const bool fill_fits = std::abs(resample.fill) <= Half::kMax;
  const DataType type = fill_fits ? builder.type_after(x) : computed_as(x.type);
  const View y = builder.allocate_like(x, type, shape);
  return builder.emit(std::move(resample), {x}, y);
}

bool lower_resample(StepBuilder& builder) {
  const Node& node = builder.node();
  Resample resample{taps_of(node, builder.inputs()), node.get<float>("extrapolation_value", 0)};
  if (node.op == "Pad" && node.has_input(2)) {
    const Tensor& fill = builder.inputs()[2].value;
    if (fill.size() != 1) return false;
    resample.fill = to_vector<double>(fill)[0];
    if (!is_floating(fill.type()) && std::abs(resample.fill) >= 0x1p53) return false;
  }
  const bool blends =
      std::ranges::any_of(resample.axes, [](const Taps& taps) { return taps.count > 1; });
  const View x = builder.input(0);
  if (computed_as(x.type) != DataType::float32) {
    const bool is_quantized = is_real(builder);
    if (blends || (is_quantized && resample.fill != 0)) return false;
    if (is_quantized) resample.fill = builder.quantized_input(0)->grid.zero_point;
  }
  builder.set_output(emit_resample(builder, std::move(resample), x, builder.output().shape));
  return true;
}

/// A slice if the indices are evenly spaced, else a table.
View gather_known(StepBuilder& builder, const View& x, size_t axis,
                  const std::vector<int64_t>& indices) {
  std::vector<int32_t> positions;
  for (const int64_t index : indices) {
    if (index < -x.shape[axis] || index >= x.shape[axis])
      fail("{}: index {} is outside an axis of size {}", builder.node().title(), index,
           x.shape[axis]);
    positions.push_back(static_cast<int32_t>(index < 0 ? index + x.shape[axis] : index));
  }
  const auto count = static_cast<int64_t>(positions.size());
  const int32_t step = count > 1 ? positions[1] - positions[0] : 1;
  auto is_other_step = [&](int32_t a, int32_t b) { return b - a != step; };
  const bool is_even = std::ranges::adjacent_find(positions, is_other_step) == positions.end();
  if (is_even) return x.sliced(axis, positions[0], count, step);

  Resample resample{std::vector<Taps>(x.rank())};
  resample.axes[axis] = {1, std::move(positions)};
  Shape shape = x.shape;
  shape[axis] = count;
  return emit_resample(builder, std::move(resample), x, shape);
}

Gather checked_gather(StepBuilder& builder, const View& x, size_t axis) {
  std::vector<IndexCheck>& checks = builder.step_list().index_checks;
  checks.push_back({builder.node().title(), x.shape[axis]});
  return {x.shape[axis], x.strides[axis], checks.size() - 1};
}

/// Whether what is gathered from the node's first input may be stored as float16.
bool has_narrow_table(const StepBuilder& builder) {
  constexpr float kLargestExact = 2048;  // beyond that float16 skips whole numbers
  const Tensor& table = builder.inputs()[0].value;
  if (!table || table.type() != DataType::float32) return false;
  return builder.real_type() == DataType::float16 &&
         builder.derived().largest_magnitude(table) <= kLargestExact;
}

bool lower_gather(StepBuilder& builder) {
  const View x = builder.input(0);
  const Shape& shape = builder.output().shape;
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", 0), x.rank());
  const Tensor& known_indices = builder.inputs()[1].value;
  if (known_indices && x.shape[axis] <= INT32_MAX) {
    const View gathered = gather_known(builder, x, axis, to_vector<int64_t>(known_indices));
    builder.set_output(builder.reshape(gathered, shape));
    return true;
  }

  // The indices' axes take the place of `axis`.
  View data = x;
  View indices = builder.input(1);
  data.strides.erase(data.strides.begin() + axis);
  data.strides.insert(data.strides.begin() + axis, indices.rank(), 0);
  indices.strides.insert(indices.strides.begin(), axis, 0);
  indices.strides.resize(shape.size(), 0);
  data.shape = shape;
  indices.shape = shape;

  const DataType type = has_narrow_table(builder) ? DataType::float16 : builder.type_after(x);
  const View y = builder.allocate(type, shape);
  builder.set_output(builder.emit(checked_gather(builder, x, axis), {data, indices}, y));
  return true;
}

bool lower_gather_elements(StepBuilder& builder) {
  const View x = builder.input(0);
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", 0), x.rank());
  View data = x;
  data.shape = builder.output().shape;
  data.strides[axis] = 0;
  const View y = builder.allocate(builder.type_after(x), data.shape);
  builder.set_output(builder.emit(checked_gather(builder, x, axis), {data, builder.input(1)}, y));
  return true;
}

/// With known indices, as exporters leave them where a mask is indexed by position, it is a gather
/// of rows.
bool lower_gather_nd(StepBuilder& builder) {
  const Tensor& indices = builder.inputs()[1].value;
  const Shape& shape = builder.inputs()[0].shape;
  if (!indices || element_count(shape) > INT32_MAX) return false;
  const size_t indexed = builder.node().get<int64_t>("batch_dims", 0) + indices.shape().back();
  const Tensor numbers(DataType::int32, Shape(shape.begin(), shape.begin() + indexed));
  std::iota(numbers.data<int32_t>(), numbers.data<int32_t>() + numbers.size(), 0);
  const Tensor picked = evaluate(builder.node(), std::array{numbers, indices})[0];
  const View rows =
      builder.reshape(builder.input(0), {numbers.size(), element_count(shape) / numbers.size()});
  const View gathered = gather_known(builder, rows, 0, to_vector<int64_t>(picked));
  builder.set_output(builder.reshape(gathered, builder.output().shape));
  return true;
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules["Gather"] = lower_gather;
  rules["GatherElements"] = lower_gather_elements;
  rules["GatherND"] = lower_gather_nd;
  rules["Pad"] = lower_resample;
  rules["Resize"] = lower_resample;
  rules["Tile"] = lower_resample;
}

}  // namespace ingot
