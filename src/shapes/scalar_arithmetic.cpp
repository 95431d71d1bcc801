#include "shapes/scalar_arithmetic.h"

#include <algorithm>

namespace ingot {
namespace {

/// Elementwise operators have attributes of these kinds alone.
std::string text_of(const Attribute& attribute) {
  if (std::holds_alternative<int64_t>(attribute))
    return std::to_string(std::get<int64_t>(attribute));
  if (std::holds_alternative<float>(attribute))
    return fmt::format("{}", std::get<float>(attribute));
  return std::get<std::string>(attribute);
}

/// A symbol's value is the integer itself, or the bits of the real number.
Size encoded(const Scalar& scalar, DataType type) {
  return is_floating(type) ? scalar.bits() : scalar.whole();
}

Scalar decoded(Size size, DataType type) {
  if (!is_floating(type)) return size;
  return size.is_number() ? Scalar::of_real(real_from_bits(size.number())) : Scalar::of_bits(size);
}

std::optional<Size> unary_result(std::string_view op, Size x) {
  if (op == "Floor" || op == "Ceil" || op == "Round") return x;
  if (op == "Neg") return x * -1;
  if (op == "Abs" && x.is_never_negative()) return x;
  if (op == "Relu") return max(x, 0);
  if (op == "Not") return is_equal(x, 0);
  return std::nullopt;
}

std::optional<Size> binary_result(std::string_view op, Size a, Size b, bool is_real) {
  const bool divides_evenly = b.is_number() && surely_divisible(a, b);
  if (op == "Add" || op == "Sum") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div" && (!is_real || divides_evenly)) return a / b;
  if (op == "Mod" && divides_evenly) return 0;
  if (op == "Min") return min(a, b);
  if (op == "Max") return max(a, b);
  if (op == "Equal") return is_equal(a, b);
  if (op == "Less") return is_less(a, b);
  if (op == "Greater") return is_less(b, a);
  if (op == "LessOrEqual") return is_equal(is_less(b, a), 0);
  if (op == "GreaterOrEqual") return is_equal(is_less(a, b), 0);
  if (op == "And") return select(a, b, 0);
  if (op == "Or") return select(a, 1, b);
  return std::nullopt;
}

}  // namespace

bool holds_sizes(DataType type) {
  return type == DataType::int64 || type == DataType::int32 || type == DataType::float32 ||
         type == DataType::float64;
}

ScalarOperation::ScalarOperation(const ops::ShapeCall& call, DataType result_type)
    : node_(std::make_shared<Node>(call.node)), result_type_(result_type), key_(call.node.op) {
  for (size_t i = 0; i < call.input_count(); ++i) {
    operand_types_.push_back(call.type(i));
    key_ += fmt::format(" {}", call.has(i) ? to_string(call.type(i)) : "none");
  }
  for (const auto& [name, value] : call.node.attributes)
    key_ += fmt::format(" {}={}", name, text_of(value));
}

Scalar ScalarOperation::operator()(const Scalars& operands) const {
  if (node_->op == "Where" && operands[0].is_number())
    return operands[0].whole().is(0) ? operands[2] : operands[1];

  const auto is_exact = [](DataType type) {
    return holds_sizes(type) || type == DataType::boolean;
  };
  const bool is_symbolic = !std::ranges::all_of(operands, &Scalar::is_number);
  const bool are_sizes = std::ranges::all_of(operands, &Scalar::is_whole) &&
                         std::ranges::all_of(operand_types_, is_exact);
  if (!is_symbolic || !are_sizes) return by_kernel(operands);

  Sizes sizes;
  for (const Scalar& operand : operands) sizes.push_back(operand.whole());
  const std::optional<Size> result = by_algebra(sizes);
  return result ? *result : by_kernel(operands);
}

std::optional<Size> ScalarOperation::by_algebra(const Sizes& operands) const {
  const std::string& op = node_->op;
  if (op == "Cast" && holds_sizes(result_type_)) return operands[0];
  if (op == "Where") return select(operands[0], operands[1], operands[2]);
  if (operands.size() == 1) return unary_result(op, operands[0]);
  if (operands.size() == 2)
    return binary_result(op, operands[0], operands[1], is_floating(result_type_));
  return std::nullopt;
}

Scalar ScalarOperation::by_kernel(const Scalars& operands) const {
  const auto run_kernel = [node = node_, types = operand_types_](std::span<const int64_t> values) {
    std::vector<Tensor> inputs(types.size());
    for (size_t i = 0; i < types.size(); ++i)
      if (node->has_input(i)) inputs[i] = tensor_of(types[i], {}, {decoded(values[i], types[i])});
    const Tensor result = evaluate(*node, inputs).front();
    return encoded(scalars_of(result).front(), result.type()).number();
  };
  Sizes arguments;
  for (size_t i = 0; i < operands.size(); ++i)
    arguments.push_back(encoded(operands[i], operand_types_[i]));
  const Sign sign = result_type_ == DataType::boolean ? Sign::never_negative : Sign::any;
  return decoded(derive(key_, arguments, sign, run_kernel), result_type_);
}

}  // namespace ingot
