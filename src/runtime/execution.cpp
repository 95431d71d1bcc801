#include "runtime/execution.h"

#include <algorithm>

#include "core/shape.h"
#include "core/types.h"
#include "shapes/bindings.h"
#include "shapes/free_shapes.h"

namespace ingot {
namespace {

void check_has_shape(const std::string& input, const Shape& shape) {
  if (has_free_size(shape)) fail("input '{}' is {}: give its shape first", input, to_string(shape));
}

void copy_on_host(void* to, const void* from, size_t bytes) {
  if (to != from) std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
}

/// Whether a GPU had better write the output to the host's memory itself, which spares the 6 us of
/// a copy: it is small, and one kernel of ours writes it and none reads it.
bool suits_mapped_memory(const Program& program, size_t output) {
  constexpr size_t kMostBytes = 16 << 10;
  const auto storage = std::ranges::find_if(program.storage, [&](const Storage& each) {
    return each.kind == Storage::Kind::output && each.binding == output;
  });
  if (storage == program.storage.end() || storage->bytes > kMostBytes) return false;
  return storage->first_use == storage->last_use &&
         std::ranges::all_of(program.tasks, [](const Program::Task& task) { return !task.opaque; });
}

/// In the graph's order.
std::vector<Tensor> checked_inputs(const Graph& graph, const Tensors& inputs) {
  std::vector<std::string> names;
  for (const GraphInput& input : graph.inputs) names.push_back(input.name);
  const std::set<std::string_view> known(names.begin(), names.end());
  for (const auto& [name, tensor] : inputs)
    if (!known.contains(name))
      fail("there is no input '{}'; the inputs are {}", name, quoted_list(names));

  std::vector<Tensor> in_order;
  for (const GraphInput& input : graph.inputs) {
    const auto given = inputs.find(input.name);
    if (given == inputs.end() || !given->second) fail("input '{}' is missing", input.name);
    const bool is_to_be_rounded =
        is_narrow(input.type) && given->second.type() == DataType::float32;
    if (given->second.type() != input.type && !is_to_be_rounded)
      fail("input '{}' is {}, but the model takes {}", input.name, to_string(given->second.type()),
           to_string(input.type));
    check_shape(input, given->second.shape());
    in_order.push_back(given->second.cast(input.type));
  }
  return in_order;
}

}  // namespace

Execution::Execution(Executable& executable, std::vector<Shape> shapes)
    : executable_(executable),
      stream_(executable.processor().create_stream(StreamKind::after_default)),
      shapes_(std::move(shapes)),
      input_addresses_(graph().inputs.size()),
      output_addresses_(graph().outputs.size()),
      bounded_(executable),
      pool_(executable.processor()),
      mapped_pool_(executable.processor(), MemoryKind::mapped),
      runners_(executable),
      log_{std::vector<SharedProgram>(executable.stages().stage_count)} {
  for (void* address : bounded_.count_addresses()) output_addresses_.push_back(address);
}

void Execution::bind_input(size_t input, void* address) {
  if (input_addresses_[input] != address) is_located_ = false;
  input_addresses_[input] = address;
}

void Execution::bind_output(size_t output, void* address) {
  if (output_addresses_[output] != address) is_located_ = false;
  output_addresses_[output] = address;
}

void Execution::set_shape(size_t input, const Shape& shape) {
  check_shape(graph().inputs[input], shape);
  if (shapes_[input] == shape) return;
  shapes_[input] = shape;
  output_types_.reset();
  largest_outputs_.reset();
  listing_.reset();
  current_ = nullptr;
  is_located_ = false;
}

void Execution::set_arena(void* address, size_t bytes) {
  runners_.set_arena(address, bytes);
  is_located_ = false;
}

Shapes Execution::named_shapes() const {
  Shapes shapes;
  for (size_t i = 0; i < shapes_.size(); ++i) shapes[graph().inputs[i].name] = shapes_[i];
  return shapes;
}

TensorType Execution::output_type(size_t output) {
  if (is_whole()) {
    TensorType type = largest_output(output);
    const BoundedOutput* bounded = executable_.as_bounded(output);
    if (bounded) type.shape[bounded->axis] = kFree;
    return type;
  }
  if (!output_types_) {
    const TensorTypes types = infer_shapes_at(graph(), named_shapes());
    output_types_.emplace();
    for (const std::string& name : graph().outputs) output_types_->push_back(types.at(name));
  }
  return (*output_types_)[output];
}

TensorType Execution::largest_output(size_t output) {
  if (is_whole()) return runner_for_bound_inputs(own_stream())->program().output_types[output];
  if (!has_free_size(output_type(output).shape)) return output_type(output);
  if (!largest_outputs_) largest_outputs_ = executable_.largest_outputs(named_shapes());
  return (*largest_outputs_)[output];
}

Shape Execution::max_shape(size_t output) {
  const TensorType largest = largest_output(output);
  bounded_.reserve(output, largest);
  return largest.shape;
}

Shape Execution::result_shape(size_t output) const {
  if (!last_program_ && last_shapes_.empty())
    fail("output '{}' has no result yet: run on bound memory first", graph().outputs[output]);
  if (!last_program_) return last_shapes_[output];
  Shape shape = last_program_->output_types[output].shape;
  const BoundedOutput* bounded = executable_.as_bounded(output);
  if (bounded) shape[bounded->axis] = bounded_.count(*bounded);
  return shape;
}

// An empty tensor needs no address.
void Execution::check_inputs_are_bound() const {
  for (size_t i = 0; i < shapes_.size(); ++i)
    if (!input_addresses_[i] && element_count(shapes_[i]) > 0)
      fail("input '{}' is not bound", graph().inputs[i].name);
}

void Execution::check_output_is_bound(size_t output, const Shape& shape) const {
  if (!output_addresses_[output] && element_count(shape) > 0)
    fail("output '{}' is not bound", graph().outputs[output]);
}

Tensors Execution::run(const Tensors& inputs) {
  const std::vector<Tensor> in_order = checked_inputs(graph(), inputs);
  // The run may move the arena, point this runner at other memory, or drop it from the recent ones.
  current_ = nullptr;
  is_located_ = false;
  const std::vector<Tensor> results = is_whole() ? run_whole(in_order) : run_staged(in_order);
  Tensors outputs;
  for (size_t i = 0; i < graph().outputs.size(); ++i) outputs[graph().outputs[i]] = results[i];
  return outputs;
}

void Execution::enqueue(StreamHandle stream) {
  runners_.report_bad_indices();
  if (executable_.processor().is_capturing(stream)) return capture(stream);
  if (!is_whole()) return run_staged_on_bound_memory(stream, false);
  bound_runner(stream).enqueue(stream);
  if (executable_.processor().is_cpu()) runners_.report_bad_indices();
}

bool Execution::values_decide_shapes() const {
  return std::ranges::count(only_stage().as<Straight>()->by_value, true) > 0;
}

std::shared_ptr<Runner> Execution::runner_for_bound_inputs(StreamHandle stream) {
  const std::vector<bool>& by_value = only_stage().as<Straight>()->by_value;
  if (current_ && !values_decide_shapes()) return current_;

  std::vector<Operand> inputs;
  for (size_t i = 0; i < shapes_.size(); ++i) {
    const GraphInput& declared = graph().inputs[i];
    check_has_shape(declared.name, shapes_[i]);
    Operand& input = inputs.emplace_back(Operand{{declared.type, shapes_[i]}});
    if (!by_value[i]) continue;
    input.value = Tensor(input.type, input.shape);
    if (!input_addresses_[i] && input.value.size() > 0)
      fail("the values of input '{}' decide a shape: bind it first", declared.name);
    executable_.processor().copy(input.value.data(), input_addresses_[i], input.value.bytes(),
                                 stream);
    executable_.processor().synchronize(stream);
  }
  is_located_ = false;
  current_ = runners_.get(only_stage(), inputs);
  return current_;
}

Runner& Execution::bound_runner(StreamHandle stream) {
  if (is_located_) return *current_;
  Runner& runner = *runner_for_bound_inputs(stream);
  const Program& program = runner.program();
  for (const BoundedOutput& bounded : executable_.bounded_outputs())
    bounded_.check_room(bounded.output, program.output_types[bounded.output]);
  check_inputs_are_bound();
  for (size_t i = 0; i < graph().outputs.size(); ++i)
    check_output_is_bound(i, program.output_types[i].shape);
  runner.locate(runners_.arena_for(program), input_addresses_, output_addresses_);
  is_located_ = !values_decide_shapes();
  last_program_ = runner.shared_program();
  return runner;
}

void Execution::capture(StreamHandle stream) {
  constexpr std::string_view kRefusal = "this run cannot be captured, as it waits for the GPU";
  if (!is_whole()) fail("{}: the data decides a shape in the model", kRefusal);
  const std::vector<bool>& by_value = only_stage().as<Straight>()->by_value;
  for (size_t i = 0; i < by_value.size(); ++i)
    if (by_value[i])
      fail("{}: the values of input '{}' decide a shape", kRefusal, graph().inputs[i].name);
  Runner& runner = bound_runner(stream);
  const Step* host_step = runner.first_host_step();
  if (host_step) fail("{}: {} runs on the host", kRefusal, host_step->as<Opaque>()->node.title());
  runners_.keep_for_capture(current_);
  runner.enqueue(stream);
}

std::vector<Tensor> Execution::run_whole(const std::vector<Tensor>& inputs) {
  const std::vector<bool>& by_value = only_stage().as<Straight>()->by_value;
  std::vector<Operand> operands;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor value = by_value[i] ? inputs[i].clone() : Tensor();
    operands.push_back({{inputs[i].type(), inputs[i].shape()}, value});
  }
  const std::shared_ptr<Runner> runner = runners_.get(only_stage(), operands);
  std::vector<Tensor> outputs;
  for (const TensorType& type : runner->program().output_types)
    outputs.emplace_back(type.type, type.shape);

