#include "engine/context_state.h"

#include <algorithm>
#include <utility>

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
  fail("there is no binding '{}'; the inputs are {} and the outputs {}", name, names_of(bindings.inputs),
       names_of(bindings.outputs));
}

size_t input_position(const Bindings& bindings, const std::string& name) {
  if (const auto input = position(bindings.inputs, name)) return *input;
  fail("there is no input '{}'; the inputs are {}", name, names_of(bindings.inputs));
}

/// Runs a stage on reference kernels. Its inputs have no declared types: they are whatever arrives.
std::vector<Tensor> evaluate_alone(Graph graph, const Tensors& inputs) {
  for (GraphInput& input : graph.inputs)
    input = {input.name, inputs.at(input.name).type(), inputs.at(input.name).shape()};
  return evaluate(graph, inputs);
}

}  // namespace

Context::State::State(std::shared_ptr<Engine::State> engine)
    : engine_(std::move(engine)),
      stream_(engine_->processor().create_stream()),
      input_addresses_(engine_->bindings().inputs.size()),
      output_addresses_(engine_->bindings().outputs.size()),
      runners_(7 + engine_->stages().size()) {
  for (const Binding& input : engine_->bindings().inputs) shapes_.push_back(input.default_shape);
}

void Context::State::bind(const std::string& name, void* address) {
  const Bindings& bindings = engine_->bindings();
  const std::optional<size_t> input = position(bindings.inputs, name), output = position(bindings.outputs, name);
  if (!input && !output) fail_unknown(bindings, name);
  const bool on_gpu = engine_->processor().device().kind == Device::Kind::cuda;
  const size_t alignment = on_gpu ? 16 : size_of(input ? bindings.inputs[*input].type : bindings.outputs[*output].type);
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0)
    fail("the address for '{}' is not a multiple of {}", name, alignment);
  if (input) is_located_ &= std::exchange(input_addresses_[*input], address) == address;
  if (output) is_located_ &= std::exchange(output_addresses_[*output], address) == address;
}

void Context::State::set_shape(const std::string& input, const Shape& shape) {
  const size_t index = input_position(engine_->bindings(), input);
  check_shape(engine_->graph().inputs[index], shape);
  if (shapes_[index] == shape) return;
  shapes_[index] = shape;
  current_ = nullptr;
}

bool Context::State::depends_on_data() const {
  return engine_->stages().size() > 1 || engine_->stages().front().is_data_dependent;
}

TensorType Context::State::type_of(const std::string& name) {
  const Bindings& bindings = engine_->bindings();
  if (const auto input = position(bindings.inputs, name)) return {bindings.inputs[*input].type, shapes_[*input]};
  const std::optional<size_t> output = position(bindings.outputs, name);
  if (!output) fail_unknown(bindings, name);
  if (depends_on_data() || std::ranges::any_of(shapes_, has_free_size))
    return {bindings.outputs[*output].type, bindings.outputs[*output].shape};
  return program().output_types[*output];
}

void Context::State::set_arena(void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % (engine_->processor().device().kind == Device::Kind::cuda ? 256 : 16) != 0)
    fail("the arena's address is not aligned");
  callers_arena_ = address;
  callers_arena_bytes_ = bytes;
  if (address) own_arena_ = {};
  is_located_ = false;
}

void* Context::State::reserve(Block& block, size_t bytes) {
  if (!block.memory || block.bytes < bytes) {
    block = {};
    block = {engine_->processor().allocate(bytes, MemoryKind::device), bytes};
  }
  return block.memory.get();
}

void* Context::State::arena_for(const Program& program) {
  if (!callers_arena_) return reserve(own_arena_, program.placement.bytes);
  if (callers_arena_bytes_ < program.placement.bytes)
    fail("the arena that was given has {} bytes, but these shapes need {}", callers_arena_bytes_,
         program.placement.bytes);
  return callers_arena_;
}

Runner& Context::State::runner_for(size_t stage, const std::vector<Operand>& inputs) {
  current_ = nullptr;
  is_located_ = false;
  return *runners_.get(program_key(stage, inputs),
                       [&] { return std::make_unique<Runner>(*engine_, engine_->program(stage, inputs)); });
}

