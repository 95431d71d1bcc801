#include <cmath>

#include "ops/arrays.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

Tensor fill_value(const Call& call) {
  const Tensor value = call.node.get<Tensor>("value", make_scalar(0.0f));
  if (value.size() != 1) fail("attribute 'value' is {}, but must have one element", to_string(value.shape()));
  return value.reshaped({});
}

Types constant_of_shape_types(const Call& call) {
  call.expect_rank(0, 1);
  return {{fill_value(call).type(), call.ints(0)}};
}

Results constant_of_shape(const Call& call) { return {broadcast_to(fill_value(call), call.output_shape())}; }

Types range_types(const Call& call) {
  const auto number = [&](size_t input) -> long double {
    if (is_floating(call.type(0))) return call.real(input);
    return call.integer(input);
  };
  // Real bounds divide in float64, as NumPy's do; a long double holds every int64.
  const long double steps =
      is_floating(call.type(0)) ? (call.real(1) - call.real(0)) / call.real(2) : (number(1) - number(0)) / number(2);
  if (number(2) == 0 || !(steps < 0x1p62))
    fail("cannot count from {} to {} in steps of {}", call.real(0), call.real(1), call.real(2));
  return {{call.type(0), {steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0}}};
}

Results range(const Call& call) {
  return with_wide_type(call.type(0), [&]<class T>(T) -> Results {
    const auto start = wrapping(to_vector<T>(call.value(0))[0]), step = wrapping(to_vector<T>(call.value(2))[0]);
    const Tensor y(type_of<T>(), call.output_shape());
    for (int64_t i = 0; i < y.size(); ++i) y.data<T>()[i] = start + i * step;
    return {y};
  });
}

Types eye_like_types(const Call& call) {
  call.expect_rank(0, 2);
  return {{from_onnx_type(call.integer("dtype", to_onnx_type(call.type(0)))), call.shape(0)}};
}

Results eye_like(const Call& call) {
  const Tensor y(DataType::boolean, call.shape(0));
  const int64_t rows = y.shape()[0], columns = y.shape()[1], shift = std::clamp(call.integer("k", 0), -rows, columns);
  for (int64_t i = std::max<int64_t>(-shift, 0); i < std::min(rows, columns - shift); ++i)
    row<bool>(y, i)[i + shift] = true;
  return {y};
}

size_t one_hot_axis(const Call& call) { return resolve_axis(call.integer("axis", -1), call.rank(0) + 1); }

Types one_hot_types(const Call& call) {
  call.expect_shape(2, {2});
  if (call.integer(1) < 1) fail("the depth is {}, but must be positive", call.integer(1));
  Shape shape = call.shape(0);
  shape.insert(shape.begin() + one_hot_axis(call), call.integer(1));
  return {{call.type(2), shape}};
}

Results one_hot(const Call& call) {
  const Ints indices = call.ints(0);
  const int64_t depth = call.integer(1);
  Ints is_hot(indices.size() * depth);
  for (size_t i = 0; i < indices.size(); ++i)
    if (indices[i] >= -depth && indices[i] < depth) is_hot[i * depth + (indices[i] + depth) % depth] = 1;
  return {from_rows(taken(call.value(2), 0, is_hot), call.output_shape(), {one_hot_axis(call)})};
}

}  // namespace

std::vector<Operator> generator_operators() {
  return {
      {"ConstantOfShape", "input!:index", "output", "value:tensor", constant_of_shape_types, constant_of_shape},
      {"Range", "start!:number limit!:start delta!:start", "output", "stash_type:int", range_types, range},
      {"EyeLike", "input:any", "output", "dtype:int k:int", eye_like_types, eye_like, true},
      {"OneHot", "indices:number depth!:number values:any", "output", "axis:int", one_hot_types, one_hot},
  };
}

}  // namespace ingot::ops
