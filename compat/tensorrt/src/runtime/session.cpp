#include "session.h"

#include <cstring>

#include "common/driver.h"

namespace ingot::trt {
namespace {

constexpr uint64_t kAlignment = 256;
constexpr size_t kMostStagedBytes = size_t{1} << 30;

Shape as_list(const Tensor& values) {
  const Tensor wide = values.cast(DataType::int64);
  return {wide.data<int64_t>(), wide.data<int64_t>() + wide.size()};
}

}  // namespace

Session::Session(std::shared_ptr<const Model> model, nv::IErrorRecorder* recorder)
    : model_(std::move(model)),
      refits_(model_->refits),
      plugins_(model_->plugins, model_->allocator, recorder),
      context_(model_->engine.create_context()),
      batch_(model_->limits.max_batch),
      arena_allocator_(model_->allocator) {
  for (const Model::Port& port : model_->ports)
    slots_.push_back({.port = &port,
                      .shape = port.by_profile[0],
                      .is_debugged = model_->limits.debug_tensors.contains(port.name)});
}

Shapes Session::carriers_of(const Slot& input) const {
  return input.values ? model_->limits.carriers_of(input.port->name, as_list(input.values))
                      : Shapes();
}

void Session::tell_shape(const Slot& input) {
  is_prepared_ = false;
  for (const auto& [carrier, shape] : carriers_of(input)) context_.set_shape(carrier, shape);
  if (input.port->is_input && is_fixed(input.shape))
    context_.set_shape(input.port->name, input.port->layout.stored(input.shape));
}

void Session::set_profile(int32_t profile) {
  if (profile < 0 || profile >= model_->profile_count())
    fail("there is no profile {}; there are {}", profile, model_->profile_count());
  if (profile == profile_) return;
  profile_ = profile;
  for (Slot& each : slots_) {
    each.shape = each.port->by_profile[profile];
    each.values = {};
    each.has_own_values = false;
    tell_shape(each);
  }
}

void Session::set_shape(Slot& input, const nv::Dims& dims) {
  const std::string& name = input.port->name;
  if (!input.port->is_input) fail("'{}' is not an input", name);
  const size_t batch_axes = model_->limits.max_batch > 0 ? 1 : 0;
  const bool is_unchanged = is_fixed(input.shape) &&
                            dims.nbDims + batch_axes == input.shape.size() &&
                            std::equal(input.shape.begin() + batch_axes, input.shape.end(), dims.d);
  if (is_unchanged) return;
  if (batch_axes > 0) fail("an engine with an implicit batch has fixed dimensions");
  const Shape shape = shape_of(dims);
  if (!model_->limits.profiles.empty()) {
    const auto& [least, best, most] = model_->limits.profiles[profile_].at(name);
    if (!fits_within(least, shape) || !fits_within(shape, most))
      fail("'{}' was given {}, but profile {} allows {} to {}", name, to_string(shape), profile_,
           to_string(least), to_string(most));
  }
  context_.set_shape(name, input.port->layout.stored(shape));
  input.shape = shape;
  is_prepared_ = false;
}

void Session::set_batch(int32_t batch) {
  const int32_t most = model_->limits.max_batch;
  if (batch < 1 || (most > 0 && batch > most))
    fail("the batch is {}, but must be from 1 to {}", batch, std::max(most, 1));
  if (batch == batch_ && most > 0) return;
  for (size_t i = 0; slots_[i].port->is_input; ++i) {
    Slot& input = slots_[i];
    if (input.shape.empty() || input.shape[0] == batch) continue;
    const bool takes_batch =
        most > 0 || (model_->is_native && model_->engine.inputs()[i].shape[0] == kFree);
    if (!takes_batch && batch != 1 && i == 0)
      fail("the batch is {}, but this engine's is explicit: '{}' is {}", batch, input.port->name,
           to_string(input.shape));
    if (!takes_batch) continue;
    input.shape[0] = batch;
    tell_shape(input);
  }
  batch_ = batch;
}

void Session::set_values(Slot& input, const Tensor& values) {
  if (input.values && std::memcmp(input.values.data(), values.data(), values.bytes()) == 0) return;
  const std::string& name = input.port->name;
  const std::vector<Profile>& profiles = model_->limits.value_profiles;
  if (!profiles.empty() && profiles[profile_].contains(name)) {
    const Shape given = as_list(values);
    const auto& [least, best, most] = profiles[profile_].at(name);
    if (!fits_within(least, given) || !fits_within(given, most))
      fail("'{}' has the values {}, but profile {} allows {} to {}", name, to_string(given),
           profile_, to_string(least), to_string(most));
  }
  stage(input, values.bytes());
  copy(input.staging->data(), values.data(), values.bytes());
  input.values = values;
  tell_shape(input);
}

/// They should be in host memory, but may be in the device's, where the stream may still write
/// them.
void Session::read_values(OptionalStream stream) {
  for (Slot& input : slots_) {
    if (!input.port->decides_shape || input.has_own_values || !input.address) continue;
    if (stream) wait_for(stream);
    const Tensor values(input.port->type, input.shape);
    copy(values.data(), input.address, values.bytes());
    set_values(input, values);
  }
}

Shape Session::shape(const Slot& slot) {
  const bool is_known =
      std::ranges::none_of(slots_, lacks_shape) && std::ranges::none_of(slots_, lacks_values);
  if (slot.port->is_input || !is_known || model_->limits.max_batch > 0) return slot.shape;
  read_values(std::nullopt);
  const Shape stored = stored_shape(slot);
  const bool has_result = is_prepared_ && slot.follows_data && is_fixed(slot.shape);
  return has_result ? slot.shape : slot.port->layout.logical(stored);
}

std::optional<size_t> Session::max_bytes(const Slot& output) {
  if (output.port->is_input) fail("'{}' is not an output", output.port->name);
  require_inputs();
  const Shape most = context_.max_shape(output.port->name);
  return is_fixed(most) ? std::optional(bytes_of(output, most)) : std::nullopt;
}

void Session::bind(Slot& slot, void* address) {
  if (slot.address == address) return;
  if (!slot.is_staged && !slot.port->decides_shape) context_.bind(slot.port->name, address);
  slot.address = address;
}

void Session::bind(void* const* bindings, bool repeat_for_profiles) {
  if (!bindings) fail("the bindings are null");
  const int32_t count = model_->binding_count();
  const int32_t first = repeat_for_profiles ? profile_ * count : 0;
  for (int32_t i = 0; i < count; ++i) bind(slots_[i], bindings[first + i]);
}

void Session::set_allocator(Slot& output, nv::IOutputAllocator* allocator) {
  if (output.port->is_input) fail("'{}' is not an output", output.port->name);
  if (!allocator != !output.allocator) is_prepared_ = false;
  output.allocator = allocator;
}

void Session::set_arena(void* address, size_t bytes) {
  if (address != arena_ || bytes != arena_bytes_) is_prepared_ = false;
  arena_ = address;
  arena_bytes_ = bytes;
}

void Session::set_arena_allocator(nv::IGpuAllocator* allocator) {
  arena_allocator_ = allocator;
  allocated_bytes_ = 0;
  is_prepared_ = false;
}

size_t Session::arena_bytes() {
  require_inputs();
  return context_.arena_bytes();
}

std::vector<StepInfo> Session::steps() {
  read_values(std::nullopt);
  return context_.steps();
}

void Session::stage(Slot& slot, size_t bytes) {
  if (!slot.staging || slot.staging->bytes() < bytes)
    slot.staging.emplace(model_->engine.device(), MemoryKind::device, std::max<size_t>(bytes, 1));
  context_.bind(slot.port->name, slot.staging->data());
  slot.is_staged = true;
}

void Session::follow_refit() {
  context_ = model_->engine.create_context();
  refits_ = model_->refits;
  for (const Slot& each : slots_) {
    tell_shape(each);
    if (each.is_staged || !each.port->decides_shape)
      context_.bind(each.port->name, each.is_staged ? each.staging->data() : each.address);
  }
}

void Session::require_inputs() {
  for (const Slot& input : slots_) {
    if (lacks_shape(input))
      fail("input '{}' is {}; set its shape first", input.port->name, to_string(input.shape));
    if (lacks_values(input))
      fail("the values of input '{}' decide a shape; give them first", input.port->name);
  }
  read_values(std::nullopt);
}

/// What must follow a change of shapes or memory.
void Session::prepare() {
  require_inputs();
  has_allocators_ = false;
  sizes_follow_data_ = false;
  awaits_sizes_ = false;
  goes_through_host_ = false;
  for (Slot& output : slots_)
    if (!output.port->is_input) place_output(output);
  place_arena();
  is_prepared_ = true;
}

void Session::place_output(Slot& output) {
  output.follows_data = !is_fixed(stored_shape(output));
  const Shape most = context_.max_shape(output.port->name);
  const bool is_hidden = &output - slots_.data() >= model_->binding_count();
  const bool needs_staging = is_hidden || (output.follows_data && output.allocator);
  const bool is_too_large = !is_fixed(most) || (output.follows_data && needs_staging &&
                                                bytes_of(output, most) > kMostStagedBytes);
  has_allocators_ |= output.allocator != nullptr;
  sizes_follow_data_ |= output.follows_data;
  awaits_sizes_ |= output.follows_data && output.allocator;
  goes_through_host_ |= is_too_large;
  if (!is_fixed(most) && !needs_staging)
    fail("the data decides the size of output '{}', with no bound; it needs an IOutputAllocator",
         output.port->name);
  if (needs_staging && !is_too_large) return stage(output, bytes_of(output, most));
  output.is_staged = false;
  context_.bind(output.port->name, output.address);
}

void Session::place_arena() {
  // Between the shapes of a profile a tactic may want more than the largest ones do.
  const size_t needed = arena_ || arena_allocator_ ? context_.arena_bytes() : 0;
  const bool uses_given = arena_ && !sizes_follow_data_ && needed <= arena_bytes_;
  if (uses_given) return context_.set_arena(arena_, arena_bytes_);
  if (arena_)
    log(Severity::warning,
        "the device memory that was given does not serve these shapes, so the context allocates "
        "its own");
  if (!arena_allocator_ || needed == 0 || sizes_follow_data_) return context_.set_arena(nullptr, 0);
  if (needed > allocated_bytes_) {
    const size_t bytes = std::max(needed, model_->arena_bytes(profile_));
    void* memory = arena_allocator_->allocate(bytes, kAlignment, 0);
    if (!memory) fail("the IGpuAllocator gave no memory for {} bytes of activations", bytes);
    allocated_arenas_.emplace_back(
        memory, [allocator = arena_allocator_](void* each) { allocator->deallocate(each); });
    allocated_bytes_ = bytes;
  }
  context_.set_arena(allocated_arenas_.back().get(), allocated_bytes_);
}

/// Refuses what would wait for the stream, as that would end the capture.
void Session::prepare_capture(const nv::IProfiler* profiler, const nv::IDebugListener* listener) {
  constexpr const char* kRefusal = "this run cannot be captured, as it waits for the GPU";
  if (!model_->limits.shape_inputs.empty())
    fail("{}: the values of an input decide a shape", kRefusal);
  if (!is_prepared_) prepare();
  if (awaits_sizes_ || goes_through_host_)
    fail("{}: the data decides the size of an output", kRefusal);
  if (profiler) fail("{}: a profiler is set", kRefusal);
  if (listener && std::ranges::any_of(slots_, &Slot::is_debugged))
    fail("{}: a debug listener is set", kRefusal);
  if (arena_ || arena_allocator_ || model_->limits.profiles.empty()) return;
  // Each captured arena is kept, so one that serves all the profile's shapes saves memory.
  if (!largest_arena_)
    largest_arena_.emplace(model_->engine.device(), MemoryKind::device, model_->arena_bytes());
  if (context_.arena_bytes() <= largest_arena_->bytes())
    context_.set_arena(largest_arena_->data(), largest_arena_->bytes());
}

bool Session::is_capturing(OptionalStream stream) const {
  return stream && model_->is_on_gpu && trt::is_capturing(*stream);
}

void Session::wait_for(OptionalStream stream) const {
  if (model_->is_on_gpu) synchronize_stream(stream.value_or(nullptr));
}

void Session::copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (!copies_) copies_.emplace(model_->engine.device());
  copies_->copy(to, from, bytes);
  copies_->synchronize();
}

