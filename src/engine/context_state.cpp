#include "engine/context_state.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/shape.h"

namespace ingot {
namespace {

/// Besides one for each stage, so that going back to a recent shape records nothing anew.
constexpr size_t kSpareRunners = 7;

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

void check_has_shape(const std::string& input, const Shape& shape) {
  if (has_free_size(shape)) fail("input '{}' is {}: give its shape first", input, to_string(shape));
}

/// An empty tensor needs no address.
template <class ShapeAt>
void check_is_bound(const std::vector<Binding>& bindings, const std::vector<void*>& addresses,
                    std::string_view role, ShapeAt shape_at) {
  for (size_t i = 0; i < bindings.size(); ++i)
    if (!addresses[i] && element_count(shape_at(i)) > 0)
      fail("{} '{}' is not bound", role, bindings[i].name);
}

[[noreturn]] void refuse_bound_output(const std::string& name) {
  fail("the sizes of output '{}' depend on the data, so it cannot go to bound memory; use run()",
       name);
}

/// Runs a stage on reference kernels. Its inputs have no declared types: they are whatever arrives.
std::vector<Tensor> evaluate_alone(Graph graph, const Tensors& inputs, std::vector<double>* times) {
  for (GraphInput& input : graph.inputs)
    input = {input.name, inputs.at(input.name).type(), inputs.at(input.name).shape()};
  const auto start = std::chrono::steady_clock::now();
  std::vector<Tensor> outputs = evaluate(graph, inputs);
  if (times)
    times->push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
  return outputs;
}

}  // namespace

Context::State::State(std::shared_ptr<Engine::State> engine)
    : engine_(std::move(engine)),
      stream_(engine_->processor().create_stream(StreamKind::after_default)),
      input_addresses_(engine_->bindings().inputs.size()),
      output_addresses_(engine_->bindings().outputs.size()),
      runners_(engine_->stages().size() + kSpareRunners) {
  for (const Binding& input : engine_->bindings().inputs) shapes_.push_back(input.default_shape);
}

void Context::State::bind(const std::string& name, void* address) {
  const Bindings& bindings = engine_->bindings();
  const std::optional<size_t> input = position(bindings.inputs, name),
                              output = position(bindings.outputs, name);
  if (!input && !output) fail_unknown(bindings, name);
  const size_t alignment =
      is_on_cpu() ? size_of((input ? bindings.inputs[*input] : bindings.outputs[*output]).type)
                  : 16;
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
  settled_.reset();
  current_ = nullptr;
}

bool Context::State::has_stages() const {
  return engine_->stages().size() > 1 || engine_->stages().front().is_data_dependent;
}

TensorType Context::State::type_of(const std::string& name) {
  const Bindings& bindings = engine_->bindings();
  if (const auto input = position(bindings.inputs, name))
    return {bindings.inputs[*input].type, shapes_[*input]};
  const std::optional<size_t> output = position(bindings.outputs, name);
  if (!output) fail_unknown(bindings, name);
  const Binding& declared = bindings.outputs[*output];
  if (std::ranges::any_of(shapes_, has_free_size)) return {declared.type, declared.shape};
  if (!has_stages()) return program().output_types[*output];
  if (!settled_) {
    Shapes shapes;
    for (size_t i = 0; i < shapes_.size(); ++i) shapes[bindings.inputs[i].name] = shapes_[i];
    settled_.emplace(engine_->graph(), shapes);
  }
  return {declared.type, settled_->outputs[*output].default_shape};
}

void Context::State::set_arena(void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % (is_on_cpu() ? 16 : 256) != 0)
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
  const bool is_too_small = callers_arena_bytes_ < program.schedule.arena_bytes;
  // The caller cannot know what a later stage will need.
  if (!callers_arena_ || (is_too_small && has_stages()))
    return reserve(own_arena_, program.schedule.arena_bytes);
  if (is_too_small)
    fail("the arena that was given has {} bytes, but these shapes need {}", callers_arena_bytes_,
         program.schedule.arena_bytes);
  return callers_arena_;
}