  // A CPU works on the tensors themselves, and a GPU on copies.
  Processor& processor = executable_.processor();
  const bool is_mapped = processor.is_integrated();
  std::vector<Memory> copies;
  const auto place_of = [&](const Tensor& tensor, bool on_host) {
    if (processor.is_cpu()) return tensor.data();
    return copies.emplace_back((on_host ? mapped_pool_ : pool_).take(tensor.bytes())).get();
  };
  std::vector<void*> input_addresses;
  for (const Tensor& input : inputs) input_addresses.push_back(place_of(input, is_mapped));
  std::vector<void*> output_addresses;
  std::vector<bool> is_on_host;
  for (size_t i = 0; i < outputs.size(); ++i) {
    is_on_host.push_back(processor.is_cpu() || is_mapped ||
                         suits_mapped_memory(runner->program(), i));
    output_addresses.push_back(place_of(outputs[i], is_on_host[i]));
  }
  runner->locate(runners_.arena_for(runner->program()), input_addresses, output_addresses);

  for (size_t i = 0; i < inputs.size() && !processor.is_cpu(); ++i) {
    if (is_mapped)
      copy_on_host(input_addresses[i], inputs[i].data(), inputs[i].bytes());
    else if (runner->program().rounded_inputs.contains(i))
      processor.copy_for_rounding(input_addresses[i], inputs[i].data(), inputs[i].bytes(),
                                  own_stream());
    else
      processor.copy(input_addresses[i], inputs[i].data(), inputs[i].bytes(), own_stream());
  }
  runner->enqueue(own_stream());
  await_outputs(outputs, output_addresses, is_on_host);