void Session::allocate(Slot& output, const Shape& stored, OptionalStream stream) {
  const char* name = output.port->name.c_str();
  const size_t bytes = bytes_of(output, stored);
  void* memory = output.allocator->reallocateOutputAsync(
      name, output.address, std::max<size_t>(bytes, 1), kAlignment, stream.value_or(nullptr));
  if (!memory && bytes > 0) fail("the allocator of output '{}' gave no memory", name);
  bind(output, memory);
  output.allocator->notifyShape(name, model_->dims_for(output.port->layout.logical(stored)));
}

/// Brings a finished result to the program's memory.
void Session::deliver(Slot& output, const Shape& stored, const void* result,
                      OptionalStream stream) {
  if (output.allocator) {
    allocate(output, stored, stream);
    wait_for(stream);  // its memory may be ordered by the stream
  }
  const size_t bytes = bytes_of(output, stored);
  if (!output.address && bytes > 0) fail("output '{}' is not bound", output.port->name);
  copy(output.address, result, bytes);
}

void Session::run(OptionalStream stream, nv::IProfiler* profiler, nv::IDebugListener* listener) {
  const PluginPool::Use own_plugins(plugins_);
  if (refits_ != model_->refits) follow_refit();
  if (is_capturing(stream)) prepare_capture(profiler, listener);
  if (!model_->limits.shape_inputs.empty()) read_values(stream.value_or(nullptr));
  if (!is_prepared_) prepare();
  if (goes_through_host_) return run_through_host(stream);
  if (has_allocators_)
    for (Slot& output : slots_)
      if (output.allocator && !output.follows_data) allocate(output, stored_shape(output), stream);

  if (profiler) {
    wait_for(stream);
    run_profiled(*profiler);
  } else if (stream) {
    context_.enqueue(*stream);
  } else {
    context_.execute();
  }

  const bool debugs = listener && !model_->limits.debug_tensors.empty();
  if (stream && !awaits_sizes_ && !debugs) {
    for (Slot& output : slots_)
      if (output.follows_data) output.shape = output.port->by_profile[profile_];
    return;
  }
  if (stream) context_.synchronize(*stream);
  for (Slot& output : slots_) {
    if (!output.follows_data) continue;
    const Shape stored = context_.result_shape(output.port->name);
    output.shape = output.port->layout.logical(stored);
    if (output.allocator) deliver(output, stored, output.staging->data(), stream);
  }
  if (debugs) show_debug_tensors(*listener, stream);
}

