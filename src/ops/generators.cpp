#include <cmath>

#include "ops/arrays.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

Tensor fill_value(const ShapeCall& call) {
  const Tensor value = call.node.get<Tensor>("value", make_scalar(0.0f));
  if (value.size() != 1)
    fail("attribute 'value' is {}, but must have one element", to_string(value.shape()));
  return value.reshaped({});
}

Types constant_of_shape_types(const ShapeCall& call) {
  call.expect_rank(0, 1);
  return {{fill_value(call).type(), call.listed_sizes(0)}};
}

Results constant_of_shape(const Call& call) {
  return {broadcast_to(fill_value(call), call.output_shape())};
}

/// Real bounds divide in float64, as NumPy's do; a long double holds every int64.
template <class Real>
int64_t step_count(Real start, Real limit, Real delta) {
  const Real steps = (limit - start) / delta;
  if (delta == 0 || !(steps < 0x1p62))
    fail("cannot count from {} to {} in steps of {}", static_cast<double>(start),
         static_cast<double>(limit), static_cast<double>(delta));
  return steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0;
}

Size range_length(DataType type, Scalar start, Scalar limit, Scalar delta) {
  // The usual positions 0, 1, 2... keep their limit's symbols, so that it can cancel later.
  const auto is = [](Scalar scalar, int64_t number) {
    return scalar.is_whole() && scalar.whole().is(number);
  };
  if (is(start, 0) && is(delta, 1) && limit.is_whole()) return max(limit.whole(), 0);

  if (is_floating(type)) {
    const Size bits[] = {start.bits(), limit.bits(), delta.bits()};
    return derive("real range", bits, Sign::never_negative, [](std::span<const int64_t> x) {
      return step_count(real_from_bits(x[0]), real_from_bits(x[1]), real_from_bits(x[2]));
    });
  }
  const Size integers[] = {start.whole(), limit.whole(), delta.whole()};
  return derive("range", integers, Sign::never_negative, [](std::span<const int64_t> x) {
    return step_count<long double>(x[0], x[1], x[2]);
  });
}

Types range_types(const ShapeCall& call) {
  Scalars bounds;
  for (size_t input = 0; input < 3; ++input) {
    call.expect_one_element(input);
    bounds.push_back(call.scalars(input).front());
  }
  return {{call.type(0), {range_length(call.type(0), bounds[0], bounds[1], bounds[2])}}};
}

Results range(const Call& call) {
  return with_wide_type(call.type(0), [&]<class T>(T) -> Results {
    const auto start = wrapping(to_vector<T>(call.value(0))[0]);
    const auto step = wrapping(to_vector<T>(call.value(2))[0]);
    const Tensor y(type_of<T>(), call.output_shape());
    for (int64_t i = 0; i < y.size(); ++i) y.data<T>()[i] = start + i * step;
    return {y};
  });
}

Types eye_like_types(const ShapeCall& call) {
  call.expect_rank(0, 2);
  return {{from_onnx_type(call.integer("dtype", to_onnx_type(call.type(0)))), call.sizes(0)}};
}

Results eye_like(const Call& call) {
  const Tensor y(DataType::boolean, call.shape(0));
  const int64_t rows = y.shape()[0];
  const int64_t columns = y.shape()[1];
  const int64_t shift = std::clamp(call.integer("k", 0), -rows, columns);
  for (int64_t i = std::max<int64_t>(-shift, 0); i < std::min(rows, columns - shift); ++i)
    row<bool>(y, i)[i + shift] = true;
  return {y};
}

size_t one_hot_axis(const ShapeCall& call) {
  return resolve_axis(call.integer("axis", -1), call.rank(0) + 1);
}

Types one_hot_types(const ShapeCall& call) {
  call.expect_shape(2, {2});
  const Size depth = call.listed_size(1);
  if (surely_less(depth, 1)) fail("the depth is {}, but must be positive", depth.number());
  Sizes sizes = call.sizes(0);
  sizes.insert(sizes.begin() + one_hot_axis(call), depth);
  return {{call.type(2), sizes}};
}

Results one_hot(const Call& call) {
  const Ints indices = call.ints(0);
  const int64_t depth = call.integer(1);
  Ints is_hot(indices.size() * depth);
  for (size_t i = 0; i < indices.size(); ++i)
    if (indices[i] >= -depth && indices[i] < depth)
      is_hot[i * depth + (indices[i] + depth) % depth] = 1;
  return {from_rows(taken(call.value(2), 0, is_hot), call.output_shape(), {one_hot_axis(call)})};
}

}  // namespace

std::vector<Operator> generator_operators() {
  return {
      {"ConstantOfShape", "input!:index", "output", "value:tensor", constant_of_shape_types,
       constant_of_shape},
      {"Range", "start!:number limit!:start delta!:start", "output", "stash_type:int", range_types,
       range},
      {"EyeLike", "input:any", "output", "dtype:int k:int", eye_like_types, eye_like,
       Dependence::values_from_shapes},
      {"OneHot", "indices:number depth!:number values:any", "output", "axis:int", one_hot_types,
       one_hot},
  };
}

}  // namespace ingot::ops
