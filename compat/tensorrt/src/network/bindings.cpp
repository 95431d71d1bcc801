// The layers between a binding, in its own type and format, and the tensor that the network has.
#include <numeric>

#include "translation.h"

namespace ingot::trt {
namespace {

constexpr float kInt8Steps = 127;

Tensor real_scalar(float value, DataType type) {
  return Tensor(DataType::float32, {}, &value).cast(type).clone();
}

class Repacker {
 public:
  /// `rank` is that of the logical shape.
  Repacker(Translation& out, const std::string& binding, const Layout& layout, size_t rank)
      : out_(out),
        name_(binding + "/format"),
        layout_(layout),
        rank_(static_cast<int64_t>(rank)),
        axis_(layout.channel_axis(rank)) {}

  std::string to_stored(std::string x) {
    x = move_axis(x, rank_, axis_, rank_ - 1);
    const int64_t padding = layout_.padded_channels() - layout_.channels();
    if (padding > 0) x = out_.add("Pad", name_, {x, ints({0, padding}), "", ints({-1})});
    if (!layout_.has_planes()) return x;
    x = reshape_pixels(x, {layout_.padded_channels() / layout_.lanes(), layout_.lanes()});
    return move_axis(x, rank_ + 1, rank_ - 1, axis_);
  }

  std::string to_logical(std::string x) {
    if (layout_.has_planes())
      x = reshape_pixels(move_axis(x, rank_ + 1, axis_, rank_ - 1), {layout_.padded_channels()});
    x = out_.add("Slice", name_, {x, ints({0}), ints({layout_.channels()}), ints({-1})});
    return move_axis(x, rank_, rank_ - 1, axis_);
  }

 private:
  std::string ints(Shape values) { return out_.ints(std::move(values), name_); }

  std::string move_axis(const std::string& x, int64_t rank, int64_t from, int64_t to) {
    Shape order(rank);
    std::iota(order.begin(), order.end(), 0);
    order.erase(order.begin() + from);
    order.insert(order.begin() + to, from);
    return out_.add("Transpose", name_, {x}, {{"perm", order}});
  }

  /// Of a tensor whose channels are last.
  std::string reshape_pixels(const std::string& x, Shape pixel) {
    pixel.insert(pixel.begin(), rank_ - 1, 0);
    return out_.add("Reshape", name_, {x, ints(pixel)});
  }

  Translation& out_;
  const std::string name_;
  const Layout& layout_;
  const int64_t rank_;
  const int64_t axis_;
};

}  // namespace

void Translation::check_binding_names() {
  for (const Value* value : definition.inputs) ++uses_[value->name];
  for (const Value* value : definition.bound_outputs()) {
    bound_outputs_.insert(value);
    if (!value->input) ++uses_[value->name];
  }
  for (const auto& [name, count] : uses_)
    if (count > 1 || name.empty())
      fail("each input and output needs a name of its own, but '{}' is not", name);
}

bool Translation::is_quantised(const Value& value) const {
  const DataType computed = value.input ? value.input->type : definition.type_of(value).type;
  return is_real(computed) && definition.binding_type_of(value) == DataType::int8;
}

DataType Translation::binding_type(const Value& value) const {
  if (target.has_plain_bindings && is_quantised(value)) return DataType::float32;
  const DataType type = definition.binding_type_of(value);
  if (type == DataType::int4 || type == DataType::float4_e2m1fn)
    fail("'{}' is {}, but a binding needs at least 8 bits", value.name, to_string(type));
  return type;
}

bool Translation::needs_conversion(const Value& output) const {
  const bool may_be_linear = target.has_plain_bindings || (output.formats & 1) != 0;
  return !may_be_linear || binding_type(output) != definition.type_of(output).type;
}

Layout Translation::layout_of(const Value& value, const Shape& shape) {
  if (target.has_plain_bindings) return {};
  try {
    const Layout layout = Layout::choose(value.formats, shape);
    if (!layout.is_linear()) layouts[value.name] = layout;
    return layout;
  } catch (const Error& error) {
    fail("'{}': {}", value.name, error.what());
  }
}

/// What a step of an int8 binding stands for.
std::string Translation::step_of(const Value& value) {
  std::optional<float> range = value.magnitude();
  if (!range && target.binding_ranges.contains(value.name))
    range = target.binding_ranges.at(value.name);
  if (!range || *range <= 0)
    fail("'{}' holds real numbers in int8, so it needs a range: call setDynamicRange", value.name);
  return constant(real_scalar(*range / kInt8Steps, DataType::float32), value.name);
}

/// Gives the values that they carry, as a list.
std::string Translation::add_carriers(const Value& input) {
  const std::string& layer = input.name;
  Names sizes;
  for (int64_t i = 0; i < element_count(input.input->shape); ++i) {
    const std::string carrier =
        network.add_input({Limits::carrier_name(input.name, i), DataType::float32, {0, kFree}});
    sizes.push_back(add("Shape", layer, {carrier}, {{"start", int64_t{1}}}));
  }
  const std::string list = add("Concat", layer, sizes, {{"axis", int64_t{0}}});
  return add("Sub", layer, {list, ints({target.limits->carrier_offset(input.name)}, layer)});
}

void Translation::write_input(const Value& value) {
  auto [type, shape] = *value.input;
  if (target.input_shapes.contains(value.name)) shape = target.input_shapes.at(value.name);
  if (definition.is_implicit) shape.insert(shape.begin(), is_draft() ? 1 : kFree);
  std::string x;
  if (is_draft()) {
    x = network.add_input({fresh_name(value.name), type, shape});
  } else {
    const Layout layout = layout_of(value, shape);
    DataType held = binding_type(value);
    x = network.add_input({value.name, held, layout.stored(shape)});
    if (!layout.is_linear()) x = Repacker(*this, value.name, layout, shape.size()).to_logical(x);
    if (held == DataType::int8 && is_quantised(value)) {
      held = DataType::float32;
      x = add("Mul", value.name + "/range", {cast(x, held), step_of(value)});
    }
    if (held != type) x = cast(x, type);
  }
  if (target.input_values.contains(value.name)) {
    Shape values = target.input_values.at(value.name);
    x = constant(Tensor(DataType::int64, shape, values.data()).cast(type).clone(), value.name);
  } else if (!is_draft() && target.limits->carried_inputs.contains(value.name)) {
    x = cast(add("Reshape", value.name, {add_carriers(value), ints(shape, value.name)}), type);
  }
  names_[&value] = x;
}

void Translation::write_output(const Value& value) {
  std::string y = name_of(value);
  if (y == value.name) return;
  const DataType type = binding_type(value);
  if (type == DataType::int8 && is_quantised(value)) {
    const std::string layer = value.name + "/range";
    const std::string steps = add("Div", layer, {cast(y, DataType::float32), step_of(value)});
    y = add("Round", layer, {steps});  // the cast saturates
  }
  const Shape shape = definition.type_of(value).shape;
  const Layout layout = layout_of(value, shape);
  if (!layout.is_linear()) y = Repacker(*this, value.name, layout, shape.size()).to_stored(y);
  cast(y, type, value.name);
}

}  // namespace ingot::trt
