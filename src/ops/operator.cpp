#include "ops/operator.h"

#include <algorithm>
#include <limits>

#include "core/limits.h"

namespace ingot::ops {

const Tensor& Call::value(size_t input) const {
  if (!inputs[input].value) fail("the value of input '{}' is needed, but not known", node.inputs[input]);
  return inputs[input].value;
}

Tensor Call::doubles(size_t input) const { return value(input).cast(DataType::float64); }

Ints Call::ints(size_t input) const { return has(input) ? to_vector<int64_t>(value(input)) : Ints{}; }

int64_t Call::integer(size_t input, int64_t fallback) const {
  expect_one_element(input);
  return has(input) ? ints(input).front() : fallback;
}

double Call::real(size_t input, double fallback) const {
  expect_one_element(input);
  return has(input) ? *doubles(input).data<double>() : fallback;
}

int64_t Call::integer(std::string_view attribute, int64_t fallback) const {
  return node.get<int64_t>(attribute, fallback);
}

float Call::real(std::string_view attribute, float fallback) const { return node.get<float>(attribute, fallback); }

bool Call::flag(std::string_view attribute, bool fallback) const { return integer(attribute, fallback) != 0; }

Ints Call::ints(std::string_view attribute, const Ints& fallback) const { return node.get<Ints>(attribute, fallback); }

std::string Call::text(std::string_view attribute, std::string_view fallback) const {
  return node.get<std::string>(attribute, std::string(fallback));
}

int64_t Call::count(std::string_view attribute, int64_t fallback) const {
  const int64_t value = fallback > 0 ? integer(attribute, fallback) : node.get<int64_t>(attribute);
  if (value < 1 || value > std::numeric_limits<int32_t>::max())
    fail("attribute '{}' is {}, but must be positive and below 2^31", attribute, value);
  return value;
}

size_t Call::axis(int64_t fallback) const { return resolve_axis(integer("axis", fallback), rank(0)); }

void Call::expect_rank(size_t input, size_t expected) const {
  if (has(input) && rank(input) != expected) reject(input, fmt::format("have rank {}", expected));
}

void Call::expect_least_rank(size_t input, size_t least) const {
  if (has(input) && rank(input) < least) reject(input, fmt::format("have rank {} or more", least));
}

void Call::expect_shape(size_t input, const Shape& expected) const {
  const auto fits = [](int64_t size, int64_t wanted) { return wanted == kFree || size == wanted; };
  if (has(input) && !std::ranges::equal(shape(input), expected, fits)) reject(input, "be " + to_string(expected));
}

void Call::expect_one_element(size_t input) const {
  if (has(input) && element_count(shape(input)) != 1) reject(input, "have one element");
}

void Call::expect_broadcast_to(size_t input, const Shape& target) const {
  if (!has(input)) return;
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  if (rank(input) > target.size() || !std::equal(shape(input).rbegin(), shape(input).rend(), target.rbegin(), fits))
    reject(input, "broadcast to " + to_string(target));
}

void Call::reject(size_t input, std::string_view requirement) const {
  fail("input '{}' is {}, but must {}", node.inputs[input], to_string(shape(input)), requirement);
}

Types like_input(const Call& call) { return {{call.type(0), call.shape(0)}}; }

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