const std::shared_ptr<Runner>& Context::State::runner_for(size_t stage,
                                                          const std::vector<Operand>& inputs) {
  current_ = nullptr;
  is_located_ = false;
  return runners_.get(program_key(stage, inputs), [&] {
    return std::make_shared<Runner>(*engine_, engine_->program(stage, inputs));
  });
}

Runner& Context::State::current(StreamHandle stream) {
  if (current_) return *current_;
  const Stage& stage = engine_->stages().front();
  if (stage.is_data_dependent)
    fail("the shapes in this model depend on the data, so it has no fixed steps");
  std::vector<Operand> inputs;
  for (size_t i = 0; i < stage.graph.inputs.size(); ++i) {
    const std::string& name = stage.graph.inputs[i].name;
    Operand& input = inputs.emplace_back(Operand{type_of(name)});
    check_has_shape(name, input.shape);
    if (!stage.by_value[i]) continue;
    const void* address = input_addresses_[input_position(engine_->bindings(), name)];
    input.value = Tensor(input.type, input.shape);
    if (!address && input.value.size() > 0)
      fail("the values of input '{}' decide a shape: bind it first", name);
    engine_->processor().copy(input.value.data(), address, input.value.bytes(), stream);
    engine_->processor().synchronize(stream);
  }
  const std::shared_ptr<Runner>& runner = runner_for(0, inputs);
  if (std::ranges::count(stage.by_value, true) == 0) current_ = runner;
  return *runner;
}

Runner& Context::State::bound_runner(StreamHandle stream) {
  Runner& runner = current(stream);
  if (is_located_) return runner;
  check_is_bound(engine_->bindings().inputs, input_addresses_, "input",
                 [&](size_t i) { return shapes_[i]; });
  check_is_bound(engine_->bindings().outputs, output_addresses_, "output",
                 [&](size_t i) { return runner.program().output_types[i].shape; });
  runner.locate(arena_for(runner.program()), input_addresses_, output_addresses_);
  is_located_ = true;
  return runner;
}

void Context::State::report_bad_indices() {
  runners_.for_each([](const std::shared_ptr<Runner>& runner) { runner->report_bad_indices(); });
  for (const std::shared_ptr<Runner>& runner : captured_runners_) runner->report_bad_indices();
}

void Context::State::capture(StreamHandle stream) {
  constexpr std::string_view kRefusal = "this run cannot be captured, as it waits for the GPU";
  if (has_stages()) fail("{}: the data decides a shape in the model", kRefusal);
  const Stage& stage = engine_->stages().front();
  for (size_t i = 0; i < stage.by_value.size(); ++i)
    if (stage.by_value[i])
      fail("{}: the values of input '{}' decide a shape", kRefusal, stage.graph.inputs[i].name);
  Runner& runner = bound_runner(stream);
  if (const Step* step = runner.first_host_step())
    fail("{}: {} runs on the host", kRefusal, step->as<Opaque>()->node.title());
  captured_arenas_.insert(own_arena_.memory);
  captured_runners_.insert(current_);
  runner.enqueue(stream);
}

void Context::State::enqueue(StreamHandle stream) {
  report_bad_indices();
  if (engine_->processor().is_capturing(stream)) return capture(stream);
  if (has_stages()) return run_through_host(stream);
  bound_runner(stream).enqueue(stream);
  if (is_on_cpu()) report_bad_indices();
}

void Context::State::synchronize(StreamHandle stream) {
  engine_->processor().synchronize(stream);
  report_bad_indices();
}

std::vector<double> Context::State::profile() {
  if (!has_stages()) return bound_runner(own_stream()).profile(own_stream());
  std::vector<double> times;
  run_through_host(own_stream(), &times);
  return times;
}