  for (const BoundedOutput& bounded : executable_.bounded_outputs()) {
    Tensor& padded = outputs[bounded.output];
    Shape shape = padded.shape();
    shape[bounded.axis] = *outputs[bounded.count].data<int64_t>();
    padded = Tensor(padded.type(), shape, padded.data()).clone();
  }
  return outputs;
}

void Execution::await_outputs(const std::vector<Tensor>& outputs, std::vector<void*> addresses,
                              const std::vector<bool>& is_on_host) {
  // The driver waits at each copy to ordinary memory, so the smaller outputs pass through pinned.
  constexpr size_t kMostPinnedBytes = 4 << 20;
  Processor& processor = executable_.processor();
  std::vector<Memory> pinned;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_on_host[i]) continue;
    const size_t bytes = outputs[i].bytes();
    void* on_host = outputs[i].data();
    if (bytes <= kMostPinnedBytes) on_host = pinned.emplace_back(mapped_pool_.take(bytes)).get();
    processor.copy(on_host, addresses[i], bytes, own_stream());
    addresses[i] = on_host;
  }
  synchronize(own_stream());
  for (size_t i = 0; i < outputs.size(); ++i)
    copy_on_host(outputs[i].data(), addresses[i], outputs[i].bytes());
}

StagedRun Execution::begin_staged_run(const std::vector<Shape>& shapes, StreamHandle stream,
                                      bool is_timed) {
  if (shapes != logged_shapes_) std::ranges::fill(log_.programs, nullptr);
  logged_shapes_ = shapes;
  is_located_ = false;
  log_.is_timed = is_timed;
  log_.milliseconds.clear();
  return {executable_, runners_, pool_, stream, log_};
}

