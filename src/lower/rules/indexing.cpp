// Operators that read their input through indices.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "core/types.h"
#include "lower/formula.h"
#include "lower/rules/selection.h"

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

bool repeats_each_twice(const Taps& taps, int64_t size) {
  if (taps.count != 1 || std::ssize(taps.indices) != 2 * size) return false;
  for (int64_t i = 0; i < 2 * size; ++i)
    if (taps.indices[i] != i / 2) return false;
  return true;
}

/// Only a Resize by scales counts. One to given sizes may not double the model's next input, whose
/// steps would then differ from those that a plan has kernels for.
bool doubles_image(const Node& node, const Resample& resample, const View& x) {
  const std::vector<Taps>& axes = resample.axes;
  return node.op == "Resize" && !node.has_input(3) && x.rank() == 4 && axes[0].count == 0 &&
         axes[1].count == 0 && repeats_each_twice(axes[2], x.shape[2]) &&
         repeats_each_twice(axes[3], x.shape[3]);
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
  if (!is_byte(x.type) && doubles_image(node, resample, x)) builder.note_doubling(x);
  builder.set_output(emit_resample(builder, std::move(resample), x, builder.output().shape));
  return true;
}

Gather checked_gather(StepBuilder& builder, const View& x, size_t axis) {
  std::vector<IndexCheck>& checks = builder.step_list().index_checks;
  checks.push_back({builder.node().title(), x.shape[axis]});
  return {x.shape[axis], x.strides[axis], checks.size() - 1};
}

/// Whether what is gathered from the node's first input may be stored in 16 bits.
bool has_narrow_table(const StepBuilder& builder) {
  const Tensor& table = builder.inputs()[0].value;
  if (!table || table.type() != DataType::float32 || !is_half_width(builder.real_type()))
    return false;
  // Beyond this the format skips whole numbers.
  const double largest_exact = std::ldexp(2.0, builder.arithmetic().mantissa_bits);
  return builder.derived().largest_magnitude(table) <= largest_exact;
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

  const DataType type = has_narrow_table(builder) ? builder.real_type() : builder.type_after(x);
  builder.set_output(emit_gather(builder, x, axis, builder.input(1), type));
  return true;
}

bool lower_gather_elements(StepBuilder& builder) {
  const View x = builder.input(0);
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", 0), x.rank());
  builder.set_output(emit_gather_elements(builder, x, axis, builder.input(1)));
  return true;
}

bool lower_reverse_sequence(StepBuilder& builder) {
  const View x = builder.input(0);
  const auto time = static_cast<size_t>(builder.node().get<int64_t>("time_axis", 0));
  const int64_t steps = x.shape[time];
  Shape by_sequence(x.rank(), 1);
  Shape by_step(x.rank(), 1);
  by_sequence[1 - time] = x.shape[1 - time];
  by_step[time] = steps;
  const View lengths = emit_checked_indices(builder, builder.input(1), steps + 1);

  Formula f(builder, broadcast_shapes(by_sequence, by_step));
  const Symbol length = f.read(*lengths.reshaped(by_sequence));
  const Symbol step = f.constant(multiples_of(1, steps).reshaped(by_step));
  const View sources = f.emit(select(step < length, length - step - 1, step));
  builder.set_output(emit_gather_elements(builder, x, time, sources.broadcast(x.shape)));
  return true;
}

bool lower_hardmax(StepBuilder& builder) {
  const View x = builder.input(0);
  const size_t axis = resolve_axis(builder.node().get<int64_t>("axis", -1), x.rank());
  if (!is_real(builder) || x.size() > INT32_MAX / 2) return false;
  const View best = emit_top_k(builder, x, axis, 1, true).positions;
  Shape line(x.rank(), 1);
  line[axis] = x.shape[axis];
  Formula f(builder, x.shape);
  const Symbol position = f.constant(multiples_of(1, line[axis]).reshaped(line));
  const Symbol is_best = equal(position, f.read(best));
  builder.set_output(f.emit(is_best.cast(DataType::float32), builder.type_after(x)));
  return true;
}

/// Each coordinate is linear in those of the pixel, which run from -1 to 1.
bool lower_affine_grid(StepBuilder& builder) {
  if (!is_real(builder)) return false;
  const Shape& shape = builder.output().shape;
  const auto axes = static_cast<size_t>(shape.back());
  const double margin = builder.node().get<int64_t>("align_corners", 0) != 0 ? 0 : 0.5;
  Shape by_coordinate(shape.size(), 1);
  by_coordinate.front() = shape.front();
  by_coordinate.back() = shape.back();
  const View theta = builder.input(0);
  Formula f(builder, shape);
  f.widen();
  const auto column = [&](size_t index) {
    return f.read(*theta.sliced(2, static_cast<int64_t>(index), 1).reshaped(by_coordinate));
  };
  Symbol point = column(axes);
  for (size_t axis = 1; axis <= axes; ++axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    const double span = static_cast<double>(shape[axis] - 1) + 2 * margin;
    std::vector<float> places;
    for (int i = 0; i < shape[axis]; ++i)
      places.push_back(span == 0 ? -1 : static_cast<float>(2 * (i + margin) / span - 1));
    const Symbol place = f.constant(make_tensor(line, places));
    point = place * column(axes - axis) + point;
  }
  builder.set_output(f.emit(point));
  return true;
}

