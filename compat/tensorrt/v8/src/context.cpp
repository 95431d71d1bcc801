// A run with the same addresses and shapes as the last one compares them, and goes straight to
// Ingot's context.
#include <algorithm>
#include <utility>

#include "common/driver.h"
#include "runtime.h"

namespace ingot::trt {
namespace {

class ExecutionContext final : public nv::IExecutionContext {
 public:
  explicit ExecutionContext(std::shared_ptr<const Model> model)
      : model_(std::move(model)),
        engine_(new_engine(model_)),
        context_(model_->engine.create_context()) {
    for (const Model::Port& port : model_->ports) slots_.push_back({&port, port.shape});
    batch_ = model_->limits.max_batch;
  }

  bool execute(int32_t batch, void* const* bindings) noexcept override {
    return attempt("execute", [&] {
      set_batch(batch);
      bind(bindings);
      run(std::nullopt);
    });
  }
  bool executeV2(void* const* bindings) noexcept override {
    return attempt("executeV2", [&] {
      set_single_sample();
      bind(bindings);
      run(std::nullopt);
    });
  }
  bool enqueue(int32_t batch, void* const* bindings, cudaStream_t stream,
               cudaEvent_t* consumed) noexcept override {
    return attempt("enqueue", [&] {
      set_batch(batch);
      bind(bindings);
      run(stream, consumed ? *consumed : nullptr);
    });
  }
  bool enqueueV2(void* const* bindings, cudaStream_t stream,
                 cudaEvent_t* consumed) noexcept override {
    return attempt("enqueueV2", [&] {
      set_single_sample();
      bind(bindings);
      run(stream, consumed ? *consumed : nullptr);
    });
  }
  bool enqueueV3(cudaStream_t stream) noexcept override {
    return attempt("enqueueV3", [&] {
      set_single_sample();
      run(stream, input_consumed_);
    });
  }

  bool setTensorAddress(const char* name, void* data) noexcept override {
    return attempt("setTensorAddress", [&] { bind(slot(name), data); });
  }
  const void* getTensorAddress(const char* name) const noexcept override {
    return guard("getTensorAddress", [&] { return slot(name).address; });
  }
  bool setOutputAllocator(const char* name, nv::IOutputAllocator* allocator) noexcept override {
    return attempt("setOutputAllocator", [&] {
      Slot& output = slot(name);
      if (output.port->is_input) fail("'{}' is not an output", name);
      output.allocator = allocator;
      is_prepared_ = false;
    });
  }
  bool setInputConsumedEvent(cudaEvent_t event) noexcept override {
    input_consumed_ = event;
    return true;
  }

  bool setBindingDimensions(int32_t index, nv::Dims dims) noexcept override {
    return attempt("setBindingDimensions", [&] { set_shape(slot(index), dims); });
  }
  bool setInputShape(const char* name, const nv::Dims& dims) noexcept override {
    return attempt("setInputShape", [&] { set_shape(slot(name), dims); });
  }
  nv::Dims getBindingDimensions(int32_t index) const noexcept override {
    return guard("getBindingDimensions", [&] { return dims(slot(index)); });
  }
  nv::Dims getTensorShape(const char* name) const noexcept override {
    return guard("getTensorShape", [&] { return dims(slot(name)); });
  }
  nv::Dims getStrides(int32_t index) const noexcept override {
    return strides_of(getBindingDimensions(index));
  }
  nv::Dims getTensorStrides(const char* name) const noexcept override {
    return strides_of(getTensorShape(name));
  }
  bool allInputDimensionsSpecified() const noexcept override {
    return std::ranges::none_of(slots_, lacks_shape);
  }

  int32_t inferShapes(int32_t capacity, const char** names) noexcept override {
    int32_t count = 0;
    for (const Slot& input : slots_) {
      if (!lacks_shape(input)) continue;
      if (names && count < capacity) names[count] = input.port->name.c_str();
      ++count;
    }
    return count;
  }

  bool setOptimizationProfile(int32_t profile) noexcept override {
    return attempt("setOptimizationProfile", [&] {
      if (profile < 0 || profile >= model_->profile_count())
        fail("there is no profile {}; there are {}", profile, model_->profile_count());
      if (profile == profile_) return;
      profile_ = profile;
      for (Slot& each : slots_) each.shape = each.port->shape;
      is_prepared_ = false;
    });
  }
  int32_t getOptimizationProfile() const noexcept override { return profile_; }

