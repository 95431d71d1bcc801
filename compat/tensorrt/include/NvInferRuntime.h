// Loading and running engines. A failure goes to the logger, and the call returns null, false or
// -1.
#pragma once

#include <istream>
#include <new>
#include <ostream>
#include <string>

#include "NvInferContext.h"

namespace nvinfer1 {

enum class OptProfileSelector : int32_t { kMIN, kOPT, kMAX };
enum class LayerInformationFormat : int32_t { kONELINE, kJSON };
enum class EngineCapability : int32_t {
  kSTANDARD,
  kSAFETY,
  kDLA_STANDALONE,
  kDEFAULT = kSTANDARD,
  kSAFE_GPU = kSAFETY,
  kSAFE_DLA = kDLA_STANDALONE
};
enum class DeviceType : int32_t { kGPU, kDLA };
enum class TacticSource : int32_t {
  kCUBLAS,
  kCUBLAS_LT,
  kCUDNN,
  kEDGE_MASK_CONVOLUTIONS,
  kJIT_CONVOLUTIONS
};
enum class HardwareCompatibilityLevel : int32_t { kNONE, kAMPERE_PLUS, kSAME_COMPUTE_CAPABILITY };
enum class TempfileControlFlag : int32_t { kALLOW_IN_MEMORY_FILES, kALLOW_TEMPORARY_FILES };
enum class SerializationFlag : int32_t { kEXCLUDE_WEIGHTS, kEXCLUDE_LEAN_RUNTIME, kINCLUDE_REFIT };
enum class WeightsRole : int32_t { kKERNEL, kBIAS, kSHIFT, kSCALE, kCONSTANT, kANY };
enum class SeekPosition : int32_t { kSET, kCUR, kEND };
using TacticSources = uint32_t;
using TempfileControlFlags = uint32_t;
using SerializationFlags = uint32_t;
INGOT_ENUM_MAX(OptProfileSelector, kMAX)
INGOT_ENUM_MAX(EngineCapability, kDLA_STANDALONE)
INGOT_ENUM_MAX(DeviceType, kDLA)
INGOT_ENUM_MAX(TacticSource, kJIT_CONVOLUTIONS)
INGOT_ENUM_MAX(TempfileControlFlag, kALLOW_TEMPORARY_FILES)
INGOT_ENUM_MAX(WeightsRole, kANY)

// Each of these returns how many bytes it moved.
class IStreamReader : public IVersionedInterface {
 public:
  virtual int64_t read(void* destination, int64_t bytes) = 0;
};

class IStreamReaderV2 : public IVersionedInterface {
 public:
  /// The destination is always host memory.
  virtual int64_t read(void* destination, int64_t bytes, cudaStream_t stream) = 0;
  virtual bool seek(int64_t offset, SeekPosition from) = 0;
};

class IStreamWriter : public IVersionedInterface {
 public:
  virtual int64_t write(const void* data, int64_t bytes) = 0;
};

/// A plan is always whole, whatever the flags say.
class ISerializationConfig : public detail::Owned {
 public:
  bool setFlags(SerializationFlags flags) noexcept {
    flags_ = flags;
    return true;
  }
  SerializationFlags getFlags() const noexcept { return flags_; }
  bool setFlag(SerializationFlag flag) noexcept { return setFlags(flags_ | detail::bit(flag)); }
  bool clearFlag(SerializationFlag flag) noexcept { return setFlags(flags_ & ~detail::bit(flag)); }
  bool getFlag(SerializationFlag flag) const noexcept { return (flags_ & detail::bit(flag)) != 0; }

 private:
  SerializationFlags flags_ = 0;
};

class IEngineInspector : public detail::Reporting {
 public:
  /// Takes the steps for the shapes that the context has now.
  virtual bool setExecutionContext(const IExecutionContext* context) noexcept = 0;
  virtual const IExecutionContext* getExecutionContext() const noexcept = 0;
  /// The text lasts until the next call.
  virtual const char* getLayerInformation(int32_t index,
                                          LayerInformationFormat format) const noexcept = 0;
  virtual const char* getEngineInformation(LayerInformationFormat format) const noexcept = 0;
};

/// Inputs come before outputs, each in the order of declaration. The bindings repeat for each
/// profile.
class ICudaEngine : public detail::Reporting {
 public:
  virtual int32_t getNbBindings() const noexcept = 0;
  virtual int32_t getBindingIndex(const char* name) const noexcept = 0;
  virtual const char* getBindingName(int32_t index) const noexcept = 0;
  virtual bool bindingIsInput(int32_t index) const noexcept = 0;
  virtual Dims getBindingDimensions(int32_t index) const noexcept = 0;
  virtual DataType getBindingDataType(int32_t index) const noexcept = 0;
  virtual TensorFormat getBindingFormat(int32_t index) const noexcept = 0;
  virtual const char* getBindingFormatDesc(int32_t index) const noexcept = 0;
  virtual int32_t getBindingVectorizedDim(int32_t index) const noexcept = 0;
  virtual int32_t getBindingComponentsPerElement(int32_t index) const noexcept = 0;
  virtual int32_t getBindingBytesPerComponent(int32_t index) const noexcept = 0;
  /// Whether it is an input whose values decide a shape.
  virtual bool isShapeBinding(int32_t index) const noexcept = 0;
  bool isExecutionBinding(int32_t index) const noexcept { return !isShapeBinding(index); }
  TensorLocation getLocation(int32_t index) const noexcept {
    return isShapeBinding(index) ? TensorLocation::kHOST : TensorLocation::kDEVICE;
  }

