#include "batch_probe.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

#include "api.h"

namespace ingot::triton {
namespace {

/// For a size that nothing gives: it suits both images, which are halved five times, and texts.
constexpr int64_t kProbedSize = 64;
/// Kernels may add in another order for another row.
constexpr float kRoundingShare = 0.01f;

/// One of three made-up requests, each with larger values than the one before.
enum class Row { a, b, c };

bool is_real(DataType type) {
  using enum DataType;
  return type == float32 || type == float16 || type == bfloat16 || type == float64;
}

Shape probed_shape(const Binding& input, const Shapes& shapes) {
  const auto given = shapes.find(input.name);
  const bool is_given = given != shapes.end() && given->second.size() == input.shape.size();
  Shape shape = input.default_shape;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (is_given && shape[axis] == kFree) shape[axis] = given->second[axis];
  std::ranges::replace(shape, kFree, kProbedSize);
  shape.front() = 2;
  return shape;
}

Tensor made_up(DataType type, const Shape& shape, Row first, Row second) {
  const Tensor values(DataType::float32, shape);
  float* next = values.data<float>();
  for (const Row row : {first, second}) {
    const int number = static_cast<int>(row);
    std::minstd_rand random(number + 1);
    std::uniform_real_distribution<float> real(0, 1 + number);
    // Other types are most likely indices or masks, for which 0 and 1 are safe.
    std::bernoulli_distribution bit(number / 2.0);
    next = std::generate_n(next, values.size() / 2,
                           [&] { return is_real(type) ? real(random) : bit(random); });
  }
  return values.cast(type);
}

std::span<const float> row_of(const Tensor& values, int row) {
  const size_t count = values.size() / 2;
  return {values.data<float>() + row * count, count};
}

bool are_same(std::span<const float> x, std::span<const float> y) {
  return std::ranges::equal(as_bytes(x), as_bytes(y));
}

bool are_close(std::span<const float> x, std::span<const float> y) {
  float largest = 0;
  for (const float value : x) largest = std::fmax(largest, std::abs(value));
  return std::ranges::equal(x, y, [&](float a, float b) {
    return !(std::abs(a - b) > kRoundingShare * largest);  // a NaN says nothing
  });
}

void check_has_free_batch(const std::vector<Binding>& bindings) {
  for (const Binding& binding : bindings)
    if (binding.shape.empty() || binding.shape.front() != kFree)
      fail("'{}' is {}, with no free batch", binding.name, to_string(binding.shape));
}

void check_rows_are_independent(const Engine& engine, const Shapes& shapes) {
  Context context = engine.create_context();
  const auto run = [&](Row first, Row second) {
    Tensors inputs;
    for (const Binding& input : engine.inputs())
      inputs[input.name] = made_up(input.type, probed_shape(input, shapes), first, second);
    Tensors outputs = context.run(inputs);
    for (auto& [name, output] : outputs) {
      if (output.shape().front() != 2)
        fail("output '{}' is {} for a batch of 2", name, to_string(output.shape()));
      output = output.cast(DataType::float32);
    }
    return outputs;
  };
  const Tensors ab = run(Row::a, Row::b);
  const Tensors ac = run(Row::a, Row::c);
  const Tensors cb = run(Row::c, Row::b);
  for (const Binding& output : engine.outputs()) {
    const std::string& name = output.name;
    const bool ignores_neighbours = are_same(row_of(ab.at(name), 0), row_of(ac.at(name), 0)) &&
                                    are_same(row_of(ab.at(name), 1), row_of(cb.at(name), 1));
    if (!ignores_neighbours) fail("a row of output '{}' depends on the other rows", name);
    if (!are_close(row_of(ac.at(name), 1), row_of(cb.at(name), 0)))
      fail("a row of output '{}' depends on its place in the batch", name);
  }
}

}  // namespace

std::optional<std::string> obstacle_to_batching(const Engine& engine, const Shapes& shapes) {
  try {
    check_has_free_batch(engine.inputs());
    check_has_free_batch(engine.outputs());
    check_rows_are_independent(engine, shapes);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace ingot::triton
