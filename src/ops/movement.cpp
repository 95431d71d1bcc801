#include <numeric>

#include "ops/arrays.h"
#include "ops/slice.h"

namespace ingot::ops {
namespace {

std::vector<size_t> transpose_order(const ShapeCall& call) {
  Ints reversed(call.rank(0));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Ints order = call.ints("perm", reversed);
  call.expect_rank(0, order.size());
  if (std::ranges::any_of(order, [](int64_t axis) { return axis < 0; }))
    fail("attribute 'perm' has a negative axis");
  return resolve_axes(order, order.size());
}

Types transpose_types(const ShapeCall& call) {
  Sizes sizes;
  for (const size_t axis : transpose_order(call)) sizes.push_back(call.sizes(0)[axis]);
  return {{call.type(0), sizes}};
}

Results transpose(const Call& call) { return {transposed(call.value(0), transpose_order(call))}; }

Types concat_types(const ShapeCall& call) {
  const size_t axis = resolve_axis(call.node.get<int64_t>("axis"), call.rank(0));
  Sizes sizes = call.sizes(0);
  sizes[axis] = kFree;
  Size total = 0;
  for (size_t input = 0; input < call.input_count(); ++input) {
    call.expect_shape(input, sizes);
    const Sizes& part = call.sizes(input);
    for (size_t other = 0; other < sizes.size(); ++other)
      if (other != axis) sizes[other] = better_known(sizes[other], part[other]);
    total = total + part[axis];
  }
  sizes[axis] = total;
  return {{call.type(0), sizes}};
}

Results concat(const Call& call) {
  std::vector<Tensor> parts;
  for (size_t input = 0; input < call.inputs.size(); ++input) parts.push_back(call.value(input));
  return {concatenated(parts, call.axis(0))};
}

/// The last part takes what is left.
Sizes even_parts(Size total, int64_t parts) {
  Sizes sizes(parts, ceil_div(total, parts));
  sizes.back() = total - (parts - 1) * sizes.front();
  return sizes;
}

Types split_types(const ShapeCall& call) {
  const size_t axis = call.axis(0);
  const Size total = call.sizes(0)[axis];
  const int64_t parts = std::ssize(call.node.outputs);
  const auto refuse = [&] {
    fail("cannot split axis {} of {} into the {} parts asked for", axis, to_string(call.sizes(0)),
         parts);
  };
  if (call.integer("num_outputs", parts) != parts)
    fail("attribute 'num_outputs' is {}, but there are {} outputs", call.integer("num_outputs", 0),
         parts);
  call.expect_shape(1, {parts});

  Types types;
  Size sum = 0;
  for (const Size size : call.has(1) ? call.listed_sizes(1) : even_parts(total, parts)) {
    if (surely_less(size, 0) || surely_less(total, size)) refuse();
    sum = sum + size;
    types.push_back({call.type(0), call.sizes(0)});
    types.back().sizes[axis] = size;
  }
  if (surely_differ(sum, total)) refuse();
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

Types expand_types(const ShapeCall& call) {
  call.expect_rank(1, 1);
  Sizes wanted = call.listed_sizes(1);
  check_sizes(wanted);
  for (Size& size : wanted) size = max(size, 0);
  return {{call.type(0), broadcast_sizes(call.sizes(0), wanted)}};
}

Results expand(const Call& call) { return {broadcast_to(call.value(0), call.output_shape())}; }

Types depth_to_space_types(const ShapeCall& call) {
  call.expect_rank(0, 4);
  const Sizes& x = call.sizes(0);
  const int64_t block = call.count("blocksize");
  const int64_t area = block * block;
  if (x[1].is(0) || surely_indivisible(x[1], area))
    call.reject(0, fmt::format("have a multiple of {} channels", area));
  return {{call.type(0), {x[0], exact_quotient(x[1], area), x[2] * block, x[3] * block}}};
}

Results depth_to_space(const Call& call) {
  const Shape& x = call.shape(0);
  const int64_t block = call.count("blocksize");
  const int64_t channels = call.output_shape()[1];
  if (call.text("mode", "DCR") == "DCR")
    return {transposed(call.value(0).reshaped({x[0], block, block, channels, x[2], x[3]}),
                       {0, 3, 4, 1, 5, 2})};
  return {transposed(call.value(0).reshaped({x[0], channels, block, block, x[2], x[3]}),
                     {0, 1, 4, 2, 5, 3})};
}

Types space_to_depth_types(const ShapeCall& call) {
  call.expect_rank(0, 4);
  const Sizes& x = call.sizes(0);
  const int64_t block = call.count("blocksize");
  for (const Size side : {x[2], x[3]})
    if (side.is(0) || surely_indivisible(side, block))
      call.reject(0, fmt::format("have a height and a width that are multiples of {}", block));
  return {{call.type(0),
           {x[0], x[1] * block * block, exact_quotient(x[2], block), exact_quotient(x[3], block)}}};
}

Results space_to_depth(const Call& call) {
  const Shape& x = call.shape(0);
  const int64_t block = call.count("blocksize");
  return {transposed(call.value(0).reshaped({x[0], x[1], x[2] / block, block, x[3] / block, block}),
                     {0, 3, 5, 1, 2, 4})};
}

Types trilu_types(const ShapeCall& call) {
  call.expect_least_rank(0, 2);
  call.expect_one_element(1);
  return like_input(call);
}

Results trilu(const Call& call) {
  const int64_t rows = call.shape(0).end()[-2];
  const int64_t columns = call.shape(0).back();
  const int64_t diagonal = call.integer(1);
  const bool is_upper = call.flag("upper", true);
  const Tensor kept(DataType::boolean, {rows, columns});
  for (int64_t i = 0; i < rows; ++i)
    for (int64_t j = 0; j < columns; ++j)
      row<bool>(kept, i)[j] = is_upper ? j - i >= diagonal : j - i <= diagonal;
  return {compute("Where", {kept, call.value(0), Tensor(call.type(0), {})})};
}

Types reverse_sequence_types(const ShapeCall& call) {
  call.expect_least_rank(0, 2);
  if (call.flag("batch_axis", true) == call.flag("time_axis"))
    fail("the batch axis and the time axis are the same");
  call.expect_shape(1, {call.sizes(0)[call.flag("batch_axis", true)]});
  return like_input(call);
}

Results reverse_sequence(const Call& call) {
  const size_t time = call.flag("time_axis");
  const size_t batch = 1 - time;
  std::vector<Tensor> sequences;
  for (const int64_t length : call.ints(1)) {
    Ints order(call.shape(0)[time]);
    if (length < 0 || length > std::ssize(order))
      fail("a sequence has length {} of {}", length, order.size());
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
      {"Split", "input:any split?!:index", "outputs*", "axis:int num_outputs:int", split_types,
       split},
      {"Slice", "data:any starts!:index ends!:index axes?!:index steps?!:index", "output", "",
       slice_types, slice},
      {"Expand", "input:any shape!:index", "output", "", expand_types, expand},
      {"DepthToSpace", "input:any", "output", "blocksize:int mode:DCR|CRD", depth_to_space_types,
       depth_to_space},
      {"SpaceToDepth", "input:any", "output", "blocksize:int", space_to_depth_types,
       space_to_depth},
      {"Trilu", "input:any k?:index", "output", "upper:flag", trilu_types, trilu},
      {"ReverseSequence", "input:any sequence_lens:index", "Y", "batch_axis:flag time_axis:flag",
       reverse_sequence_types, reverse_sequence},
  };
}

}  // namespace ingot::ops