  virtual int32_t getNbIOTensors() const noexcept = 0;
  const char* getIOTensorName(int32_t index) const noexcept { return getBindingName(index); }
  /// With -1 for each size that may differ, within a profile or between them.
  virtual Dims getTensorShape(const char* name) const noexcept = 0;
  DataType getTensorDataType(const char* name) const noexcept {
    return getBindingDataType(getBindingIndex(name));
  }
  virtual TensorIOMode getTensorIOMode(const char* name) const noexcept = 0;
  // The format is the same in every profile.
  TensorFormat getTensorFormat(const char* name, int32_t = 0) const noexcept {
    return getBindingFormat(getBindingIndex(name));
  }
  const char* getTensorFormatDesc(const char* name, int32_t = 0) const noexcept {
    return getBindingFormatDesc(getBindingIndex(name));
  }
  int32_t getTensorVectorizedDim(const char* name, int32_t = 0) const noexcept {
    return getBindingVectorizedDim(getBindingIndex(name));
  }
  int32_t getTensorComponentsPerElement(const char* name, int32_t = 0) const noexcept {
    return getBindingComponentsPerElement(getBindingIndex(name));
  }
  int32_t getTensorBytesPerComponent(const char* name, int32_t = 0) const noexcept {
    return getBindingBytesPerComponent(getBindingIndex(name));
  }
  TensorLocation getTensorLocation(const char* name) const noexcept {
    return getLocation(getBindingIndex(name));
  }
  bool isShapeInferenceIO(const char* name) const noexcept {
    return isShapeBinding(getBindingIndex(name));
  }
  const char* getAliasedInputTensor(const char*) const noexcept { return nullptr; }
  virtual bool isDebugTensor(const char* name) const noexcept = 0;

  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  virtual Dims getProfileDimensions(int32_t index, int32_t profile,
                                    OptProfileSelector select) const noexcept = 0;
  Dims getProfileShape(const char* name, int32_t profile,
                       OptProfileSelector select) const noexcept {
    return getProfileDimensions(getBindingIndex(name), profile, select);
  }
  virtual const int32_t* getProfileShapeValues(int32_t profile, int32_t index,
                                               OptProfileSelector select) const noexcept = 0;
  const int32_t* getProfileTensorValues(const char* name, int32_t profile,
                                        OptProfileSelector select) const noexcept {
    return getProfileShapeValues(profile, getBindingIndex(name), select);
  }
  virtual const int64_t* getProfileTensorValuesV2(const char* name, int32_t profile,
                                                  OptProfileSelector select) const noexcept = 0;
  virtual bool hasImplicitBatchDimension() const noexcept = 0;
  virtual int32_t getMaxBatchSize() const noexcept = 0;
  /// The number of fused steps.
  virtual int32_t getNbLayers() const noexcept = 0;
  virtual const char* getName() const noexcept = 0;
  virtual bool isRefittable() const noexcept = 0;

  // Every engine is alike in these.
  EngineCapability getEngineCapability() const noexcept { return EngineCapability::kSTANDARD; }
  ProfilingVerbosity getProfilingVerbosity() const noexcept {
    return ProfilingVerbosity::kDETAILED;
  }
  HardwareCompatibilityLevel getHardwareCompatibilityLevel() const noexcept {
    return HardwareCompatibilityLevel::kNONE;
  }
  TacticSources getTacticSources() const noexcept { return 0; }
  int32_t getNbAuxStreams() const noexcept { return 0; }

  // No weights are streamed, so any budget is met.
  bool setWeightStreamingBudget(int64_t) noexcept { return true; }
  bool setWeightStreamingBudgetV2(int64_t) noexcept { return true; }
  int64_t getWeightStreamingBudget() const noexcept { return 0; }
  int64_t getWeightStreamingBudgetV2() const noexcept { return 0; }
  int64_t getMinimumWeightStreamingBudget() const noexcept { return 0; }
  int64_t getWeightStreamingAutomaticBudget() const noexcept { return 0; }
  int64_t getWeightStreamingScratchMemorySize() const noexcept { return 0; }
  int64_t getStreamableWeightsSize() const noexcept { return 0; }

  /// For the largest shapes of every profile; it includes the workspace.
  virtual size_t getDeviceMemorySize() const noexcept = 0;
  int64_t getDeviceMemorySizeV2() const noexcept {
    return static_cast<int64_t>(getDeviceMemorySize());
  }
  virtual size_t getDeviceMemorySizeForProfile(int32_t profile) const noexcept = 0;
  int64_t getDeviceMemorySizeForProfileV2(int32_t profile) const noexcept {
    return static_cast<int64_t>(getDeviceMemorySizeForProfile(profile));
  }
  size_t getWorkspaceSize() const noexcept { return 0; }