  void setDeviceMemory(void* memory) noexcept override {
    setDeviceMemoryV2(memory, static_cast<int64_t>(engine_->getDeviceMemorySize()));
  }
  void setDeviceMemoryV2(void* memory, int64_t bytes) noexcept override {
    if (memory != arena_ || bytes != arena_bytes_) is_prepared_ = false;
    arena_ = memory;
    arena_bytes_ = bytes;
  }
  void setProfiler(nv::IProfiler* profiler) noexcept override { profiler_ = profiler; }
  nv::IProfiler* getProfiler() const noexcept override { return profiler_; }
  void setDebugSync(bool sync) noexcept override { debug_sync_ = sync; }
  bool getDebugSync() const noexcept override { return debug_sync_; }
  void setName(const char* name) noexcept override { name_ = text_of(name); }
  const char* getName() const noexcept override { return name_.c_str(); }
  const nv::ICudaEngine& getEngine() const noexcept override { return *engine_; }

  std::vector<StepInfo> steps() const { return context_.steps(); }

 private:
  struct Slot {
    const Model::Port* port;
    /// An input's current shape; an output's, if the data decides it, from the last run.
    Shape shape;
    void* address = nullptr;
    nv::IOutputAllocator* allocator = nullptr;
  };

  static bool lacks_shape(const Slot& slot) { return slot.port->is_input && !is_fixed(slot.shape); }

  static nv::Dims strides_of(const nv::Dims& dims) {
    nv::Dims strides{dims.nbDims};
    for (int32_t i = dims.nbDims - 1; i >= 0; --i)
      strides.d[i] = i == dims.nbDims - 1 ? 1 : strides.d[i + 1] * dims.d[i + 1];
    return strides;
  }

  template <class Action>
  std::invoke_result_t<Action> guard(const char* call, Action&& action) const {
    return guarded(model_->logger, call, action);
  }
  template <class Action>
  bool attempt(const char* call, Action&& action) const {
    return succeeds(model_->logger, call, action);
  }
  Slot& slot(const char* name) const { return slots_[model_->index_of(name)]; }
  Slot& slot(int32_t binding) const { return slots_[model_->port_of(binding)]; }

  nv::Dims dims(const Slot& slot) const {
    if (slot.port->is_input || !allInputDimensionsSpecified() || model_->limits.max_batch > 0)
      return model_->dims_for(slot.shape);
    const Shape shape = context_.shape(slot.port->name);
    return dims_of(is_fixed(shape) ? shape : slot.shape);
  }

  void set_shape(Slot& input, const nv::Dims& dims) {
    const std::string& name = input.port->name;
    if (!input.port->is_input) fail("'{}' is not an input", name);
    const size_t batch_axes = model_->limits.max_batch > 0 ? 1 : 0;
    const bool is_unchanged =
        is_fixed(input.shape) && dims.nbDims + batch_axes == input.shape.size() &&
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
    context_.set_shape(name, shape);
    input.shape = shape;
    is_prepared_ = false;
  }

  void set_single_sample() {
    if (model_->limits.max_batch > 0) set_batch(1);
  }

  void set_batch(int32_t batch) {
    const int32_t most = model_->limits.max_batch;
    if (batch < 1 || (most > 0 && batch > most))
      fail("the batch is {}, but must be from 1 to {}", batch, std::max(most, 1));
    if (batch == batch_ && most > 0) return;
    for (size_t i = 0; i < model_->engine.inputs().size(); ++i) {
      Slot& input = slots_[i];
      if (input.shape.empty() || input.shape[0] == batch) continue;
      const bool takes_batch =
          most > 0 || (model_->is_native && model_->engine.inputs()[i].shape[0] == kFree);
      if (!takes_batch && batch != 1 && i == 0)
        fail("the batch is {}, but this engine's is explicit: '{}' is {}", batch, input.port->name,
             to_string(input.shape));
      if (!takes_batch) continue;
      input.shape[0] = batch;
      if (is_fixed(input.shape)) context_.set_shape(input.port->name, input.shape);
      is_prepared_ = false;
    }
    batch_ = batch;
  }

  void bind(Slot& slot, void* address) {
    if (slot.address == address) return;
    context_.bind(slot.port->name, address);
    slot.address = address;
  }

  void bind(void* const* bindings) {
    if (!bindings) fail("the bindings are null");
    for (size_t i = 0; i < slots_.size(); ++i)
      bind(slots_[i], bindings[profile_ * slots_.size() + i]);
  }

  /// What must follow a change of shapes or memory.
  void prepare() {
    const auto input = std::ranges::find_if(slots_, lacks_shape);
    if (input != slots_.end())
      fail("input '{}' is {}; set its shape first", input->port->name, to_string(input->shape));
    sizes_follow_data_ = false;
    has_allocators_ = false;
    for (const Slot& output : slots_) {
      sizes_follow_data_ |= !is_fixed(context_.shape(output.port->name));
      has_allocators_ |= output.allocator != nullptr;
    }
    // Between the shapes of a profile a tactic may want more than the largest ones do.
    const bool uses_given = arena_ && !sizes_follow_data_ &&
                            static_cast<int64_t>(context_.arena_bytes()) <= arena_bytes_;
    if (arena_ && !uses_given)
      log(Severity::warning,
          "the device memory that was given does not serve these shapes, so the context allocates "
          "its own");
    context_.set_arena(uses_given ? arena_ : nullptr, arena_bytes_);
    is_prepared_ = true;
  }