std::vector<SharedTensor> Execution::run_stages(StagedRun& run,
                                                const std::vector<SharedTensor>& inputs) {
  std::vector<SharedTensor> results = run.run(inputs);
  for (const BoundedOutput& bounded : executable_.bounded_outputs()) {
    const StageTensor& padded = *results[bounded.output];
    TensorType type = padded;
    type.shape[bounded.axis] = *run.on_host(*results[bounded.count]).data<int64_t>();
    results[bounded.output] = device_tensor(type, padded.address, padded.memory);
  }
  results.resize(graph().outputs.size());
  return results;
}

std::vector<Tensor> Execution::run_staged(const std::vector<Tensor>& inputs) {
  std::vector<Shape> shapes;
  std::vector<SharedTensor> arguments;
  for (const Tensor& input : inputs) {
    shapes.push_back(input.shape());
    arguments.push_back(host_tensor(input));
  }
  StagedRun run = begin_staged_run(shapes, own_stream(), false);
  std::vector<Tensor> outputs;
  // A result may be an input, a constant or pooled memory, none of which the caller may have.
  for (const SharedTensor& result : run_stages(run, arguments))
    outputs.push_back(run.on_host(*result).clone());
  synchronize(own_stream());
  return outputs;
}

void Execution::run_staged_on_bound_memory(StreamHandle stream, bool is_timed) {
  std::vector<SharedTensor> inputs;
  for (size_t i = 0; i < shapes_.size(); ++i) {
    check_has_shape(graph().inputs[i].name, shapes_[i]);
    inputs.push_back(device_tensor({graph().inputs[i].type, shapes_[i]}, input_addresses_[i]));
  }
  std::vector<size_t> delivered;
  for (size_t i = 0; i < graph().outputs.size(); ++i) {
    const bool follows_data = has_free_size(output_type(i).shape);
    if (follows_data && is_timed && !bounded_.has_room(i, largest_output(i))) continue;
    if (follows_data) bounded_.check_room(i, largest_output(i));
    delivered.push_back(i);
  }
  check_inputs_are_bound();
  for (const size_t i : delivered) check_output_is_bound(i, largest_output(i).shape);

  StagedRun run = begin_staged_run(shapes_, stream, is_timed);
  const std::vector<SharedTensor> results = run_stages(run, inputs);
  last_program_ = nullptr;
  last_shapes_.clear();
  for (const SharedTensor& result : results) last_shapes_.push_back(result->shape);
  for (const size_t i : delivered) {
    StageTensor& result = *results[i];
    check_is_as_foreseen(i, result);
    executable_.processor().copy(output_addresses_[i], run.on_device(result), bytes_of(result),
                                 stream);
  }
  synchronize(stream);
}

/// The caller sized its memory by the analysis, which a custom layer or a body may belie.
void Execution::check_is_as_foreseen(size_t output, const TensorType& result) {
  const TensorType largest = largest_output(output);
  const bool follows_data = has_free_size(output_type(output).shape);
  const bool fits =
      follows_data ? bytes_of(result) <= bytes_of(largest) : result.shape == largest.shape;
  if (result.type == largest.type && fits) return;
  fail("output '{}' came out as {} {}, but its memory is for {} {}; use run()",
       graph().outputs[output], to_string(result.type), to_string(result.shape),
       to_string(largest.type), to_string(largest.shape));
}

std::vector<SharedProgram> Execution::programs_to_list() {
  if (is_whole()) return {runner_for_bound_inputs(own_stream())->shared_program()};
  std::vector<SharedProgram> programs = executable_.known_programs(named_shapes());
  if (logged_shapes_ != shapes_) return programs;
  for (size_t stage = 0; stage < programs.size(); ++stage)
    if (!programs[stage]) programs[stage] = log_.programs[stage];
  return programs;
}

const StepListing& Execution::listing() {
  // The one program of a whole model may also go by the values of its inputs.
  if (!listing_ || is_whole()) listing_ = StepListing(executable_, programs_to_list());
  return *listing_;
}

size_t Execution::arena_bytes() {
  size_t bytes = listing_ && !is_whole() ? listing_->arena_bytes() : 0;
  for (const SharedProgram& program : programs_to_list())
    if (program) bytes = std::max(bytes, program->schedule.arena_bytes);
  return bytes;
}

std::vector<double> Execution::profile() {
  const bool has_fixed_outputs = executable_.bounded_outputs().empty();
  if (is_whole() && has_fixed_outputs) return bound_runner(own_stream()).profile(own_stream());
  run_staged_on_bound_memory(own_stream(), true);
  return listing().times_in(log_);
}

}  // namespace ingot
