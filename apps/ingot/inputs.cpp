#include "inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "npy.h"
#include "option_values.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

bool is_floating(DataType type) {
  const bool is_narrow_real = type >= DataType::bfloat16 && type < DataType::int4;
  return is_narrow_real || type == DataType::float32 || type == DataType::float16 ||
         type == DataType::float64;
}

const Binding& find_input(const Engine& engine, const std::string& name) {
  std::vector<std::string> quoted;
  for (const Binding& input : engine.inputs()) {
    if (input.name == name || (name.empty() && engine.inputs().size() == 1)) return input;
    quoted.push_back(fmt::format("'{}'", input.name));
  }
  const std::string names = fmt::to_string(fmt::join(quoted, ", "));
  if (name.empty())
    fail<UsageError>("--input needs NAME=FILE, as the model has the inputs {}", names);
  fail("there is no input '{}'; the model has {}", name, names);
}

Shape requested_shape(const Binding& input, const Options& options) {
  if (!options.shapes.empty() && options.shapes[0].contains(input.name))
    return options.shapes[0].at(input.name);
  Shape shape = input.default_shape;
  if (shape.empty()) return shape;
  if (options.batch > 0 && input.shape[0] != kFree && input.shape[0] != options.batch)
    fail("input '{}' is {}, so its batch is fixed and cannot be {}", input.name,
         to_string(input.shape), options.batch);
  if (options.batch > 0 || shape[0] == kFree) shape[0] = std::max<int64_t>(options.batch, 1);
  return shape;
}

/// Zeros would flatter a GPU, which draws less power on them. Wide integers are indices or masks,
/// for which 1 is safe.
Tensor random_values(DataType type, const Shape& shape, std::mt19937& generator) {
  const Tensor values(DataType::float32, shape);
  std::normal_distribution<float> normal;
  std::uniform_real_distribution<float> byte(1, 127);
  const bool is_byte = type == DataType::uint8 || type == DataType::int8;
  std::generate_n(values.data<float>(), values.size(), [&] {
    if (is_floating(type)) return normal(generator);
    if (is_byte) return byte(generator);
    return 1.0f;
  });
  return values.cast(type);
}

}  // namespace

Tensor converted(const Tensor& given, const Binding& input) {
  const Tensor result = given.cast(input.type);
  if (given.type() == input.type) return result;
  const Tensor before = given.cast(DataType::float64);
  const Tensor after = result.cast(DataType::float64);
  const bool rounds = is_floating(input.type);
  const auto is_held = [rounds](double value, double stored) {
    return rounds ? std::isinf(value) == std::isinf(stored) : value == stored;
  };
  const double* const values = before.data<double>();
  if (!std::equal(values, values + before.size(), after.data<double>(), is_held))
    fail("input '{}' is {}, which cannot hold the file's {} values", input.name,
         to_string(input.type), to_string(given.type()));
  return result;
}

Workload open_with_inputs(const Arguments& arguments) {
  Tensors files;
  for (const std::string& argument : arguments.inputs) {
    const auto [name, path] = name_and_value(argument);
    const bool is_new = files.emplace(name, read_npy(path)).second;
    if (!is_new) fail<UsageError>("--input gives '{}' twice", name);
  }
  Options options = arguments.options;
  if (!files.empty() && !files.contains("") && !is_plan_file(arguments.model)) {
    options.shapes.resize(1);
    for (const auto& [name, tensor] : files) options.shapes[0].emplace(name, tensor.shape());
  }

  Workload workload{Engine::open(arguments.model, options)};
  for (const auto& [name, tensor] : files) {
    const Binding& input = find_input(workload.engine, name);
    const bool is_new = workload.inputs.emplace(input.name, converted(tensor, input)).second;
    if (!is_new) fail<UsageError>("--input gives '{}' twice", input.name);
  }
  if (options.shapes.empty()) return workload;
  for (const auto& [name, shape] : options.shapes[0]) {
    const auto given = workload.inputs.find(find_input(workload.engine, name).name);
    if (given != workload.inputs.end() && given->second.shape() != shape)
      fail("--shape makes '{}' {}, but its file is {}", name, to_string(shape),
           to_string(given->second.shape()));
  }
  return workload;
}

void add_random_inputs(Workload& workload, const Options& options) {
  std::mt19937 generator;
  for (const Binding& input : workload.engine.inputs()) {
    if (workload.inputs.contains(input.name)) continue;
    const Shape shape = requested_shape(input, options);
    if (std::ranges::count(shape, kFree) > 0)
      fail("input '{0}' is {1}; give its sizes with --shape {0}=...", input.name,
           to_string(input.shape));
    workload.inputs[input.name] = random_values(input.type, shape, generator);
  }
  if (options.batch == 0) return;
  const auto has_batch = [&](const auto& input) {
    return !input.second.shape().empty() && input.second.shape()[0] == options.batch;
  };
  if (std::ranges::none_of(workload.inputs, has_batch))
    fail("--batch is {}, but --shape or --input gives the inputs another", options.batch);
}

bool has_all_shapes(const Workload& workload, const Options& options) {
  return std::ranges::all_of(workload.engine.inputs(), [&](const Binding& input) {
    return workload.inputs.contains(input.name) ||
           std::ranges::count(requested_shape(input, options), kFree) == 0;
  });
}

}  // namespace ingot::cli