  /// A context allocates at its first run, and only if it was given no memory by then.
  virtual IExecutionContext* createExecutionContext(
      ExecutionContextAllocationStrategy =
          ExecutionContextAllocationStrategy::kSTATIC) noexcept = 0;
  IExecutionContext* createExecutionContext(IRuntimeConfig* config) noexcept {
    return config ? createExecutionContext(config->getExecutionContextAllocationStrategy())
                  : nullptr;
  }
  IRuntimeConfig* createRuntimeConfig() noexcept { return new (std::nothrow) IRuntimeConfig; }
  IExecutionContext* createExecutionContextWithoutDeviceMemory() noexcept {
    return createExecutionContext();
  }
  virtual IEngineInspector* createEngineInspector() const noexcept = 0;

  virtual IHostMemory* serialize() const noexcept = 0;
  ISerializationConfig* createSerializationConfig() noexcept {
    return new (std::nothrow) ISerializationConfig;
  }
  IHostMemory* serializeWithConfig(ISerializationConfig&) const noexcept { return serialize(); }
  void serialize(std::ostream& stream) const {
    IHostMemory* plan = serialize();
    if (!plan) return stream.setstate(std::ios::failbit);
    stream.write(static_cast<const char*>(plan->data()),
                 static_cast<std::streamsize>(plan->size()));
    plan->destroy();
  }
};

class IRuntime : public detail::Reporting {
 public:
  /// The plan is copied.
  virtual ICudaEngine* deserializeCudaEngine(const void* plan, std::size_t size,
                                             IPluginFactory* = nullptr) noexcept = 0;
  virtual ICudaEngine* deserializeCudaEngine(IStreamReader& reader) noexcept = 0;
  virtual ICudaEngine* deserializeCudaEngine(IStreamReaderV2& reader) noexcept = 0;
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
  /// For the engines that are loaded afterwards.
  INGOT_OPTION(IGpuAllocator*, GpuAllocator, nullptr)
  IPluginRegistry& getPluginRegistry() noexcept { return *nvinfer1::getPluginRegistry(); }
  /// Another runtime of this library, which loads the plans of earlier releases itself.
  virtual IRuntime* loadRuntime(const char* path) noexcept = 0;

  // These have no meaning here: a plan holds no code for the host.
  INGOT_OPTION(bool, EngineHostCodeAllowed, false)
  INGOT_OPTION(TempfileControlFlags, TempfileControlFlags, 3)
  void setTemporaryDirectory(const char*) noexcept {}
  const char* getTemporaryDirectory() const noexcept { return nullptr; }
  bool setMaxThreads(int32_t) noexcept { return true; }
  int32_t getMaxThreads() const noexcept { return 1; }
};

/// Gives other weights to an engine that was built with `kREFIT`. They are copied at once, and
/// those that are not given stay, so none is ever missing.
class IRefitter : public detail::Reporting {
 public:
  virtual bool setWeights(const char* layer, WeightsRole role, Weights weights) noexcept = 0;
  /// The weights may be in either memory.
  virtual bool setNamedWeights(const char* name, Weights weights,
                               TensorLocation = TensorLocation::kHOST) noexcept = 0;
  virtual bool unsetNamedWeights(const char* name) noexcept = 0;
  virtual Weights getNamedWeights(const char* name) const noexcept = 0;
  /// The type and the count, without values.
  virtual Weights getWeightsPrototype(const char* name) const noexcept = 0;
  TensorLocation getWeightsLocation(const char*) const noexcept { return TensorLocation::kHOST; }

  // Each returns how many there are, and names up to `capacity` of them.
  virtual int32_t getAll(int32_t capacity, const char** layers, WeightsRole* roles) noexcept = 0;
  virtual int32_t getAllWeights(int32_t capacity, const char** names) noexcept = 0;
  int32_t getMissing(int32_t, const char**, WeightsRole*) noexcept { return 0; }
  int32_t getMissingWeights(int32_t, const char**) noexcept { return 0; }

  /// No context of the engine may be running. Each has the new weights from its next run on.
  virtual bool refitCudaEngine() noexcept = 0;
  bool refitCudaEngineAsync(cudaStream_t) noexcept { return refitCudaEngine(); }

  // These have no meaning here.
  INGOT_OPTION(bool, WeightsValidation, true)
  bool setMaxThreads(int32_t) noexcept { return true; }
  int32_t getMaxThreads() const noexcept { return 1; }
};

TENSORRTAPI IRuntime* createInferRuntime(ILogger& logger) noexcept;
TENSORRTAPI IRefitter* createInferRefitter(ICudaEngine& engine, ILogger& logger) noexcept;

}  // namespace nvinfer1

using nvinfer1::createInferRuntime;

// For programs that open the library themselves. They fail if the major version is another.
extern "C" TENSORRTAPI void* createInferRuntime_INTERNAL(void* logger, int32_t version) noexcept;
extern "C" TENSORRTAPI void* createInferRefitter_INTERNAL(void* engine, void* logger,
                                                          int32_t version) noexcept;
