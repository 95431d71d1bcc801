// Loading and running engines. A failure goes to the logger, and the call returns null, false or
// -1.
#pragma once

#include <istream>
#include <ostream>
#include <string>

#include "NvInferRuntimePlugin.h"

namespace nvinfer1 {

class ICudaEngine;
class IPluginFactory;

enum class OptProfileSelector : int32_t { kMIN, kOPT, kMAX };
enum class LayerInformationFormat : int32_t { kONELINE, kJSON };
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

/// Finds memory for an output once its size is known.
class IOutputAllocator {
 public:
  virtual void* reallocateOutput(const char* name, void* current, uint64_t size,
                                 uint64_t alignment) = 0;
  virtual void notifyShape(const char* name, const Dims& dims) = 0;
  virtual ~IOutputAllocator() = default;
};

class IStreamReader {
 public:
  /// Returns how many bytes it gave.
  virtual int64_t read(void* destination, int64_t bytes) = 0;
  virtual ~IStreamReader() = default;
};

/// For one thread at a time. It keeps its engine alive.
class IExecutionContext : public detail::Owned {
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
  virtual bool setInputConsumedEvent(cudaEvent_t event) noexcept = 0;

  virtual bool setBindingDimensions(int32_t index, Dims dims) noexcept = 0;
  virtual Dims getBindingDimensions(int32_t index) const noexcept = 0;
  virtual Dims getStrides(int32_t index) const noexcept = 0;
  virtual bool setInputShape(const char* name, const Dims& dims) noexcept = 0;
  virtual Dims getTensorShape(const char* name) const noexcept = 0;
  virtual Dims getTensorStrides(const char* name) const noexcept = 0;
  virtual bool allInputDimensionsSpecified() const noexcept = 0;
  bool allInputShapesSpecified() const noexcept { return true; }
  /// Returns how many inputs still lack a shape, and names up to `capacity` of them.
  virtual int32_t inferShapes(int32_t capacity, const char** names) noexcept = 0;

  virtual bool setOptimizationProfile(int32_t profile) noexcept = 0;
  bool setOptimizationProfileAsync(int32_t profile, cudaStream_t) noexcept {
    return setOptimizationProfile(profile);
  }
  virtual int32_t getOptimizationProfile() const noexcept = 0;

  /// At least `getDeviceMemorySize()` bytes, aligned to 256.
  virtual void setDeviceMemory(void* memory) noexcept = 0;
  virtual void setDeviceMemoryV2(void* memory, int64_t bytes) noexcept = 0;
  /// With a profiler every run goes a step at a time, and waits.
  virtual void setProfiler(IProfiler* profiler) noexcept = 0;
  virtual IProfiler* getProfiler() const noexcept = 0;
  /// Makes `enqueue` wait for its result.
  virtual void setDebugSync(bool sync) noexcept = 0;
  virtual bool getDebugSync() const noexcept = 0;
  virtual void setName(const char* name) noexcept = 0;
  virtual const char* getName() const noexcept = 0;
  virtual const ICudaEngine& getEngine() const noexcept = 0;
};

class IEngineInspector : public detail::Owned {
 public:
  /// Takes the steps for the shapes that the context has now.
  virtual bool setExecutionContext(const IExecutionContext* context) noexcept = 0;
  /// The text lasts until the next call.
  virtual const char* getLayerInformation(int32_t index,
                                          LayerInformationFormat format) const noexcept = 0;
  virtual const char* getEngineInformation(LayerInformationFormat format) const noexcept = 0;
};

/// Inputs come before outputs, each in the order of declaration. The bindings repeat for each
/// profile.
class ICudaEngine : public detail::Owned {
 public:
  virtual int32_t getNbBindings() const noexcept = 0;
  virtual int32_t getBindingIndex(const char* name) const noexcept = 0;
  virtual const char* getBindingName(int32_t index) const noexcept = 0;
  virtual bool bindingIsInput(int32_t index) const noexcept = 0;
  virtual Dims getBindingDimensions(int32_t index) const noexcept = 0;
  virtual DataType getBindingDataType(int32_t index) const noexcept = 0;
  TensorFormat getBindingFormat(int32_t) const noexcept { return TensorFormat::kLINEAR; }
  int32_t getBindingVectorizedDim(int32_t) const noexcept { return -1; }
  int32_t getBindingComponentsPerElement(int32_t) const noexcept { return 1; }
  TensorLocation getLocation(int32_t) const noexcept { return TensorLocation::kDEVICE; }
  bool isShapeBinding(int32_t) const noexcept { return false; }
  bool isExecutionBinding(int32_t) const noexcept { return true; }