  /// Refuses what would wait for the stream, as that would end the capture.
  void prepare_capture() {
    constexpr const char* kRefusal = "this run cannot be captured, as it waits for the GPU";
    if (sizes_follow_data_) fail("{}: the data decides the size of an output", kRefusal);
    if (profiler_) fail("{}: a profiler is set", kRefusal);
    if (debug_sync_) fail("{}: setDebugSync is on", kRefusal);
    if (arena_ || model_->limits.profiles.empty()) return;
    // Each captured arena is kept, so one that serves all the profile's shapes saves memory.
    if (!largest_arena_)
      largest_arena_.emplace(model_->engine.device(), MemoryKind::device, model_->arena_bytes());
    if (context_.arena_bytes() <= largest_arena_->bytes())
      context_.set_arena(largest_arena_->data(), largest_arena_->bytes());
  }

  void allocate(Slot& output, const Shape& shape) {
    const char* name = output.port->name.c_str();
    const size_t bytes = element_count(shape) * size_of(output.port->type);
    void* memory = output.allocator->reallocateOutput(name, output.address, bytes, 256);
    if (!memory && bytes > 0) fail("the allocator of output '{}' gave no memory", name);
    bind(output, memory);
    output.allocator->notifyShape(name, model_->dims_for(shape));
  }

  void wait_for(std::optional<cudaStream_t> stream) const {
    if (model_->is_on_gpu) synchronize_stream(stream.value_or(nullptr));
  }

  /// Without a stream it waits for the result.
  void run(std::optional<cudaStream_t> stream, cudaEvent_t input_consumed = nullptr) {
    if (!is_prepared_) prepare();
    if (stream && model_->is_on_gpu && is_capturing(*stream)) prepare_capture();
    if (has_allocators_ && !sizes_follow_data_)
      for (Slot& output : slots_)
        if (output.allocator) allocate(output, context_.shape(output.port->name));

    if (sizes_follow_data_)
      run_through_host(stream);
    else if (profiler_)
      run_profiled(stream);
    else if (stream)
      context_.enqueue(*stream);
    else
      context_.execute();
    if (input_consumed && model_->is_on_gpu) record_event(input_consumed, *stream);
    if (debug_sync_ && stream) wait_for(stream);
  }

  void run_profiled(std::optional<cudaStream_t> stream) {
    if (stream) wait_for(stream);
    const std::vector<double> times = context_.profile();
    const std::vector<StepInfo> steps = context_.steps();
    for (size_t i = 0; i < times.size(); ++i)
      profiler_->reportLayerTime(steps[i].name.c_str(), static_cast<float>(times[i]));
  }

  void run_through_host(std::optional<cudaStream_t> stream) {
    if (stream) wait_for(stream);
    const Stream copies(model_->engine.device());
    Tensors inputs;
    for (const Slot& input : slots_) {
      if (!input.port->is_input) continue;
      const Tensor tensor(input.port->type, input.shape);
      inputs[input.port->name] = tensor;
      if (!input.address && tensor.size() > 0) fail("input '{}' is not bound", input.port->name);
      copies.copy(tensor.data(), input.address, tensor.bytes());
    }
    copies.synchronize();
    const Tensors results = context_.run(inputs);
    for (Slot& output : slots_) {
      if (output.port->is_input) continue;
      const Tensor& result = results.at(output.port->name);
      if (output.allocator)
        allocate(output, result.shape());
      else if (!output.address || !is_fixed(context_.shape(output.port->name)))
        fail("output '{}' needs an address, or an IOutputAllocator if the data decides its size",
             output.port->name);
      output.shape = result.shape();
      copies.copy(output.address, result.data(), result.bytes());
    }
    copies.synchronize();
  }

  std::shared_ptr<const Model> model_;
  /// Its own, as the caller's may go first.
  std::unique_ptr<nv::ICudaEngine> engine_;
  std::optional<Buffer> largest_arena_;
  mutable Context context_;
  mutable std::vector<Slot> slots_;
  int32_t batch_ = 0;
  int32_t profile_ = 0;
  bool is_prepared_ = false;
  bool sizes_follow_data_ = false;
  bool has_allocators_ = false;
  bool debug_sync_ = false;
  void* arena_ = nullptr;
  int64_t arena_bytes_ = 0;
  nv::IProfiler* profiler_ = nullptr;
  cudaEvent_t input_consumed_ = nullptr;
  std::string name_;
};

}  // namespace

nv::IExecutionContext* new_context(std::shared_ptr<const Model> model) {
  return new ExecutionContext(std::move(model));
}

std::vector<StepInfo> steps_of(const nv::IExecutionContext& context) {
  return static_cast<const ExecutionContext&>(context).steps();
}

}  // namespace ingot::trt
