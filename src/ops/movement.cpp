#include <numeric>

#include "ops/arrays.h"
#include "ops/geometry.h"

namespace ingot {

std::vector<Range> ranges_of(const Node& node, std::span<const Operand> inputs) {
  const ops::Call call{node, inputs};
  const ops::Ints starts = call.ints(1), ends = call.ints(2);
  for (size_t input = 1; input < inputs.size(); ++input) call.expect_shape(input, {std::ssize(starts)});
  const ops::Ints steps = call.has(4) ? call.ints(4) : ops::Ints(starts.size(), 1);
  call.expect_least_rank(0, starts.size());
  const auto axes = call.has(3) ? ops::resolve_axes(call.ints(3), call.rank(0)) : ops::axis_range(0, starts.size());

  std::vector<Range> ranges;
  for (const int64_t size : call.shape(0)) ranges.push_back({.count = size});
  for (size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] == 0) fail("a step is 0");
    const int64_t size = call.shape(0)[axes[i]];
    if (size == 0) continue;
    const int64_t step = std::clamp(steps[i], -size, size), back = step < 0;
    const int64_t start = std::clamp<int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, size - back);
    const int64_t end = std::clamp<int64_t>(ends[i] < 0 ? ends[i] + size : ends[i], -back, size - back);
    const int64_t count = ceil_div(std::max<int64_t>(back ? start - end : end - start, 0), std::abs(step));
    ranges[axes[i]] = {count > 0 ? start : 0, count > 1 ? step : 1, count};
  }
  return ranges;
}

namespace ops {
namespace {

Types slice_types(const Call& call) {
  Shape shape;
  for (const Range& range : ranges_of(call.node, call.inputs)) shape.push_back(range.count);
  return {{call.type(0), shape}};
}

Results slice(const Call& call) {
  const std::vector<Range> ranges = ranges_of(call.node, call.inputs);
  Shape strides = dense_strides(call.shape(0));
  int64_t offset = 0;
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    offset += ranges[axis].start * strides[axis];
    strides[axis] *= ranges[axis].step;
  }
  return {strided_copy(call.value(0), call.output_shape(), strides, offset)};
}

std::vector<size_t> transpose_order(const Call& call) {
  Ints reversed(call.rank(0));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Ints order = call.ints("perm", reversed);
  call.expect_rank(0, order.size());
  if (std::ranges::any_of(order, [](int64_t axis) { return axis < 0; })) fail("attribute 'perm' has a negative axis");
  return resolve_axes(order, order.size());
}

Types transpose_types(const Call& call) {
  Shape shape;
  for (const size_t axis : transpose_order(call)) shape.push_back(call.shape(0)[axis]);
  return {{call.type(0), shape}};
}

Results transpose(const Call& call) { return {transposed(call.value(0), transpose_order(call))}; }

Types concat_types(const Call& call) {
  const size_t axis = resolve_axis(call.node.get<int64_t>("axis"), call.rank(0));
  Shape shape = call.shape(0);
  shape[axis] = kFree;
  int64_t total = 0;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    call.expect_shape(input, shape);
    total += call.shape(input)[axis];
  }
  shape[axis] = total;
  return {{call.type(0), shape}};
}

Results concat(const Call& call) {
  std::vector<Tensor> parts;
  for (size_t input = 0; input < call.inputs.size(); ++input) parts.push_back(call.value(input));
  return {concatenated(parts, call.axis(0))};
}

Types split_types(const Call& call) {
  const size_t axis = call.axis(0);
  const int64_t total = call.shape(0)[axis], parts = std::ssize(call.node.outputs);
  if (call.integer("num_outputs", parts) != parts)
    fail("attribute 'num_outputs' is {}, but there are {} outputs", call.integer("num_outputs", 0), parts);
  call.expect_shape(1, {parts});
  Ints sizes = call.ints(1);
  if (sizes.empty()) {
    sizes.assign(parts, ceil_div(total, parts));
    sizes.back() = total - (parts - 1) * sizes.front();
  }
  if (std::ranges::any_of(sizes, [&](int64_t size) { return size < 0 || size > total; }) ||
      std::reduce(sizes.begin(), sizes.end()) != total)
    fail("cannot split axis {} of {} into the {} parts asked for", axis, to_string(call.shape(0)), parts);
  Types types(parts, {call.type(0), call.shape(0)});
  for (int64_t i = 0; i < parts; ++i) types[i].shape[axis] = sizes[i];
  return types;
}

Results split(const Call& call) {
  const size_t axis = call.axis(0);
  Results parts;
  int64_t start = 0;
  for (const TensorType& output : call.outputs) {
    parts.push_back(sliced(call.value(0), axis, start, output.shape[axis]));
    start += output.shape[axis];
  }
  return parts;
}

