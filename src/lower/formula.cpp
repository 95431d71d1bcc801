#include "lower/formula.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/types.h"

namespace ingot {

DataType Symbol::type() const { return formula->step_.epilogue.terms[term].type; }

Symbol Symbol::like(double value) const { return formula->literal(value, type()); }

Symbol Symbol::apply(Function function, const std::vector<Symbol>& others) const {
  const bool compares =
      function == Function::less || function == Function::less_equal || function == Function::equal;
  const DataType operand_type = others.empty() ? type() : others.back().type();
  Term result{function, compares ? DataType::boolean : operand_type, {term}};
  for (size_t i = 0; i < others.size(); ++i) result.arguments[i + 1] = others[i].term;
  return {formula, formula->step_.epilogue.add(result)};
}

Symbol Symbol::cast(DataType target) const {
  if (target == type()) return *this;
  Expression& expression = formula->step_.epilogue;
  const Symbol converted{formula, expression.add({Function::cast, target, {term}})};
  return target == DataType::float16 ? converted.cast(DataType::float32) : converted;
}

Symbol Symbol::saturate(DataType target) const {
  return {formula, formula->step_.epilogue.add({Function::saturate, target, {term}})};
}

Symbol Formula::input(size_t index) {
  const Tensor& value = builder_.inputs()[index].value;
  return value ? constant(value) : read(builder_.input(index));
}

Symbol Formula::read(const View& view) {
  return {this, step_.read_operand(view.broadcast(shape_))};
}

Symbol Formula::constant(const Tensor& value) {
  DerivedConstants& derived = builder_.derived();
  const Tensor computed = derived.cast(value, computed_as(value.type()));
  if (computed.type() == DataType::float32) {
    const bool fits_float16 = derived.largest_magnitude(computed) <= Half::kMax;
    if (!fits_float16) widen();
  }
  if (computed.type() == DataType::boolean && computed.size() > 0) {
    // Exporters combine a mask with one that lets everything pass.
    const std::span flags(computed.data<const bool>(), computed.size());
    if (std::ranges::find(flags, !flags.front()) == flags.end())
      return literal(flags.front(), DataType::boolean);
  }
  if (computed.size() == 1) {
    const double number = to_vector<double>(computed)[0];
    const bool is_exact_as_double = is_floating(computed.type()) || std::abs(number) < 0x1p53;
    if (is_exact_as_double) return literal(number, computed.type());
  }
  return read(builder_.constant(computed));
}

Symbol Formula::literal(double value, DataType type) {
  if (type == DataType::float32) value = static_cast<float>(value);
  const Term term{.function = Function::literal, .type = type, .literal = value};
  return {this, step_.epilogue.add(term)};
}

Symbol Formula::operand(int number) {
  return {this, step_.epilogue.add({.function = Function::operand, .operand = number})};
}

View Formula::emit_once(Symbol result, std::optional<DataType> stored_as) {
  const Shape whole = shape_;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const auto repeats = [&](const View& operand) { return operand.strides[axis] == 0; };
    if (whole[axis] > 1 && std::ranges::all_of(step_.operands, repeats)) shape_[axis] = 1;
  }
  for (View& operand : step_.operands) operand.shape = shape_;
  return emit(result, stored_as).broadcast(whole);
}

View Formula::emit(Symbol result, std::optional<DataType> stored_as) {
  DataType type = result.type();
  step_.set_result(result.term);

  // The result is laid out like the first activation of its size.
  const View* model = nullptr;
  bool reads_half_width = false;
  for (const View& operand : step_.operands) {
    if (builder_.step_list().storage[operand.storage].kind == Storage::Kind::constant) continue;
    const bool is_broadcast = std::ranges::count(operand.strides, 0) > 0;
    if (!model && !is_broadcast) model = &operand;
    if (is_half_width(operand.type)) reads_half_width = true;
    if (operand.type == DataType::float32) widen();
  }
  if (type == DataType::float32 && reads_half_width && !is_wide_) type = builder_.real_type();
  type = stored_as.value_or(type);
  View output =
      model ? builder_.allocate_like(*model, type, shape_) : builder_.allocate(type, shape_);
  step_.outputs = {output};
  builder_.emit(std::move(step_));
  return output;
}

}  // namespace ingot
