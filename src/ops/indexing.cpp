#include <cstring>

#include "ops/arrays.h"

// Each operator turns its indices into row-major positions in the data, which are then read or
// written.
namespace ingot::ops {
namespace {

int64_t resolve_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("index {} is outside an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

bool surely_has_elements(const Sizes& sizes) {
  return are_numbers(sizes) && !count_of(sizes).is(0);
}

Types gather_types(const ShapeCall& call) {
  const size_t axis = call.axis(0);
  const Sizes& data = call.sizes(0);
  const Sizes sizes = joined(joined(head(data, axis), call.sizes(1)), tail(data, axis + 1));
  if (data[axis].is_number() && surely_has_elements(sizes)) {
    if (data[axis].is(0)) call.reject(0, "have elements along the axis");
    if (call.operands[1].value)
      for (const int64_t index : call.ints(1)) resolve_index(index, data[axis].number());
  }
  return {{call.type(0), sizes}};
}

Results gather(const Call& call) {
  const size_t axis = call.axis(0);
  Ints indices = call.ints(1);
  for (int64_t& index : indices) index = resolve_index(index, call.shape(0)[axis]);
  return {taken(call.value(0), axis, indices)};
}

void check_element_indices(const ShapeCall& call) {
  call.expect_rank(1, call.rank(0));
  const size_t along = call.axis(0);
  const Sizes& data = call.sizes(0);
  const Sizes& indices = call.sizes(1);
  for (size_t axis = 0; axis < data.size(); ++axis)
    if (axis != along && surely_less(data[axis], indices[axis]))
      call.reject(1, fmt::format("be no larger than {} outside axis {}", to_string(data), along));
  if (data[along].is(0) && surely_has_elements(indices))
    call.reject(0, "have elements along the axis");
}

Ints element_positions(const Call& call) {
  const size_t along = call.axis(0);
  const Shape strides = dense_strides(call.shape(0));
  Ints positions = call.ints(1);
  Shape at(call.rank(0));
  for (int64_t& position : positions) {
    position = resolve_index(position, call.shape(0)[along]) * strides[along];
    for (size_t axis = 0; axis < at.size(); ++axis)
      position += axis == along ? 0 : at[axis] * strides[axis];
    advance(at, call.shape(1));
  }
  return positions;
}

Types gather_elements_types(const ShapeCall& call) {
  check_element_indices(call);
  return {{call.type(0), call.sizes(1)}};
}

Results gather_elements(const Call& call) {
  return {taken(call.value(0).reshaped({call.value(0).size()}), 0, element_positions(call))};
}

/// How many leading axes of the data a tuple of indices picks from, batch axes included.
size_t indexed_rank(const ShapeCall& call) {
  call.expect_least_rank(1, 1);
  const Sizes& data = call.sizes(0);
  const Sizes& indices = call.sizes(1);
  const int64_t batch = call.integer("batch_dims", 0);
  const int64_t depth = indices.back().number();
  const bool fits_ranks =
      batch >= 0 && batch < std::ssize(indices) && depth >= 1 && batch + depth <= std::ssize(data);
  if (!fits_ranks || shapes_differ(head(data, batch), head(indices, batch)))
    call.reject(1, fmt::format("index {} behind {} batch axes", to_string(data), batch));
  return batch + depth;
}

/// The shape of all the slices that tuples of indices pick.
Sizes slices_shape(const ShapeCall& call) {
  const size_t indexed = indexed_rank(call);
  return joined(head(call.sizes(1), call.rank(1) - 1), tail(call.sizes(0), indexed));
}

Ints slice_positions(const Call& call) {
  const Ints indices = call.ints(1);
  const size_t batch = call.integer("batch_dims", 0);
  const size_t depth = call.shape(1).back();
  const int64_t per_batch = element_count(call.shape(1), batch, call.rank(1) - 1);
  Ints positions(indices.size() / depth);
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] = static_cast<int64_t>(i) / per_batch;
    for (size_t j = 0; j < depth; ++j) {
      const int64_t size = call.shape(0)[batch + j];
      positions[i] = positions[i] * size + resolve_index(indices[i * depth + j], size);
    }
  }
  return positions;
}

/// The data, with a row for each slice that may be picked.
Tensor slices_of(const Call& call) {
  return to_rows(call.value(0), axis_range(indexed_rank(call), call.rank(0)));
}

Types gather_nd_types(const ShapeCall& call) { return {{call.type(0), slices_shape(call)}}; }
Results gather_nd(const Call& call) { return {taken(slices_of(call), 0, slice_positions(call))}; }

/// Combines the rows of `updates`, in order, with the rows of `data` at `positions`.
Results scatter(const Tensor& data, const Ints& positions, const Tensor& updates,
                std::string_view reduction) {
  const int64_t width = data.shape().back();
  if (reduction == "none") {
    const Tensor y = data.clone();
    const size_t bytes = width * size_of(y.type());
    for (size_t i = 0; i < positions.size(); ++i)
      std::memcpy(y.data<char>() + positions[i] * bytes, updates.data<char>() + i * bytes, bytes);
    return {y};
  }
  return with_wide_type(data.type(), [&]<class T>(T) -> Results {
    T (*combine)(T, T) = [](T a, T b) -> T { return wrapping(a) + wrapping(b); };
    if (reduction == "mul") combine = [](T a, T b) -> T { return wrapping(a) * wrapping(b); };
    if (reduction == "max") combine = [](T a, T b) { return std::max(a, b); };
    if (reduction == "min") combine = [](T a, T b) { return std::min(a, b); };
    const Tensor y = data.cast(type_of<T>()).clone();
    const Tensor wide = updates.cast(type_of<T>());
    const T* update = wide.data<T>();
    for (const int64_t position : positions)
      for (T& value : row<T>(y, position)) value = combine(value, *update++);
    return {y};
  });
}

Types scatter_elements_types(const ShapeCall& call) {
  check_element_indices(call);
  call.expect_shape(2, call.sizes(1));
  return like_input(call);
}

Results scatter_elements(const Call& call) {
  return scatter(to_rows(call.value(0), {}), element_positions(call), call.value(2),
                 call.text("reduction", "none"));
}

Types scatter_nd_types(const ShapeCall& call) {
  call.expect_shape(2, slices_shape(call));
  return like_input(call);
}

Results scatter_nd(const Call& call) {
  return scatter(slices_of(call), slice_positions(call), call.value(2),
                 call.text("reduction", "none"));
}

Types tensor_scatter_types(const ShapeCall& call) {
  const size_t axis = call.axis(-2);
  if (axis == 0) fail("the axis must not be the batch's");
  Sizes update = call.sizes(0);
  update[axis] = kFree;
  call.expect_shape(1, update);
  if (surely_less(call.sizes(0)[axis], call.sizes(1)[axis]))
    call.reject(1, "be no longer than the cache");
  call.expect_shape(2, {update[0]});
  return like_input(call);
}

Results tensor_scatter(const Call& call) {
  const size_t axis = call.axis(-2);
  const int64_t capacity = call.shape(0)[axis];
  const int64_t length = call.shape(1)[axis];
  const int64_t per_batch = element_count(call.shape(0), 1, axis);
  const bool wraps = call.text("mode", "linear") == "circular";
  const Ints starts = call.has(2) ? call.ints(2) : Ints(call.shape(0)[0]);
  Ints positions;
  for (int64_t line = 0; line < std::ssize(starts) * per_batch; ++line) {
    const int64_t start = starts[line / per_batch];
    if (start < 0 || (!wraps && start > capacity - length))
      fail("cannot write {} entries at {} in a cache of {}", length, start, capacity);
    for (int64_t i = 0; i < length; ++i)
      positions.push_back(line * capacity + (start % capacity + i) % capacity);
  }
  return scatter(to_rows(call.value(0), axis_range(axis + 1, call.rank(0))), positions,
                 call.value(1), "none");
}

}  // namespace

std::vector<Operator> indexing_operators() {
  return {
      {"Gather", "data:any indices:index", "output", "axis:int", gather_types, gather},
      {"GatherElements", "data:any indices:index", "output", "axis:int", gather_elements_types,
       gather_elements},
      {"GatherND", "data:any indices:index", "output", "batch_dims:int", gather_nd_types,
       gather_nd},
      {"ScatterElements", "data:any indices:index updates:data", "output",
       "axis:int reduction:none|add|mul|max|min", scatter_elements_types, scatter_elements},
      {"ScatterND", "data:any indices:index updates:data", "output",
       "reduction:none|add|mul|max|min", scatter_nd_types, scatter_nd},
      {"TensorScatter", "past_cache:any update:past_cache write_indices?:index", "present_cache",
       "axis:int mode:linear|circular", tensor_scatter_types, tensor_scatter},
  };
}

}  // namespace ingot::ops
