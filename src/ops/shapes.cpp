#include <cstring>

#include "ops/arrays.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

Types reshape_types(const Call& call) {
  call.expect_rank(1, 1);
  const Ints wanted = call.ints(1);
  const auto refuse = [&] { fail("cannot reshape {} to {}", to_string(call.shape(0)), to_string(wanted)); };
  Shape shape = wanted;
  int64_t* inferred = nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) {
      if (axis >= call.rank(0)) refuse();
      shape[axis] = call.shape(0)[axis];
    } else if (shape[axis] < 0) {
      if (shape[axis] != -1 || inferred) refuse();
      inferred = &(shape[axis] = 1);
    }
  }
  const int64_t count = element_count(call.shape(0)), known = element_count(shape);
  if (inferred && known == 0) refuse();
  if (inferred) *inferred = count / known;
  if (element_count(shape) != count) refuse();
  return {{call.type(0), shape}};
}

Types flatten_types(const Call& call) {
  const size_t rank = call.rank(0), axis = call.integer("axis", 1) == rank ? rank : call.axis(1);
  return {{call.type(0), {element_count(call.shape(0), 0, axis), element_count(call.shape(0), axis, rank)}}};
}

Types squeeze_types(const Call& call) {
  const std::vector<size_t> axes = resolve_axes(call.ints(1), call.rank(0));
  Shape shape;
  for (size_t axis = 0; axis < call.rank(0); ++axis) {
    const int64_t size = call.shape(0)[axis];
    const bool goes = axes.empty() ? size == 1 : std::ranges::count(axes, axis) > 0;
    if (goes && size != 1) call.reject(0, fmt::format("have size 1 along axis {}", axis));
    if (!goes) shape.push_back(size);
  }
  return {{call.type(0), shape}};
}

Types unsqueeze_types(const Call& call) {
  const Ints named = call.ints(1);
  std::vector<size_t> axes = resolve_axes(named, call.rank(0) + named.size());
  std::ranges::sort(axes);
  Shape shape = call.shape(0);
  for (const size_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {{call.type(0), shape}};
}

Shape selected_sizes(const Call& call) {
  const auto rank = static_cast<int64_t>(call.rank(0));
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t end = clamped(call.integer("end", rank));
  return tail(head(call.shape(0), end), std::min(clamped(call.integer("start", 0)), end));
}

Types shape_types(const Call& call) { return {{DataType::int64, {std::ssize(selected_sizes(call))}}}; }
Results shape_of(const Call& call) { return {make_vector(selected_sizes(call))}; }

Types size_types(const Call&) { return {{DataType::int64, {}}}; }
Results size(const Call& call) { return {make_scalar(element_count(call.shape(0)))}; }

Types cast_types(const Call& call) { return {{from_onnx_type(call.node.get<int64_t>("to")), call.shape(0)}}; }
Types cast_like_types(const Call& call) { return {{call.type(1), call.shape(0)}}; }

Types bit_cast_types(const Call& call) {
  const Types types = cast_types(call);
  if (size_of(types[0].type) != size_of(call.type(0)))
    fail("{} and {} differ in size", to_string(call.type(0)), to_string(types[0].type));
  return types;
}

Results bit_cast(const Call& call) {
  const DataType type = call.outputs[0].type;
  const Tensor y(type == DataType::boolean ? DataType::uint8 : type, call.shape(0));
  std::memcpy(y.data(), call.value(0).data(), y.bytes());
  return {y};
}

Types dropout_types(const Call& call) {
  if (call.integer(2) != 0 && call.real(1, 0.5) != 0) fail("training mode is not supported");
  return {{call.type(0), call.shape(0)}, {DataType::boolean, call.shape(0)}};
}

Results dropout(const Call& call) { return {call.value(0), broadcast_to(make_scalar(true), call.shape(0))}; }

}  // namespace

std::vector<Operator> shape_operators() {
  return {
      {"Identity", "input:any", "output", "", like_input, pass_through},
      {"Dropout", "data:real ratio?!:real training_mode?!:bool", "output mask?", "seed:int", dropout_types, dropout},
      {"Reshape", "data:any shape!:index", "reshaped", "allowzero:flag", reshape_types, pass_through},
      {"Flatten", "input:any", "output", "axis:int", flatten_types, pass_through},
      {"Squeeze", "data:any axes?!:index", "squeezed", "", squeeze_types, pass_through},
      {"Unsqueeze", "data:any axes!:index", "expanded", "", unsqueeze_types, pass_through},
      {"Shape", "data:any", "shape", "start:int end:int", shape_types, shape_of, true},
      {"Size", "data:any", "size", "", size_types, size, true},
      {"Cast", "input:any", "output", "to:int saturate:flag round_mode:up|down|nearest", cast_types, pass_through},
      {"CastLike", "input:any target_type:any", "output", "saturate:flag round_mode:up|down|nearest", cast_like_types,
       pass_through},
      {"BitCast", "input:any", "output", "to:int", bit_cast_types, bit_cast},
  };
}

}  // namespace ingot::ops
