#include "backend/cuda/tactics/formula_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "backend/cuda/tactics/source_writer.h"
#include "core/types.h"

namespace ingot::cuda {
namespace {

bool reads(const Term& term, int index) {
  return std::ranges::count(std::span(term.arguments.data(), argument_count(term.function)),
                            index) > 0;
}

std::string cast_source(const Term& term, DataType from) {
  const bool is_narrow_integer =
      !is_floating(term.type) && term.type != DataType::boolean && size_of(term.type) < sizeof(int);
  const bool needs_clamp = is_narrow_integer && is_floating(from);
  return fmt::format("{}<{}>(t{})", needs_clamp ? "exact::truncate" : "convert",
                     device_type(term.type), term.arguments[0]);
}

/// What `user`, which has two arguments, takes beside the term at `index`.
int other_argument(const Term& user, int index) {
  return user.arguments[user.arguments[0] == index ? 1 : 0];
}

/// Whether the term has users, and all of them pass the test.
template <class Test>
bool is_used_only(const std::vector<Term>& terms, int index, Test test) {
  const auto allows = [&](const Term& user) { return !reads(user, index) || test(user); };
  return index + 1 < std::ssize(terms) && std::ranges::all_of(terms, allows);
}

/// Whether the one term is the other, or that times something.
bool is_multiple(const std::vector<Term>& terms, int index, int of) {
  return index == of || (terms[index].function == Function::mul && reads(terms[index], of));
}

/// Whether the sigmoid is that of x * sigmoid(x * y), as in SiLU.
bool is_sigmoid_gate(const std::vector<Term>& terms, int index) {
  return is_used_only(terms, index, [&](const Term& user) {
    return user.function == Function::mul &&
           is_multiple(terms, terms[index].arguments[0], other_argument(user, index));
  });
}

/// Whether the erf is that of x * a * (erf(x * b) + 1), as GELU is lowered.
bool is_erf_gate(const std::vector<Term>& terms, int index) {
  const Term& inside = terms[terms[index].arguments[0]];
  if (inside.function != Function::mul || terms[inside.arguments[1]].function != Function::literal)
    return false;
  return is_used_only(terms, index, [&](const Term& sum) {
    if (sum.function != Function::add) return false;
    const Term& addend = terms[other_argument(sum, index)];
    const auto position = static_cast<int>(&sum - terms.data());
    const auto multiplies_by_x = [&](const Term& user) {
      return user.function == Function::mul &&
             is_multiple(terms, other_argument(user, position), inside.arguments[0]);
    };
    return addend.function == Function::literal && addend.literal == 1 &&
           is_used_only(terms, position, multiplies_by_x);
  });
}

/// The namespace of functions.cuh that has the quickest form that will do.
std::string_view approximation_of(const std::vector<Term>& terms, int index) {
  switch (terms[index].function) {
    case Function::exp: return "fast";
    case Function::sigmoid: return is_sigmoid_gate(terms, index) ? "gate" : "fast";
    case Function::erf: return is_erf_gate(terms, index) ? "gate" : "fast";
    default: return "exact";
  }
}

std::string term_source(const std::vector<Term>& terms, size_t index, bool may_approximate) {
  const Term& term = terms[index];
  const std::string type = device_type(term.type);
  switch (term.function) {
    case Function::anchor: return "anchor";
    case Function::operand: return fmt::format("x{}", term.operand);
    case Function::literal: return literal(term.literal, term.type);
    case Function::cast: return cast_source(term, terms[term.arguments[0]].type);
    case Function::saturate:
      return fmt::format("exact::saturate<{}>(t{})", type, term.arguments[0]);
    default: break;
  }
  const std::span arguments(term.arguments.data(), argument_count(term.function));
  return fmt::format("{}::{}(t{})",
                     may_approximate ? approximation_of(terms, static_cast<int>(index)) : "exact",
                     to_string(term.function), fmt::join(arguments, ", t"));
}

}  // namespace

std::string literal(double value, DataType type) {
  if (type == DataType::float64)
    return fmt::format("__longlong_as_double({})", std::bit_cast<int64_t>(value));
  if (computed_as(type) != DataType::float32)
    return fmt::format("static_cast<{}>({})", device_type(type), static_cast<int64_t>(value));
  const auto real = static_cast<float>(value);
  if (std::isfinite(real)) return fmt::format("{:.8e}f", real);
  return fmt::format("__uint_as_float({:#x}u)", std::bit_cast<uint32_t>(real));
}

std::string formula_source(const Step& step) {
  std::string parameters;
  for (size_t i = 0; i < step.operands.size(); ++i)
    parameters += fmt::format(", {} x{}", device_type(computed_as(step.operands[i].type)), i);

  const std::vector<Term>& terms = step.epilogue.terms;
  const DataType stored = step.output().type;
  // Storing then clamps, four values at a time.
  const bool ends_unclamped =
      terms.back().function == Function::saturate && terms.back().type == stored;
  const bool may_approximate = computed_as(stored) != stored || ends_unclamped;
  std::string body;
  for (size_t i = 0; i < terms.size(); ++i) {
    const bool is_unclamped = ends_unclamped && i + 1 == terms.size();
    body += fmt::format("const {} t{} = {}; ", is_unclamped ? "auto" : device_type(terms[i].type),
                        i, term_source(terms, i, may_approximate));
  }
  return fmt::format("template <class A> static auto value(A anchor{}) {{ {}return t{}; }}",
                     parameters, body, terms.size() - 1);
}

}  // namespace ingot::cuda
