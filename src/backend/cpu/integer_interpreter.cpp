#include "backend/cpu/integer_interpreter.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace ingot::cpu {
namespace {

constexpr int64_t kRegisterWords = 8192;
constexpr size_t kMostIntegerTerms = 128;

DataType held_as(DataType type) { return is_floating(type) ? DataType::float32 : DataType::int64; }

std::optional<Operation> real_operation(Function function) {
  switch (function) {
    case Function::neg: return Operation::neg;
    case Function::abs: return Operation::abs;
    case Function::floor: return Operation::floor;
    case Function::ceil: return Operation::ceil;
    case Function::round: return Operation::round;
    case Function::sqrt: return Operation::sqrt;
    case Function::exp: return Operation::exp;
    case Function::log: return Operation::log;
    case Function::add: return Operation::add;
    case Function::sub: return Operation::sub;
    case Function::mul: return Operation::mul;
    case Function::div: return Operation::div;
    case Function::min: return Operation::min;
    case Function::max: return Operation::max;
    default: return std::nullopt;
  }
}

bool compares(Function function) {
  return function == Function::less || function == Function::less_equal ||
         function == Function::equal;
}

bool is_supported(const Term& term) {
  if (term.type == DataType::float64 || term.type == DataType::uint64) return false;
  const Function function = term.function;
  return argument_count(function) == 0 || function == Function::cast ||
         function == Function::select || compares(function) || real_operation(function);
}

template <class T>
T* elements_of(const Block& block) {
  return static_cast<T*>(block.data);
}

template <class T>
void compare(Function function, const T* x, const T* y, int64_t count, int64_t* out) {
  const auto each = [&](auto operation) { std::transform(x, x + count, y, out, operation); };
  if (function == Function::less) each(std::less());
  if (function == Function::less_equal) each(std::less_equal());
  if (function == Function::equal) each(std::equal_to());
}

/// Sums and products wrap around. Lowering has a divisor checked, so one of 0 may give anything.
void compute_integers(Function function, const int64_t* x, const int64_t* y, int64_t count,
                      int64_t* out) {
  const auto each = [&](auto operation) { std::transform(x, x + count, y, out, operation); };
  const auto negated = [](uint64_t a) { return static_cast<int64_t>(0 - a); };
  switch (function) {
    case Function::neg: return each([&](int64_t a, int64_t) { return negated(a); });
    case Function::abs: return each([&](int64_t a, int64_t) { return a < 0 ? negated(a) : a; });
    case Function::add: return each(std::plus<uint64_t>());
    case Function::sub: return each(std::minus<uint64_t>());
    case Function::mul: return each(std::multiplies<uint64_t>());
    case Function::min: return each([](int64_t a, int64_t b) { return std::min(a, b); });
    case Function::max: return each([](int64_t a, int64_t b) { return std::max(a, b); });
    default:
      return each([&](int64_t a, int64_t b) { return b == 0 || b == -1 ? negated(a) : a / b; });
  }
}

/// Takes a row through `type`, which rounds or wraps as storing it would.
void convert_through(DataType type, const Block& from, const Block& to, int64_t count) {
  int64_t spare[kRegisterWords / 8];
  const Block narrow{spare, type};
  copy_block(from, narrow, 1, count);
  copy_block(narrow, to, 1, count);
}

}  // namespace

bool IntegerInterpreter::accepts(const Expression& expression) {
  const auto is_index = [](const Term& term) {
    return !is_floating(term.type) && size_of(term.type) > 1;
  };
  const std::vector<Term>& terms = expression.terms;
  const auto computes_bytes = [&](const Term& term) {
    const Term& computed = compares(term.function) ? terms[term.arguments[0]] : term;
    return is_byte(computed.type) && term.function > Function::saturate;
  };
  const bool is_needed =
      std::ranges::any_of(terms, is_index) || std::ranges::any_of(terms, computes_bytes);
  return is_needed && terms.size() <= kMostIntegerTerms && std::ranges::all_of(terms, is_supported);
}

int64_t IntegerInterpreter::capacity() const {
  return kRegisterWords / std::max<int64_t>(std::ssize(terms_), 8);
}

void IntegerInterpreter::run(const Block& anchor, const Block* operands, const Block& out,
                             int64_t rows, int64_t columns) const {
  alignas(64) int64_t registers[kRegisterWords];
  const auto value_of = [&](size_t term) {
    return Block{registers + term * capacity(), held_as(terms_[term].type), columns};
  };
  for (size_t i = 0; i < terms_.size(); ++i) {
    const Term& term = terms_[i];
    if (term.function == Function::anchor || term.function == Function::operand) {
      const Block& source = term.function == Function::anchor ? anchor : operands[term.operand];
      copy_block(source, value_of(i), rows, columns);
      continue;
    }
    const auto [a, b, c] = term.arguments;
    const int second = argument_count(term.function) > 1 ? b : a;
    compute(term, {value_of(a), value_of(second), value_of(c)}, value_of(i), rows * columns);
  }
  copy_block(value_of(terms_.size() - 1), out, rows, columns);
}

void IntegerInterpreter::compute(const Term& term, const std::array<Block, 3>& arguments,
                                 const Block& result, int64_t count) const {
  const auto& [x, y, z] = arguments;
  const bool is_real = result.type == DataType::float32;
  auto* const integers = elements_of<int64_t>(result);
  if (term.function == Function::literal) {
    if (is_real)
      std::fill_n(result.floats(), count, static_cast<float>(term.literal));
    else
      std::fill_n(integers, count, static_cast<int64_t>(term.literal));
  } else if (term.function == Function::cast) {
    convert_through(term.type, x, result, count);
  } else if (term.function == Function::select) {
    with_bits_of(result.type, [&]<class Bits>(Bits) {
      for (int64_t i = 0; i < count; ++i) {
        const Block& chosen = elements_of<int64_t>(x)[i] ? y : z;
        std::memcpy(elements_of<Bits>(result) + i, elements_of<Bits>(chosen) + i, sizeof(Bits));
      }
    });
  } else if (compares(term.function)) {
    if (x.type == DataType::float32)
      compare(term.function, x.floats(), y.floats(), count, integers);
    else
      compare(term.function, elements_of<int64_t>(x), elements_of<int64_t>(y), count, integers);
  } else if (is_real) {
    const Argument first{x.floats(), count, 1};
    const Argument second{y.floats(), count, 1};
    const Elementwise loop = routines_.elementwise(*real_operation(term.function));
    loop({first, second, first}, 1, count, result.floats(), count);
  } else {
    compute_integers(term.function, elements_of<int64_t>(x), elements_of<int64_t>(y), count,
                     integers);
    if (term.type != DataType::int64) convert_through(term.type, result, result, count);
  }
}

}  // namespace ingot::cpu