void Context::State::run_through_host(StreamHandle stream, std::vector<double>* times) {
  const auto& [input_bindings, output_bindings] = engine_->bindings();
  std::vector<Shape> output_shapes;
  for (size_t i = 0; i < shapes_.size(); ++i) check_has_shape(input_bindings[i].name, shapes_[i]);
  for (const Binding& output : output_bindings)
    if (has_free_size(output_shapes.emplace_back(type_of(output.name).shape)))
      refuse_bound_output(output.name);
  check_is_bound(input_bindings, input_addresses_, "input", [&](size_t i) { return shapes_[i]; });
  check_is_bound(output_bindings, output_addresses_, "output",
                 [&](size_t i) { return output_shapes[i]; });

  Processor& processor = engine_->processor();
  Tensors inputs;
  for (size_t i = 0; i < shapes_.size(); ++i) {
    const Tensor& input = inputs[input_bindings[i].name] =
        Tensor(input_bindings[i].type, shapes_[i]);
    processor.copy(input.data(), input_addresses_[i], input.bytes(), stream);
  }
  processor.synchronize(stream);
  const Tensors outputs = run(inputs, times);
  // A scalar has no size to call free, so its shape was only a guess.
  for (size_t i = 0; i < output_shapes.size(); ++i) {
    const auto& [name, output] = *outputs.find(output_bindings[i].name);
    if (output.shape() != output_shapes[i] || output.type() != output_bindings[i].type)
      refuse_bound_output(name);
  }
  for (size_t i = 0; i < output_shapes.size(); ++i) {
    const Tensor& output = outputs.at(output_bindings[i].name);
    processor.copy(output_addresses_[i], output.data(), output.bytes(), stream);
  }
  processor.synchronize(stream);
}

std::vector<Tensor> Context::State::run_stage(size_t index, const Tensors& tensors,
                                              std::vector<double>* times) {
  const Stage& stage = engine_->stages()[index];
  std::vector<Operand> inputs;
  Tensors read;
  for (size_t i = 0; i < stage.graph.inputs.size(); ++i) {
    const Tensor& tensor = read[stage.graph.inputs[i].name] =
        tensors.at(stage.graph.inputs[i].name);
    inputs.push_back(
        {{tensor.type(), tensor.shape()}, stage.by_value[i] ? tensor.clone() : Tensor()});
  }
  if (stage.is_data_dependent) return evaluate_alone(stage.graph, read, times);

  Runner& runner = *runner_for(index, inputs);
  std::vector<Tensor> all;
  for (const GraphInput& input : stage.graph.inputs) all.push_back(read[input.name]);
  for (const TensorType& output : runner.program().output_types)
    all.emplace_back(output.type, output.shape);

  Processor& processor = engine_->processor();
  const bool is_staged = !is_on_cpu();
  staging_.resize(std::max(staging_.size(), all.size()));
  std::vector<void*> addresses;
  for (size_t i = 0; i < all.size(); ++i)
    addresses.push_back(is_staged ? reserve(staging_[i], all[i].bytes()) : all[i].data());
  runner.locate(arena_for(runner.program()), std::span(addresses).first(inputs.size()),
                std::span(addresses).subspan(inputs.size()));

  for (size_t i = 0; is_staged && i < inputs.size(); ++i)
    processor.copy(addresses[i], all[i].data(), all[i].bytes(), own_stream());
  if (times && index == 0)
    *times = runner.profile(own_stream());
  else
    runner.enqueue(own_stream());
  for (size_t i = inputs.size(); is_staged && i < all.size(); ++i)
    processor.copy(all[i].data(), addresses[i], all[i].bytes(), own_stream());
  synchronize(own_stream());
  return {all.begin() + static_cast<ptrdiff_t>(inputs.size()), all.end()};
}

Tensors Context::State::run(const Tensors& inputs, std::vector<double>* times) {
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
    const std::vector<Tensor> results = run_stage(stage, tensors, times);
    for (size_t i = 0; i < results.size(); ++i)
      tensors[engine_->stages()[stage].graph.outputs[i]] = results[i];
  }
  for (const std::string& name : graph.outputs) {
    const Tensor& result = tensors.contains(name) ? tensors[name] : graph.constants.at(name);
    // A reference kernel may hand back its input or a constant, which the caller must not be able
    // to change.
    outputs[name] = has_stages() ? result.clone() : result;
  }
  return outputs;
}

}  // namespace ingot
