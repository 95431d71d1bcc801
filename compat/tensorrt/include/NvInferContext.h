// Running an engine. A failure goes to the logger, and the call returns null, false or -1.
#pragma once

#include "NvInferPluginV3.h"

namespace nvinfer1 {

class ICudaEngine;

enum class ExecutionContextAllocationStrategy : int32_t {
  kSTATIC,
  kON_PROFILE_CHANGE,
  kUSER_MANAGED
};
enum class ProfilingVerbosity : int32_t {
  kLAYER_NAMES_ONLY,
  kNONE,
  kDETAILED,
  kDEFAULT = kLAYER_NAMES_ONLY,
  kVERBOSE = kDETAILED
};

class IProfiler {
 public:
  virtual void reportLayerTime(const char* layerName, float ms) = 0;
  virtual ~IProfiler() = default;
};

/// Finds memory for an output once its size is known. Override either way to reallocate.
class IOutputAllocator : public IVersionedInterface {
 public:
  virtual void* reallocateOutput(const char* /*name*/, void* /*current*/, uint64_t /*size*/,
                                 uint64_t /*alignment*/) {
    return nullptr;
  }
  virtual void* reallocateOutputAsync(const char* name, void* current, uint64_t size,
                                      uint64_t alignment, cudaStream_t) {
    return reallocateOutput(name, current, size, alignment);
  }
  virtual void notifyShape(const char* name, const Dims& dims) = 0;
};

/// Is shown the tensors that `markDebug` named, after each run.
class IDebugListener : public IVersionedInterface {
 public:
  virtual bool processDebugTensor(const void* address, TensorLocation location, DataType type,
                                  const Dims& shape, const char* name, cudaStream_t stream) = 0;
};

class IRuntimeConfig : public detail::Owned {
  INGOT_OPTION(ExecutionContextAllocationStrategy, ExecutionContextAllocationStrategy,
               ExecutionContextAllocationStrategy::kSTATIC)
};

/// For one thread at a time. It keeps its engine alive.
class IExecutionContext : public detail::Reporting {
 public:
  /// Runs after the work in CUDA's default stream, and waits for the result.
  virtual bool execute(int32_t batchSize, void* const* bindings) noexcept = 0;
  virtual bool executeV2(void* const* bindings) noexcept = 0;
  /// `inputConsumed` is recorded after the whole run.
  virtual bool enqueue(int32_t batchSize, void* const* bindings, cudaStream_t stream,
                       cudaEvent_t* inputConsumed) noexcept = 0;
  virtual bool enqueueV2(void* const* bindings, cudaStream_t stream,
                         cudaEvent_t* inputConsumed) noexcept = 0;
  virtual bool enqueueV3(cudaStream_t stream) noexcept = 0;

  virtual bool setTensorAddress(const char* name, void* data) noexcept = 0;
  virtual const void* getTensorAddress(const char* name) const noexcept = 0;
  bool setInputTensorAddress(const char* name, const void* data) noexcept {
    return setTensorAddress(name, const_cast<void*>(data));
  }
  bool setOutputTensorAddress(const char* name, void* data) noexcept {
    return setTensorAddress(name, data);
  }
  void* getOutputTensorAddress(const char* name) const noexcept {
    return const_cast<void*>(getTensorAddress(name));
  }
  virtual bool setOutputAllocator(const char* name, IOutputAllocator* allocator) noexcept = 0;
  virtual IOutputAllocator* getOutputAllocator(const char* name) const noexcept = 0;
  /// The most bytes that the data can make of an output at these input shapes; -1 if there is no
  /// bound.
  virtual int64_t getMaxOutputSize(const char* name) const noexcept = 0;
  virtual bool setInputConsumedEvent(cudaEvent_t event) noexcept = 0;
  virtual cudaEvent_t getInputConsumedEvent() const noexcept = 0;

  virtual bool setBindingDimensions(int32_t index, Dims dims) noexcept = 0;
  virtual Dims getBindingDimensions(int32_t index) const noexcept = 0;
  virtual Dims getStrides(int32_t index) const noexcept = 0;
  virtual bool setInputShape(const char* name, const Dims& dims) noexcept = 0;
  virtual Dims getTensorShape(const char* name) const noexcept = 0;
  virtual Dims getTensorStrides(const char* name) const noexcept = 0;
  virtual bool allInputDimensionsSpecified() const noexcept = 0;
  // The values of an input that decides a shape may also be given by `setTensorAddress`.
  virtual bool setInputShapeBinding(int32_t index, const int32_t* values) noexcept = 0;
  virtual bool getShapeBinding(int32_t index, int32_t* values) const noexcept = 0;
  virtual bool allInputShapesSpecified() const noexcept = 0;
  /// Returns how many inputs still lack a shape or the values that decide one, and names up to
  /// `capacity` of them.
  virtual int32_t inferShapes(int32_t capacity, const char** names) noexcept = 0;

  virtual bool setOptimizationProfile(int32_t profile) noexcept = 0;
  bool setOptimizationProfileAsync(int32_t profile, cudaStream_t) noexcept {
    return setOptimizationProfile(profile);
  }
  virtual int32_t getOptimizationProfile() const noexcept = 0;

  /// At least `getDeviceMemorySize()` bytes, aligned to 256.
  virtual void setDeviceMemory(void* memory) noexcept = 0;
  virtual void setDeviceMemoryV2(void* memory, int64_t bytes) noexcept = 0;
  /// What the current shapes need.
  virtual size_t updateDeviceMemorySizeForShapes() noexcept = 0;
  /// It then serves the activations, in place of the runtime's or the builder's.
  virtual bool setTemporaryStorageAllocator(IGpuAllocator* allocator) noexcept = 0;
  virtual IGpuAllocator* getTemporaryStorageAllocator() const noexcept = 0;

  /// With a profiler a run goes a step at a time, and waits.
  INGOT_OPTION(IProfiler*, Profiler, nullptr)
  /// If false, `enqueue` runs as it does without a profiler.
  INGOT_OPTION(bool, EnqueueEmitsProfile, true)
  /// Runs again on the memory that is bound, for the profiler.
  virtual bool reportToProfiler() const noexcept = 0;
  /// Makes `enqueue` wait for its result.
  INGOT_OPTION(bool, DebugSync, false)
  virtual bool setDebugListener(IDebugListener* listener) noexcept = 0;
  virtual IDebugListener* getDebugListener() noexcept = 0;
  virtual bool setTensorDebugState(const char* name, bool on) noexcept = 0;
  virtual bool getDebugState(const char* name) const noexcept = 0;
  virtual bool setAllTensorsDebugState(bool on) noexcept = 0;
  bool setUnfusedTensorsDebugState(bool on) noexcept { return !on; }
  bool getUnfusedTensorsDebugState() const noexcept { return false; }

  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;
  virtual const ICudaEngine& getEngine() const noexcept = 0;
  virtual IRuntimeConfig* getRuntimeConfig() const noexcept = 0;

  // These have no meaning here.
  INGOT_OPTION(size_t, PersistentCacheLimit, 0)
  bool setNvtxVerbosity(ProfilingVerbosity) noexcept { return true; }
  ProfilingVerbosity getNvtxVerbosity() const noexcept { return ProfilingVerbosity::kNONE; }
  void setAuxStreams(cudaStream_t*, int32_t) noexcept {}
};

}  // namespace nvinfer1