void Session::run_profiled(nv::IProfiler& profiler) {
  const std::vector<double> times = context_.profile();
  const std::vector<StepInfo> steps = context_.steps();
  for (size_t i = 0; i < times.size(); ++i)
    profiler.reportLayerTime(steps[i].name.c_str(), static_cast<float>(times[i]));
}

void Session::run_through_host(OptionalStream stream) {
  wait_for(stream);
  Tensors inputs;
  for (const Slot& input : slots_) {
    if (!input.port->is_input) continue;
    const Tensor tensor(input.port->type, input.port->layout.stored(input.shape));
    inputs[input.port->name] = tensor;
    for (const auto& [carrier, shape] : carriers_of(input))
      inputs[carrier] = Tensor(DataType::float32, shape);
    const void* source = input.is_staged ? input.staging->data() : input.address;
    if (!source && tensor.size() > 0) fail("input '{}' is not bound", input.port->name);
    copy(tensor.data(), source, tensor.bytes());
  }
  const Tensors results = context_.run(inputs);
  for (int32_t i = 0; i < model_->binding_count(); ++i) {
    Slot& output = slots_[i];
    if (output.port->is_input) continue;
    const Tensor& result = results.at(output.port->name);
    output.shape = output.port->layout.logical(result.shape());
    deliver(output, result.shape(), result.data(), stream);
  }
}

void Session::show_debug_tensors(nv::IDebugListener& listener, OptionalStream stream) {
  for (const Slot& each : slots_) {
    if (!each.is_debugged) continue;
    const void* address = each.is_staged ? each.staging->data() : each.address;
    const nv::TensorLocation location =
        model_->is_on_gpu ? nv::TensorLocation::kDEVICE : nv::TensorLocation::kHOST;
    listener.processDebugTensor(address, location, type_of(each.port->type),
                                model_->dims_for(shape(each)), each.port->name.c_str(),
                                stream.value_or(nullptr));
  }
}

}  // namespace ingot::trt
