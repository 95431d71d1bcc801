#include "common/driver.h"
#include "session.h"

namespace ingot::trt {
namespace {

class ExecutionContext final : public nv::IExecutionContext {
  using Slot = Session::Slot;

 public:
  ExecutionContext(const std::shared_ptr<Model>& model, const Reporting& engine,
                   nv::ExecutionContextAllocationStrategy strategy)
      : engine_(new_engine(model)), session_(model, engine.getErrorRecorder()) {
    reportLike(engine);
    config_.setExecutionContextAllocationStrategy(strategy);
  }

  bool execute(int32_t batch, void* const* bindings) noexcept override {
    return succeeds(*this, "execute", [&] {
      session_.set_batch(batch);
      session_.bind(bindings);
      run(std::nullopt);
    });
  }
  bool executeV2(void* const* bindings) noexcept override {
    return succeeds(*this, "executeV2", [&] {
      set_single_sample();
      session_.bind(bindings, !kIsVersion10);
      run(std::nullopt);
    });
  }
  bool enqueue(int32_t batch, void* const* bindings, cudaStream_t stream,
               cudaEvent_t* consumed) noexcept override {
    return succeeds(*this, "enqueue", [&] {
      session_.set_batch(batch);
      session_.bind(bindings);
      run(stream, consumed ? *consumed : nullptr);
    });
  }
  bool enqueueV2(void* const* bindings, cudaStream_t stream,
                 cudaEvent_t* consumed) noexcept override {
    return succeeds(*this, "enqueueV2", [&] {
      set_single_sample();
      session_.bind(bindings);
      run(stream, consumed ? *consumed : nullptr);
    });
  }
  bool enqueueV3(cudaStream_t stream) noexcept override {
    return succeeds(*this, "enqueueV3", [&] {
      set_single_sample();
      run(stream, input_consumed_);
    });
  }

  bool setTensorAddress(const char* name, void* data) noexcept override {
    return succeeds(*this, "setTensorAddress", [&] {
      Slot& slot = session_.slot(name);
      session_.bind(slot, data);
      slot.has_own_values = false;
    });
  }
  const void* getTensorAddress(const char* name) const noexcept override {
    return guarded(*this, "getTensorAddress", [&] { return session_.slot(name).address; });
  }
  bool setOutputAllocator(const char* name, nv::IOutputAllocator* allocator) noexcept override {
    return succeeds(*this, "setOutputAllocator",
                    [&] { session_.set_allocator(session_.slot(name), allocator); });
  }
  nv::IOutputAllocator* getOutputAllocator(const char* name) const noexcept override {
    return guarded(*this, "getOutputAllocator", [&] { return session_.slot(name).allocator; });
  }
  int64_t getMaxOutputSize(const char* name) const noexcept override {
    const std::optional<size_t> bytes =
        guarded(*this, "getMaxOutputSize", [&] { return session_.max_bytes(session_.slot(name)); });
    return bytes ? static_cast<int64_t>(*bytes) : -1;
  }
  bool setInputConsumedEvent(cudaEvent_t event) noexcept override {
    input_consumed_ = event;
    return true;
  }
  cudaEvent_t getInputConsumedEvent() const noexcept override { return input_consumed_; }

  bool setBindingDimensions(int32_t index, nv::Dims dims) noexcept override {
    return succeeds(*this, "setBindingDimensions",
                    [&] { session_.set_shape(session_.slot(index), dims); });
  }
  bool setInputShape(const char* name, const nv::Dims& dims) noexcept override {
    return succeeds(*this, "setInputShape", [&] { session_.set_shape(session_.slot(name), dims); });
  }
  nv::Dims getBindingDimensions(int32_t index) const noexcept override {
    return guarded(*this, "getBindingDimensions", [&] { return dims(session_.slot(index)); });
  }
  nv::Dims getTensorShape(const char* name) const noexcept override {
    return guarded(*this, "getTensorShape", [&] { return dims(session_.slot(name)); });
  }
  nv::Dims getStrides(int32_t index) const noexcept override {
    return guarded(*this, "getStrides", [&] { return strides(session_.slot(index)); });
  }
  nv::Dims getTensorStrides(const char* name) const noexcept override {
    return guarded(*this, "getTensorStrides", [&] { return strides(session_.slot(name)); });
  }

  bool setInputShapeBinding(int32_t index, const int32_t* values) noexcept override {
    return succeeds(*this, "setInputShapeBinding", [&] {
      Slot& input = shape_input(index, values);
      const Tensor given(DataType::int32, input.shape, const_cast<int32_t*>(values));
      session_.set_values(input, given.cast(input.port->type).clone());
      input.has_own_values = true;
    });
  }
  bool getShapeBinding(int32_t index, int32_t* values) const noexcept override {
    return succeeds(*this, "getShapeBinding", [&] {
      session_.read_values(std::nullopt);
      const Slot& input = shape_input(index, values);
      if (!input.values) fail("'{}' has no values yet", input.port->name);
      const Tensor narrow = input.values.cast(DataType::int32);
      std::copy_n(narrow.data<int32_t>(), narrow.size(), values);
    });
  }

  bool allInputDimensionsSpecified() const noexcept override {
    return std::ranges::none_of(session_.slots(), Session::lacks_shape);
  }
  bool allInputShapesSpecified() const noexcept override {
    return std::ranges::none_of(session_.slots(), Session::lacks_values);
  }

