#include "engine/context_state.h"

#include <algorithm>

#include "core/shape.h"

namespace ingot {
namespace {

std::optional<size_t> position(const std::vector<Binding>& bindings, const std::string& name) {
  const auto found = std::ranges::find(bindings, name, &Binding::name);
  return found == bindings.end() ? std::nullopt : std::optional<size_t>(found - bindings.begin());
}

std::string names_of(const std::vector<Binding>& bindings) {
  std::vector<std::string> names;
  for (const Binding& binding : bindings) names.push_back(binding.name);
  return quoted_list(names);
}

[[noreturn]] void fail_unknown(const Bindings& bindings, const std::string& name) {
  fail("there is no binding '{}'; the inputs are {} and the outputs {}", name,
       names_of(bindings.inputs), names_of(bindings.outputs));
}

size_t input_position(const Bindings& bindings, const std::string& name) {
  if (const auto input = position(bindings.inputs, name)) return *input;
  fail("there is no input '{}'; the inputs are {}", name, names_of(bindings.inputs));
}

std::vector<Shape> default_shapes(const std::vector<Binding>& inputs) {
  std::vector<Shape> shapes;
  for (const Binding& input : inputs) shapes.push_back(input.default_shape);
  return shapes;
}

}  // namespace

Context::State::State(std::shared_ptr<Engine::State> engine)
    : engine_(std::move(engine)),
      execution_(engine_->executable(), default_shapes(engine_->bindings().inputs)) {}

void Context::State::bind(const std::string& name, void* address) {
  const Bindings& bindings = engine_->bindings();
  const std::optional<size_t> input = position(bindings.inputs, name);
  const std::optional<size_t> output = position(bindings.outputs, name);
  if (!input && !output) fail_unknown(bindings, name);
  const Binding& binding = input ? bindings.inputs[*input] : bindings.outputs[*output];
  const size_t alignment = engine_->processor().is_cpu() ? size_of(binding.type) : 16;
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
    fail("the address for '{}' is not a multiple of {}", name, alignment);
  if (input) execution_.bind_input(*input, address);
  if (output) execution_.bind_output(*output, address);
}

void Context::State::set_shape(const std::string& input, const Shape& shape) {
  execution_.set_shape(input_position(engine_->bindings(), input), shape);
}

TensorType Context::State::type_of(const std::string& name) {
  const Bindings& bindings = engine_->bindings();
  const std::vector<Shape>& shapes = execution_.input_shapes();
  const std::optional<size_t> input = position(bindings.inputs, name);
  if (input) return {bindings.inputs[*input].type, shapes[*input]};
  const std::optional<size_t> output = position(bindings.outputs, name);
  if (!output) fail_unknown(bindings, name);
  const Binding& declared = bindings.outputs[*output];
  if (std::ranges::any_of(shapes, has_free_size)) return {declared.type, declared.shape};
  return execution_.output_type(*output);
}

Shape Context::State::max_shape(const std::string& name) {
  const Shape shape = type_of(name).shape;
  const std::optional<size_t> output = position(engine_->bindings().outputs, name);
  const bool lacks_input_shapes = std::ranges::any_of(execution_.input_shapes(), has_free_size);
  return !output || lacks_input_shapes ? shape : execution_.max_shape(*output);
}

Shape Context::State::result_shape(const std::string& output) {
  const std::vector<Binding>& outputs = engine_->bindings().outputs;
  const std::optional<size_t> index = position(outputs, output);
  if (!index) fail("there is no output '{}'; the outputs are {}", output, names_of(outputs));
  return execution_.result_shape(*index);
}

}  // namespace ingot