Types expand_types(const Call& call) {
  call.expect_rank(1, 1);
  element_count(call.ints(1));
  return {{call.type(0), broadcast_shapes(call.shape(0), call.ints(1))}};
}

Results expand(const Call& call) { return {broadcast_to(call.value(0), call.output_shape())}; }

Types depth_to_space_types(const Call& call) {
  call.expect_rank(0, 4);
  const Shape& x = call.shape(0);
  const int64_t block = call.count("blocksize");
  if (x[1] == 0 || x[1] % (block * block) != 0)
    call.reject(0, fmt::format("have a multiple of {} channels", block * block));
  return {{call.type(0), {x[0], x[1] / (block * block), x[2] * block, x[3] * block}}};
}

Results depth_to_space(const Call& call) {
  const Shape& x = call.shape(0);
  const int64_t block = call.count("blocksize"), channels = call.output_shape()[1];
  if (call.text("mode", "DCR") == "DCR")
    return {transposed(call.value(0).reshaped({x[0], block, block, channels, x[2], x[3]}), {0, 3, 4, 1, 5, 2})};
  return {transposed(call.value(0).reshaped({x[0], channels, block, block, x[2], x[3]}), {0, 1, 4, 2, 5, 3})};
}

Types space_to_depth_types(const Call& call) {
  call.expect_rank(0, 4);
  const Shape& x = call.shape(0);
  const int64_t block = call.count("blocksize");
  if (x[2] == 0 || x[3] == 0 || x[2] % block != 0 || x[3] % block != 0)
    call.reject(0, fmt::format("have a height and a width that are multiples of {}", block));
  return {{call.type(0), {x[0], x[1] * block * block, x[2] / block, x[3] / block}}};
}

Results space_to_depth(const Call& call) {
  const Shape& x = call.shape(0);
  const int64_t block = call.count("blocksize");
  return {
      transposed(call.value(0).reshaped({x[0], x[1], x[2] / block, block, x[3] / block, block}), {0, 3, 5, 1, 2, 4})};
}

Types trilu_types(const Call& call) {
  call.expect_least_rank(0, 2);
  call.expect_one_element(1);
  return like_input(call);
}

Results trilu(const Call& call) {
  const int64_t rows = call.shape(0).end()[-2], columns = call.shape(0).back(), diagonal = call.integer(1);
  const bool is_upper = call.flag("upper", true);
  const Tensor kept(DataType::boolean, {rows, columns});
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j) row<bool>(kept, i)[j] = is_upper ? j - i >= diagonal : j - i <= diagonal;
  return {compute("Where", {kept, call.value(0), Tensor(call.type(0), {})})};
}

Types reverse_sequence_types(const Call& call) {
  call.expect_least_rank(0, 2);
  if (call.flag("batch_axis", true) == call.flag("time_axis")) fail("the batch axis and the time axis are the same");
  call.expect_shape(1, {call.shape(0)[call.flag("batch_axis", true)]});
  return like_input(call);
}

Results reverse_sequence(const Call& call) {
  const size_t time = call.flag("time_axis"), batch = 1 - time;
  std::vector<Tensor> sequences;
  for (const int64_t length : call.ints(1)) {
    Ints order(call.shape(0)[time]);
    if (length < 0 || length > std::ssize(order)) fail("a sequence has length {} of {}", length, order.size());
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.begin(), order.begin() + length);
    sequences.push_back(taken(sliced(call.value(0), batch, std::ssize(sequences), 1), time, order));
  }
  return {concatenated(sequences, batch)};
}

}  // namespace

std::vector<Operator> movement_operators() {
  return {
      {"Transpose", "data:any", "transposed", "perm:ints", transpose_types, transpose},
      {"Concat", "inputs*:any", "result", "axis:int", concat_types, concat},
      {"Split", "input:any split?!:index", "outputs*", "axis:int num_outputs:int", split_types, split},
      {"Slice", "data:any starts!:index ends!:index axes?!:index steps?!:index", "output", "", slice_types, slice},
      {"Expand", "input:any shape!:index", "output", "", expand_types, expand},
      {"DepthToSpace", "input:any", "output", "blocksize:int mode:DCR|CRD", depth_to_space_types, depth_to_space},
      {"SpaceToDepth", "input:any", "output", "blocksize:int", space_to_depth_types, space_to_depth},
      {"Trilu", "input:any k?:index", "output", "upper:flag", trilu_types, trilu},
      {"ReverseSequence", "input:any sequence_lens:index", "Y", "batch_axis:flag time_axis:flag",
       reverse_sequence_types, reverse_sequence},
  };
}

}  // namespace ops
}  // namespace ingot