  int32_t inferShapes(int32_t capacity, const char** names) noexcept override {
    int32_t count = 0;
    for (const Slot& input : session_.slots()) {
      if (!Session::lacks_shape(input) && !Session::lacks_values(input)) continue;
      if (names && count < capacity) names[count] = input.port->name.c_str();
      ++count;
    }
    if (count > 0) return count;
    const bool fit =
        succeeds(*this, "inferShapes", [&] { session_.shape(session_.slots().back()); });
    return fit ? 0 : -1;
  }

  bool setOptimizationProfile(int32_t profile) noexcept override {
    return succeeds(*this, "setOptimizationProfile", [&] { session_.set_profile(profile); });
  }
  int32_t getOptimizationProfile() const noexcept override { return session_.profile(); }

  void setDeviceMemory(void* memory) noexcept override {
    setDeviceMemoryV2(memory, static_cast<int64_t>(promised_bytes()));
  }
  void setDeviceMemoryV2(void* memory, int64_t bytes) noexcept override {
    session_.set_arena(memory, std::max<int64_t>(bytes, 0));
  }
  size_t updateDeviceMemorySizeForShapes() noexcept override {
    last_asked_bytes_ =
        guarded(*this, "updateDeviceMemorySizeForShapes", [&] { return session_.arena_bytes(); });
    return *last_asked_bytes_;
  }
  bool setTemporaryStorageAllocator(nv::IGpuAllocator* allocator) noexcept override {
    session_.set_arena_allocator(allocator);
    return true;
  }
  nv::IGpuAllocator* getTemporaryStorageAllocator() const noexcept override {
    return session_.arena_allocator();
  }

  bool reportToProfiler() const noexcept override {
    return succeeds(*this, "reportToProfiler", [&] {
      if (!getProfiler()) fail("there is no profiler");
      // A captured run has not happened yet, and waiting for it would end the capture.
      if (session_.is_capturing(last_stream_)) return;
      session_.wait_for(last_stream_);
      session_.run(std::nullopt, getProfiler(), nullptr);
    });
  }

  bool setDebugListener(nv::IDebugListener* listener) noexcept override {
    listener_ = listener;
    return true;
  }
  nv::IDebugListener* getDebugListener() noexcept override { return listener_; }
  bool setTensorDebugState(const char* name, bool on) noexcept override {
    return succeeds(*this, "setTensorDebugState", [&] {
      if (!engine_->isDebugTensor(name)) fail("'{}' was not marked with markDebug", text_of(name));
      session_.slot(name).is_debugged = on;
    });
  }
  bool getDebugState(const char* name) const noexcept override {
    return guarded(*this, "getDebugState", [&] { return session_.slot(name).is_debugged; });
  }
  bool setAllTensorsDebugState(bool on) noexcept override {
    for (const std::string& name : session_.model().limits.debug_tensors)
      setTensorDebugState(name.c_str(), on);
    return true;
  }

  void setName(const char* name) noexcept override { name_ = text_of(name); }
  const char* getName() const noexcept override { return name_.c_str(); }
  const nv::ICudaEngine& getEngine() const noexcept override { return *engine_; }
  nv::IRuntimeConfig* getRuntimeConfig() const noexcept override { return &config_; }

  std::vector<StepInfo> steps() const { return session_.steps(); }

 private:
  nv::Dims dims(const Slot& slot) const { return session_.model().dims_for(session_.shape(slot)); }
  nv::Dims strides(const Slot& slot) const {
    return session_.model().dims_for(slot.port->layout.strides(session_.shape(slot)));
  }

  Slot& shape_input(int32_t index, const int32_t* values) const {
    Slot& input = session_.slot(index);
    if (!input.port->decides_shape) fail("the values of '{}' decide no shape", input.port->name);
    if (!values) fail("the values are null");
    return input;
  }

  /// The least that a program may have allocated, by the sizes that it can ask for.
  size_t promised_bytes() const {
    return last_asked_bytes_ ? *last_asked_bytes_
                             : engine_->getDeviceMemorySizeForProfile(session_.profile());
  }

  void set_single_sample() {
    if (session_.model().limits.max_batch > 0) session_.set_batch(1);
  }

  void run(Session::OptionalStream stream, cudaEvent_t input_consumed = nullptr) {
    if (getDebugSync() && session_.is_capturing(stream))
      fail("this run cannot be captured, as it waits for the GPU: setDebugSync is on");
    const bool profiles = !stream || getEnqueueEmitsProfile();
    session_.run(stream, profiles ? getProfiler() : nullptr, listener_);
    last_stream_ = stream;
    if (input_consumed && session_.model().is_on_gpu) record_event(input_consumed, *stream);
    if (getDebugSync() && stream) session_.wait_for(stream);
  }

  /// Its own, as the caller's may go first.
  std::unique_ptr<nv::ICudaEngine> engine_;
  mutable Session session_;
  mutable nv::IRuntimeConfig config_;
  Session::OptionalStream last_stream_;
  std::optional<size_t> last_asked_bytes_;
  nv::IDebugListener* listener_ = nullptr;
  cudaEvent_t input_consumed_ = nullptr;
  std::string name_;
};

}  // namespace

nv::IExecutionContext* new_context(std::shared_ptr<Model> model,
                                   const nv::detail::Reporting& engine,
                                   nv::ExecutionContextAllocationStrategy strategy) {
  return new ExecutionContext(model, engine, strategy);
}

std::vector<StepInfo> steps_of(const nv::IExecutionContext& context) {
  return static_cast<const ExecutionContext&>(context).steps();
}

}  // namespace ingot::trt
