#include "backend/cpu/interpreter.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/error.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kRegisterFloats = 8192, kLargestRegister = 1024;

bool is_held_by_float(DataType type) {
  return type == DataType::float32 || type == DataType::float16 || type == DataType::boolean;
}

Operation operation_of(const Term& term) {
  switch (term.function) {
    case Function::cast:
      return term.type == DataType::boolean   ? Operation::is_nonzero
             : term.type == DataType::float16 ? Operation::round_to_half
                                              : Operation::copy;
    case Function::neg: return Operation::neg;
    case Function::abs: return Operation::abs;
    case Function::floor: return Operation::floor;
    case Function::ceil: return Operation::ceil;
    case Function::round: return Operation::round;
    case Function::sqrt: return Operation::sqrt;
    case Function::exp: return Operation::exp;
    case Function::log: return Operation::log;
    case Function::erf: return Operation::erf;
    case Function::tanh: return Operation::tanh;
    case Function::sigmoid: return Operation::sigmoid;
    case Function::softplus: return Operation::softplus;
    case Function::sin: return Operation::sin;
    case Function::cos: return Operation::cos;
    case Function::add: return Operation::add;
    case Function::sub: return Operation::sub;
    case Function::mul: return Operation::mul;
    case Function::div: return Operation::div;
    case Function::pow: return Operation::pow;
    case Function::min: return Operation::min;
    case Function::max: return Operation::max;
    case Function::less: return Operation::less;
    case Function::less_equal: return Operation::less_equal;
    case Function::equal: return Operation::equal;
    case Function::select: return Operation::select;
    case Function::anchor:
    case Function::operand:
    case Function::literal: break;
  }
  fail("'{}' is not an operation", to_string(term.function));
}

/// An operation on some terms.
struct Call {
  Operation operation;
  std::vector<int> arguments;
};

/// Finds the operation that covers most of the terms that lead to one.
class Selector {
 public:
  explicit Selector(const Expression& expression) : terms_(expression.terms) {}

  Call select(int position) const {
    const Term& term = terms_[position];
    for (const int side : {0, 1}) {
      const int a = term.arguments[side], b = term.arguments[1 - side];
      if (term.function == Function::mul) {
        if (argument_of(b, Function::sigmoid) == a) return {Operation::silu, {a}};
        if (const auto x = beside(a, Function::mul, 0.5); x && is_gelu_gate(b, *x)) return {Operation::gelu, {*x}};
      }
      if (term.function == Function::add && terms_[a].function == Function::mul)
        return {Operation::mul_add, {terms_[a].arguments[0], terms_[a].arguments[1], b}};
    }
    return {operation_of(term), {term.arguments.begin(), term.arguments.begin() + argument_count(term.function)}};
  }

 private:
  std::optional<int> argument_of(std::optional<int> position, Function function) const {
    if (!position || terms_[*position].function != function) return std::nullopt;
    return terms_[*position].arguments[0];
  }

  /// The other argument, if the term is `function` of it and `literal`.
  std::optional<int> beside(std::optional<int> position, Function function, double literal) const {
    if (!position || terms_[*position].function != function) return std::nullopt;
    const std::array<int, 3>& arguments = terms_[*position].arguments;
    for (const int side : {0, 1})
      if (const Term& term = terms_[arguments[side]];
          term.function == Function::literal && static_cast<float>(term.literal) == static_cast<float>(literal))
        return arguments[1 - side];
    return std::nullopt;
  }

  /// erf(x / sqrt 2) + 1
  bool is_gelu_gate(int position, int x) const {
    return beside(argument_of(beside(position, Function::add, 1), Function::erf), Function::mul, std::sqrt(0.5)) == x;
  }

  const std::vector<Term>& terms_;
};

}  // namespace

bool Interpreter::accepts(const Expression& expression, DataType output) {
  const std::vector<Term>& terms = expression.terms;
  if (terms.size() > kMostTerms - 1) return false;
  for (const Term& term : terms) {
    const bool is_last = &term == &terms.back(), is_cast = term.function == Function::cast;
    const bool is_source = argument_count(term.function) == 0;
    if (!is_held_by_float(term.type) && !(is_last ? is_cast && term.type == output : is_source)) return false;
    for (int i = 0; i < argument_count(term.function); ++i) {
      const DataType from = terms[term.arguments[i]].type;
      const bool survives_rounding =
          term.type == DataType::float32 || (is_held_by_float(term.type) && from != DataType::float64);
      if (!is_held_by_float(from) && !(is_cast && survives_rounding)) return false;
    }
  }
  return true;
}

Interpreter::Interpreter(const Routines& routines, const Expression& expression) {
  const Selector selector(expression);
  std::vector<int> instruction_of(expression.terms.size(), -1);
  int64_t slots = 0;
  auto emit = [&](auto& self, int position) -> int {
    if (instruction_of[position] >= 0) return instruction_of[position];
    const Term& term = expression.terms[position];
    Instruction instruction{.source = term.function, .operand = term.operand};
    instruction.literal.fill(static_cast<float>(term.literal));
    if (argument_count(term.function) > 0) {
      const Call call = selector.select(position);
      if (call.operation == Operation::copy) return instruction_of[position] = self(self, call.arguments[0]);
      instruction.loop = routines.elementwise(call.operation);
      for (size_t i = 0; i < 3; ++i)
        instruction.arguments[i] = self(self, call.arguments[i < call.arguments.size() ? i : 0]);
    }
    if (term.function != Function::literal) instruction.slot = slots++;
    instructions_.push_back(instruction);
    return instruction_of[position] = static_cast<int>(instructions_.size()) - 1;
  };
  const int result = emit(emit, static_cast<int>(expression.terms.size()) - 1);
  if (!instructions_.back().loop)
    instructions_.push_back(
        {.loop = routines.elementwise(Operation::copy), .arguments = {result, result, result}, .slot = slots++});
  capacity_ = std::min(kLargestRegister, kRegisterFloats / slots / kMostLanes * kMostLanes);
}

void Interpreter::run(const Block& anchor, const Block* operands, const Block& out, int64_t rows,
                      int64_t columns) const {
  alignas(64) float registers[kRegisterFloats];
  Argument values[kMostTerms];
  Argument* value = values;
  for (const Instruction& instruction : instructions_) {
    float* const spare = registers + instruction.slot * capacity_;
    if (instruction.loop) {
      const bool is_result = &instruction == &instructions_.back() && out.has_float_rows();
      const Block target = is_result ? out : Block::of(spare, columns);
      const auto [a, b, c] = instruction.arguments;
      const std::array arguments = {values[a], values[b], values[c]};
      // Blocks without gaps are one long row.
      const bool is_flat = target.pitch == columns && std::ranges::all_of(arguments, [&](const Argument& x) {
                             return x.pitch == columns * x.step;
                           });
      instruction.loop(arguments, is_flat ? 1 : rows, is_flat ? rows * columns : columns, target.floats(),
                       target.pitch);
      *value++ = {target.floats(), target.pitch, 1};
    } else if (instruction.source == Function::literal) {
      *value++ = {instruction.literal.data(), 0, 0};
    } else {
      const Rows read = as_float_rows(instruction.source == Function::anchor ? anchor : operands[instruction.operand],
                                      rows, columns, spare);
      *value++ = {read.data, read.pitch, 1};
    }
  }
  if (!out.has_float_rows())
    copy_block(Block::of(registers + instructions_.back().slot * capacity_, columns), out, rows, columns);
}

}  // namespace ingot::cpu
