#include "ops/shapes.h"

#include <cstring>
#include <optional>

#include "ops/arrays.h"
#include "ops/onnx_types.h"

namespace ingot::ops {
namespace {

/// What an entry of Reshape's list comes to, where only a run tells whether it is 0 or -1.
Size reshaped_size(const ShapeCall& call, size_t axis, Size entry, Size count) {
  if (!entry.is_never_negative()) return select(is_less(0, entry), entry, call.unknown_size());
  const bool zero_copies = !call.flag("allowzero") && axis < call.rank(0);
  // Where this entry is 0 the tensor is empty, so what the entry then copies adds no element.
  const bool is_factor_of_count = surely_divisible(count, Size(1, entry.symbols()));
  if (!zero_copies || is_factor_of_count) return entry;
  return select(entry, entry, call.sizes(0)[axis]);
}

Types reshape_types(const ShapeCall& call) {
  call.expect_rank(1, 1);
  const Sizes wanted = call.listed_sizes(1);
  const auto refuse = [&] {
    fail("cannot reshape {} to {}", to_string(call.sizes(0)), to_string(wanted));
  };
  const Size count = count_of(call.sizes(0));
  Sizes sizes = wanted;
  std::optional<size_t> inferred_axis;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Size entry = wanted[axis];
    if (!entry.is_number()) {
      sizes[axis] = reshaped_size(call, axis, entry, count);
    } else if (entry.is(0) && !call.flag("allowzero")) {
      if (axis >= call.rank(0)) refuse();
      sizes[axis] = call.sizes(0)[axis];
    } else if (entry.number() < 0) {
      if (!entry.is(-1) || inferred_axis) refuse();
      inferred_axis = axis;
      sizes[axis] = 1;
    }
  }
  const Size listed_count = count_of(sizes);
  if (inferred_axis) {
    if (listed_count.is(0) || surely_indivisible(count, listed_count)) refuse();
    sizes[*inferred_axis] = exact_quotient(count, listed_count);
  } else if (surely_differ(listed_count, count)) {
    refuse();
  }
  return {{call.type(0), sizes}};
}

Types flatten_types(const ShapeCall& call) {
  const size_t rank = call.rank(0);
  const size_t axis = call.integer("axis", 1) == rank ? rank : call.axis(1);
  const Size rows = count_of(head(call.sizes(0), axis));
  const Size columns = count_of(tail(call.sizes(0), axis));
  return {{call.type(0), {rows, columns}}};
}

Types squeeze_types(const ShapeCall& call) {
  const size_t named_count = call.length(1);
  if (call.varies(1) && named_count > 0) {
    call.expect_least_rank(0, named_count);
    return {{call.type(0), call.unknown_sizes(call.rank(0) - named_count)}};
  }
  const std::vector<size_t> axes = resolve_axes(call.ints(1), call.rank(0));
  Sizes sizes;
  for (size_t axis = 0; axis < call.rank(0); ++axis) {
    const Size size = call.sizes(0)[axis];
    const bool goes = axes.empty() ? size.number() == 1 : std::ranges::count(axes, axis) > 0;
    if (goes && surely_differ(size, 1))
      call.reject(0, fmt::format("have size 1 along axis {}", axis));
    if (!goes) sizes.push_back(size);
  }
  return {{call.type(0), sizes}};
}

Types unsqueeze_types(const ShapeCall& call) {
  const size_t rank = call.rank(0) + call.length(1);
  if (call.varies(1)) return {{call.type(0), call.unknown_sizes(rank)}};
  std::vector<size_t> axes = resolve_axes(call.ints(1), rank);
  std::ranges::sort(axes);
  Sizes sizes = call.sizes(0);
  for (const size_t axis : axes) sizes.insert(sizes.begin() + axis, 1);
  return {{call.type(0), sizes}};
}

Types shape_types(const ShapeCall& call) {
  return {{DataType::int64, {std::ssize(selected_sizes(call))}}};
}
Results shape_of(const Call& call) { return {make_vector(to_numbers(selected_sizes(call)))}; }

Types size_types(const ShapeCall&) { return {{DataType::int64, {}}}; }
Results size(const Call& call) { return {make_scalar(element_count(call.shape(0)))}; }

Types cast_types(const ShapeCall& call) {
  return {{from_onnx_type(call.node.get<int64_t>("to")), call.sizes(0)}};
}
Types cast_like_types(const ShapeCall& call) { return {{call.type(1), call.sizes(0)}}; }

Results cast(const Call& call) {
  const DataType type = call.outputs[0].type;
  if (!is_narrow(type)) return pass_through(call);
  return {to_narrow(call.value(0), type, rounding_of(call.node))};
}

Types round_to_type_types(const ShapeCall& call) {
  const DataType type = cast_types(call).front().type;
  if (!is_narrow(type)) fail("it rounds to {}, which is no narrow type", to_string(type));
  return {{widened(type), call.sizes(0)}};
}

Results round_to_type(const Call& call) {
  return {to_narrow(call.value(0), cast_types(call).front().type, rounding_of(call.node))};
}

Types bit_cast_types(const ShapeCall& call) {
  const Types types = cast_types(call);
  if (bits_of(types[0].type) != bits_of(call.type(0)))
    fail("{} and {} differ in size", to_string(call.type(0)), to_string(types[0].type));
  return types;
}

Results bit_cast(const Call& call) {
  const DataType type = call.outputs[0].type;
  const Tensor y(type == DataType::boolean ? DataType::uint8 : type, call.shape(0));
  std::memcpy(y.data(), call.value(0).data(), y.bytes());
  return {y};
}

Types dropout_types(const ShapeCall& call) {
  const bool is_settled = !call.varies(1) && !call.varies(2);
  if (is_settled && call.integer(2) != 0 && call.real(1, 0.5) != 0)
    fail("training mode is not supported");
  return {{call.type(0), call.sizes(0)}, {DataType::boolean, call.sizes(0)}};
}

Results dropout(const Call& call) {
  return {call.value(0), broadcast_to(make_scalar(true), call.shape(0))};
}

}  // namespace