/// How many leading axes of the data the node's tuples of indices pick from.
size_t indexed_axes(const StepBuilder& builder) {
  return builder.node().get<int64_t>("batch_dims", 0) + builder.inputs()[1].shape.back();
}

/// It is a gather of rows.
bool lower_gather_nd(StepBuilder& builder) {
  const Shape& shape = builder.inputs()[0].shape;
  if (element_count(shape) > INT32_MAX) return false;
  const Shape indexed(shape.begin(), shape.begin() + indexed_axes(builder));
  const int64_t count = element_count(indexed);
  const View rows = builder.reshape(builder.input(0), {count, element_count(shape) / count});
  const Tensor& known = builder.inputs()[1].value;
  View gathered;
  if (known) {
    const std::array inputs{multiples_of(1, count).reshaped(indexed), known};
    gathered =
        gather_known(builder, rows, 0, to_vector<int64_t>(evaluate(builder.node(), inputs)[0]));
  } else {
    const View numbers = indexed.size() == 1 ? builder.input(1) : emit_slice_numbers(builder);
    gathered = emit_gather(builder, rows, 0, numbers, builder.type_after(rows));
  }
  builder.set_output(builder.reshape(gathered, builder.output().shape));
  return true;
}

}  // namespace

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

View emit_gather(StepBuilder& builder, const View& x, size_t axis, View indices, DataType type) {
  View data = x;
  data.shape.erase(data.shape.begin() + axis);
  data.shape.insert(data.shape.begin() + axis, indices.shape.begin(), indices.shape.end());
  data.strides.erase(data.strides.begin() + axis);
  data.strides.insert(data.strides.begin() + axis, indices.rank(), 0);
  indices.strides.insert(indices.strides.begin(), axis, 0);
  indices.strides.resize(data.rank(), 0);
  indices.shape = data.shape;
  const View y = builder.allocate(type, data.shape);
  return builder.emit(checked_gather(builder, x, axis), {data, indices}, y);
}

View emit_gather_elements(StepBuilder& builder, const View& x, size_t axis, const View& indices) {
  View data = x;
  data.shape = indices.shape;
  data.strides[axis] = 0;
  const View y = builder.allocate(builder.type_after(x), data.shape);
  return builder.emit(checked_gather(builder, x, axis), {data, indices}, y);
}

Tensor multiples_of(int64_t step, int64_t count) {
  Tensor multiples(DataType::int64, {count});
  for (int64_t i = 0; i < count; ++i) multiples.data<int64_t>()[i] = i * step;
  return multiples;
}

View emit_scaled_indices(StepBuilder& builder, const View& indices, int64_t extent,
                         int64_t factor) {
  const View table = builder.constant(multiples_of(factor, extent));
  return emit_gather(builder, table, 0, indices, DataType::int64);
}

View emit_checked_indices(StepBuilder& builder, const View& indices, int64_t extent) {
  // A gather does the checking. It would count a negative index from the end.
  Formula of_probes(builder, indices.shape);
  const Symbol given = of_probes.read(indices).cast(DataType::int64);
  const View probes = of_probes.emit(select(given < 0, given - static_cast<double>(extent), given));
  const View zeros = builder.constant(make_scalar<int64_t>(0)).broadcast({extent});
  const View checked = emit_gather(builder, zeros, 0, probes, DataType::int64);

  Formula f(builder, indices.shape);
  const Symbol index = f.read(indices).cast(DataType::int64);
  const Symbol inside = min(max(index, 0), static_cast<double>(extent - 1));
  return f.emit(inside + f.read(checked));
}

View emit_slice_numbers(StepBuilder& builder) {
  const Shape& data = builder.inputs()[0].shape;
  const View tuples = builder.input(1);
  const Shape shape(tuples.shape.begin(), tuples.shape.end() - 1);
  const size_t indexed = indexed_axes(builder);
  const size_t batch_axes = indexed - tuples.shape.back();
  Formula f(builder, shape);
  Shape batch(shape.size(), 1);
  std::copy_n(data.begin(), batch_axes, batch.begin());
  const int64_t per_batch = element_count(data, batch_axes, indexed);
  Symbol number = f.constant(multiples_of(per_batch, element_count(batch)).reshaped(batch));
  for (size_t axis = batch_axes; axis < indexed; ++axis) {
    const View indices = *tuples.sliced(shape.size(), axis - batch_axes, 1).reshaped(shape);
    const int64_t stride = element_count(data, axis + 1, indexed);
    number = number + f.read(emit_scaled_indices(builder, indices, data[axis], stride));
  }
  return f.emit(number);
}

void add_indexing_rules(Rules& rules) {
  rules["AffineGrid"] = lower_affine_grid;
  rules["CenterCropPad"] = lower_resample;
  rules["Gather"] = lower_gather;
  rules["GatherElements"] = lower_gather_elements;
  rules["GatherND"] = lower_gather_nd;
  rules["Hardmax"] = lower_hardmax;
  rules["Pad"] = lower_resample;
  rules["Resize"] = lower_resample;
  rules["ReverseSequence"] = lower_reverse_sequence;
  rules["Tile"] = lower_resample;
}

}  // namespace ingot
