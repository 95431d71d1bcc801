#include "ops/operator.h"

#include <algorithm>
#include <limits>

#include "core/limits.h"
#include "core/symbols.h"

namespace ingot::ops {

Call::Call(const Node& node, std::span<const Operand> inputs) : ShapeCall{node}, inputs(inputs) {
  as_symbolic_.reserve(inputs.size());
  for (const Operand& input : inputs) as_symbolic_.push_back(to_symbolic(input));
  operands = as_symbolic_;
}

Tensor Call::doubles(size_t input) const { return value(input).cast(DataType::float64); }

int64_t ShapeCall::length(size_t input) const {
  return has(input) ? count_of(sizes(input)).number() : 0;
}

Scalars ShapeCall::scalars(size_t input) const {
  if (!has(input)) return {};
  if (!varies(input)) return scalars_of(value(input));
  if (!operands[input].scalars.empty()) return operands[input].scalars;
  // No operator takes a longer list than Split, which has a size for each output.
  const auto longest = static_cast<int64_t>(std::max(2 * kMostAxes, node.outputs.size()));
  if (length(input) > longest) reject(input, fmt::format("have at most {} elements", longest));
  return unknown_scalars(*symbols, type(input), length(input));
}

Sizes ShapeCall::listed_sizes(size_t input) const {
  if (!varies(input)) return to_sizes(ints(input));
  Sizes list;
  for (const Scalar& scalar : scalars(input)) list.push_back(scalar.whole());
  return list;
}

Size ShapeCall::listed_size(size_t input) const {
  expect_one_element(input);
  return listed_sizes(input).front();
}

Size ShapeCall::unknown_size() const { return symbols->unknown(); }

Sizes ShapeCall::unknown_sizes(size_t rank) const {
  check_rank(rank);
  Sizes list;
  while (list.size() < rank) list.push_back(unknown_size());
  return list;
}

const Tensor& ShapeCall::value(size_t input) const {
  if (operands[input].value) return operands[input].value;
  const std::string message =
      fmt::format("the value of input '{}' is needed, but not known", node.inputs[input]);
  if (symbols) throw NotANumber(message);
  throw Error(message);
}

Ints ShapeCall::ints(size_t input) const {
  return has(input) ? to_vector<int64_t>(value(input)) : Ints{};
}

int64_t ShapeCall::integer(size_t input, int64_t fallback) const {
  expect_one_element(input);
  return has(input) ? ints(input).front() : fallback;
}

double ShapeCall::real(size_t input, double fallback) const {
  expect_one_element(input);
  return has(input) ? to_vector<double>(value(input)).front() : fallback;
}

int64_t ShapeCall::integer(std::string_view attribute, int64_t fallback) const {
  return node.get<int64_t>(attribute, fallback);
}

float ShapeCall::real(std::string_view attribute, float fallback) const {
  return node.get<float>(attribute, fallback);
}

bool ShapeCall::flag(std::string_view attribute, bool fallback) const {
  return integer(attribute, fallback) != 0;
}

Ints ShapeCall::ints(std::string_view attribute, const Ints& fallback) const {
  return node.get<Ints>(attribute, fallback);
}

std::string ShapeCall::text(std::string_view attribute, std::string_view fallback) const {
  return node.get<std::string>(attribute, std::string(fallback));
}

int64_t ShapeCall::count(std::string_view attribute, int64_t fallback) const {
  const int64_t value = fallback > 0 ? integer(attribute, fallback) : node.get<int64_t>(attribute);
  if (value < 1 || value > std::numeric_limits<int32_t>::max())
    fail("attribute '{}' is {}, but must be positive and below 2^31", attribute, value);
  return value;
}

size_t ShapeCall::axis(int64_t fallback) const {
  return resolve_axis(integer("axis", fallback), rank(0));
}

void ShapeCall::expect_rank(size_t input, size_t expected) const {
  if (has(input) && rank(input) != expected) reject(input, fmt::format("have rank {}", expected));
}

void ShapeCall::expect_least_rank(size_t input, size_t least) const {
  if (has(input) && rank(input) < least) reject(input, fmt::format("have rank {} or more", least));
}

void ShapeCall::expect_shape(size_t input, const Sizes& expected) const {
  const auto fits = [](Size size, Size wanted) {
    return wanted.is(kFree) || !surely_differ(size, wanted);
  };
  if (has(input) && !std::ranges::equal(sizes(input), expected, fits))
    reject(input, "be " + to_string(expected));
}

void ShapeCall::expect_one_element(size_t input) const {
  if (has(input) && surely_differ(count_of(sizes(input)), 1)) reject(input, "have one element");
}

void ShapeCall::expect_broadcast_to(size_t input, const Sizes& target) const {
  if (!has(input)) return;
  const auto fits = [](Size size, Size wanted) {
    return size.is(1) || !surely_differ(size, wanted);
  };
  const Sizes& own = sizes(input);
  if (own.size() > target.size() || !std::equal(own.rbegin(), own.rend(), target.rbegin(), fits))
    reject(input, "broadcast to " + to_string(target));
}

void ShapeCall::reject(size_t input, std::string_view requirement) const {
  fail("input '{}' is {}, but must {}", node.inputs[input], to_string(sizes(input)), requirement);
}

Types like_input(const ShapeCall& call) { return {{call.type(0), call.sizes(0)}}; }

Results pass_through(const Call& call) { return {call.value(0)}; }

std::vector<size_t> resolve_axes(const Ints& axes, size_t rank) {
  check_rank(rank);
  std::vector<size_t> resolved;
  for (const int64_t axis : axes) {
    resolved.push_back(resolve_axis(axis, rank));
    if (std::ranges::count(resolved, resolved.back()) > 1) fail("axis {} is named twice", axis);
  }
  return resolved;
}

}  // namespace ingot::ops