Runner& Context::State::current(StreamHandle stream) {
  if (current_) return *current_;
  const Stage& stage = engine_->stages().front();
  if (stage.is_data_dependent) fail("the shapes in this model depend on the data, so it has no fixed steps");
  std::vector<Operand> inputs;
  for (size_t i = 0; i < stage.graph.inputs.size(); ++i) {
    const std::string& name = stage.graph.inputs[i].name;
    Operand& input = inputs.emplace_back(Operand{type_of(name)});
    if (has_free_size(input.shape)) fail("input '{}' is {}: give its shape first", name, to_string(input.shape));
    if (!stage.by_value[i]) continue;
    const void* address = input_addresses_[input_position(engine_->bindings(), name)];
    input.value = Tensor(input.type, input.shape);
    if (!address && input.value.size() > 0) fail("the values of input '{}' decide a shape: bind it first", name);
    engine_->processor().copy(input.value.data(), address, input.value.bytes(), stream);
    engine_->processor().synchronize(stream);
  }
  Runner& runner = runner_for(0, inputs);
  if (std::ranges::count(stage.by_value, true) == 0) current_ = &runner;
  return runner;
}

Runner& Context::State::bound_runner(StreamHandle stream) {
  if (depends_on_data())
    fail("the sizes of this model's outputs depend on the data, so it cannot write to bound memory; use run()");
  Runner& runner = current(stream);
  if (is_located_) return runner;
  const Bindings& bindings = engine_->bindings();
  for (size_t i = 0; i < bindings.inputs.size(); ++i)
    if (!input_addresses_[i] && element_count(shapes_[i]) > 0) fail("input '{}' is not bound", bindings.inputs[i].name);
  for (size_t i = 0; i < bindings.outputs.size(); ++i)
    if (!output_addresses_[i] && element_count(runner.program().output_types[i].shape) > 0)
      fail("output '{}' is not bound", bindings.outputs[i].name);
  runner.locate(arena_for(runner.program()), input_addresses_, output_addresses_);
  is_located_ = true;
  return runner;
}

std::vector<Tensor> Context::State::run_stage(size_t index, const Tensors& tensors) {
  const Stage& stage = engine_->stages()[index];
  std::vector<Operand> inputs;
  Tensors read;
  for (size_t i = 0; i < stage.graph.inputs.size(); ++i) {
    const Tensor& tensor = read[stage.graph.inputs[i].name] = tensors.at(stage.graph.inputs[i].name);
    inputs.push_back({{tensor.type(), tensor.shape()}, stage.by_value[i] ? tensor.clone() : Tensor()});
  }
  if (stage.is_data_dependent) return evaluate_alone(stage.graph, read);

  Runner& runner = runner_for(index, inputs);
  std::vector<Tensor> all;
  for (const GraphInput& input : stage.graph.inputs) all.push_back(read[input.name]);
  for (const TensorType& output : runner.program().output_types) all.emplace_back(output.type, output.shape);

  Processor& processor = engine_->processor();
  const bool is_staged = processor.device().kind != Device::Kind::cpu;
  staging_.resize(std::max(staging_.size(), all.size()));
  std::vector<void*> addresses;
  for (size_t i = 0; i < all.size(); ++i)
    addresses.push_back(is_staged ? reserve(staging_[i], all[i].bytes()) : all[i].data());
  runner.locate(arena_for(runner.program()), std::span(addresses).first(inputs.size()),
                std::span(addresses).subspan(inputs.size()));

  for (size_t i = 0; is_staged && i < inputs.size(); ++i)
    processor.copy(addresses[i], all[i].data(), all[i].bytes(), own_stream());
  runner.enqueue(own_stream());
  for (size_t i = inputs.size(); is_staged && i < all.size(); ++i)
    processor.copy(all[i].data(), addresses[i], all[i].bytes(), own_stream());
  processor.synchronize(own_stream());
  return {all.begin() + static_cast<ptrdiff_t>(inputs.size()), all.end()};
}

Tensors Context::State::run(const Tensors& inputs) {
  const Graph& graph = engine_->graph();
  for (const auto& [name, tensor] : inputs) input_position(engine_->bindings(), name);
  for (const GraphInput& input : graph.inputs) {
    const auto given = inputs.find(input.name);
    if (given == inputs.end() || !given->second) fail("input '{}' is missing", input.name);
    if (given->second.type() != input.type)
      fail("input '{}' is {}, but the model takes {}", input.name, to_string(given->second.type()),
           to_string(input.type));
    check_shape(input, given->second.shape());
  }

  Tensors tensors = inputs, outputs;
  for (size_t stage = 0; stage < engine_->stages().size(); ++stage) {
    const std::vector<Tensor> results = run_stage(stage, tensors);
    for (size_t i = 0; i < results.size(); ++i) tensors[engine_->stages()[stage].graph.outputs[i]] = results[i];
  }
  for (const std::string& name : graph.outputs) {
    const Tensor& result = tensors.contains(name) ? tensors[name] : graph.constants.at(name);
    // A reference kernel may hand back its input or a constant, which the caller must not be able to change.
    outputs[name] = depends_on_data() ? result.clone() : result;
  }
  return outputs;
}

}  // namespace ingot