Rounding rounding_of(const Node& node) {
  Rounding rounding{.saturates = node.get<int64_t>("saturate", 1) != 0};
  const std::string mode = node.get<std::string>("round_mode", "up");
  if (mode == "down") rounding.direction = Rounding::Direction::down;
  if (mode == "nearest") rounding.direction = Rounding::Direction::nearest;
  return rounding;
}

Sizes selected_sizes(const ShapeCall& call) {
  const auto rank = static_cast<int64_t>(call.rank(0));
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t end = clamped(call.integer("end", rank));
  const int64_t start = std::min(clamped(call.integer("start", 0)), end);
  return tail(head(call.sizes(0), end), start);
}

std::vector<Operator> shape_operators() {
  return {
      {"Identity", "input:any", "output", "", like_input, pass_through},
      {"Dropout", "data:real ratio?!:real training_mode?!:bool", "output mask?", "seed:int",
       dropout_types, dropout},
      {"Reshape", "data:any shape!:index", "reshaped", "allowzero:flag", reshape_types,
       pass_through},
      {"Flatten", "input:any", "output", "axis:int", flatten_types, pass_through},
      {"Squeeze", "data:any axes?!:index", "squeezed", "", squeeze_types, pass_through},
      {"Unsqueeze", "data:any axes!:index", "expanded", "", unsqueeze_types, pass_through},
      {"Shape", "data:any", "shape", "start:int end:int", shape_types, shape_of,
       Dependence::values_from_shapes},
      {"Size", "data:any", "size", "", size_types, size, Dependence::values_from_shapes},
      {"Cast", "input:any", "output", "to:int saturate:flag round_mode:up|down|nearest", cast_types,
       cast},
      {"CastLike", "input:any target_type:any", "output",
       "saturate:flag round_mode:up|down|nearest", cast_like_types, cast},
      {"RoundToType", "input:any", "output", "to:int saturate:flag round_mode:up|down|nearest",
       round_to_type_types, round_to_type},
      {"BitCast", "input:any", "output", "to:int", bit_cast_types, bit_cast},
  };
}

}  // namespace ingot::ops