  virtual int32_t getNbIOTensors() const noexcept = 0;
  const char* getIOTensorName(int32_t index) const noexcept { return getBindingName(index); }
  Dims getTensorShape(const char* name) const noexcept {
    return getBindingDimensions(getBindingIndex(name));
  }
  DataType getTensorDataType(const char* name) const noexcept {
    return getBindingDataType(getBindingIndex(name));
  }
  virtual TensorIOMode getTensorIOMode(const char* name) const noexcept = 0;
  TensorFormat getTensorFormat(const char*, int32_t = 0) const noexcept {
    return TensorFormat::kLINEAR;
  }
  int32_t getTensorVectorizedDim(const char*, int32_t = 0) const noexcept { return -1; }
  int32_t getTensorComponentsPerElement(const char*, int32_t = 0) const noexcept { return 1; }
  TensorLocation getTensorLocation(const char*) const noexcept { return TensorLocation::kDEVICE; }
  bool isShapeInferenceIO(const char*) const noexcept { return false; }

  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  virtual Dims getProfileDimensions(int32_t index, int32_t profile,
                                    OptProfileSelector select) const noexcept = 0;
  Dims getProfileShape(const char* name, int32_t profile,
                       OptProfileSelector select) const noexcept {
    return getProfileDimensions(getBindingIndex(name), profile, select);
  }
  virtual bool hasImplicitBatchDimension() const noexcept = 0;
  virtual int32_t getMaxBatchSize() const noexcept = 0;
  /// The number of fused steps.
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual const char* getName() const noexcept = 0;
  bool isRefittable() const noexcept { return false; }

  /// For the largest shapes of every profile; it includes the workspace.
  virtual size_t getDeviceMemorySize() const noexcept = 0;
  int64_t getDeviceMemorySizeV2() const noexcept {
    return static_cast<int64_t>(getDeviceMemorySize());
  }
  size_t getWorkspaceSize() const noexcept { return 0; }

  /// A context allocates at its first run, and only if it was given no memory by then.
  virtual IExecutionContext* createExecutionContext(
      ExecutionContextAllocationStrategy =
          ExecutionContextAllocationStrategy::kSTATIC) noexcept = 0;
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept {
    return createExecutionContext();
  }
  virtual IEngineInspector* createEngineInspector() const noexcept = 0;

  virtual IHostMemory* serialize() const noexcept = 0;
  void serialize(std::ostream& stream) const {
    IHostMemory* plan = serialize();
    if (!plan) return stream.setstate(std::ios::failbit);
    stream.write(static_cast<const char*>(plan->data()),
                 static_cast<std::streamsize>(plan->size()));
    plan->destroy();
  }
};

class IRuntime : public detail::Owned {
 public:
  /// The plan is copied.
  virtual ICudaEngine* deserializeCudaEngine(const void* plan, std::size_t size,
                                             IPluginFactory* = nullptr) noexcept = 0;
  virtual ICudaEngine* deserializeCudaEngine(IStreamReader& reader) noexcept = 0;
  ICudaEngine* deserializeCudaEngine(std::istream& stream) noexcept {
    struct Reader : IStreamReader {
      std::istream* from;
      int64_t read(void* to, int64_t bytes) override {
        return from->rdbuf()->sgetn(static_cast<char*>(to), bytes);
      }
    } reader;
    reader.from = &stream;
    return deserializeCudaEngine(reader);
  }

  virtual void setDLACore(int32_t core) noexcept = 0;
  int32_t getDLACore() const noexcept { return -1; }
  int32_t getNbDLACores() const noexcept { return 0; }
  virtual void setGpuAllocator(IGpuAllocator* allocator) noexcept = 0;
  bool setMaxThreads(int32_t) noexcept { return true; }
  void setEngineHostCodeAllowed(bool) noexcept {}
  virtual ILogger* getLogger() const noexcept = 0;
  IPluginRegistry& getPluginRegistry() noexcept { return *nvinfer1::getPluginRegistry(); }
};

/// There are none: `createInferRefitter` logs why and returns null.
class IRefitter : public detail::Owned {};

TENSORRTAPI IRuntime* createInferRuntime(ILogger& logger) noexcept;
TENSORRTAPI IRefitter* createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept;

}  // namespace nvinfer1

using nvinfer1::createInferRuntime;
