// Building engines. A failure goes to the logger, and the call returns null or false.
#pragma once

#include "NvInferCallbacks.h"
#include "NvInferNetwork.h"

namespace nvinfer1 {

enum class BuilderFlag : int32_t {
  kFP16,
  kINT8,
  kDEBUG,
  kGPU_FALLBACK,
#if NV_TENSORRT_MAJOR < 10
  kSTRICT_TYPES,
#endif
  kREFIT,
  kDISABLE_TIMING_CACHE,
  kTF32,
  kSPARSE_WEIGHTS,
  kSAFETY_SCOPE,
  kOBEY_PRECISION_CONSTRAINTS,
  kPREFER_PRECISION_CONSTRAINTS,
  kDIRECT_IO,
  kREJECT_EMPTY_ALGORITHMS,
#if NV_TENSORRT_MAJOR < 10
  kENABLE_TACTIC_HEURISTIC,
#endif
  kVERSION_COMPATIBLE,
  kEXCLUDE_LEAN_RUNTIME,
  kFP8,
#if NV_TENSORRT_MAJOR < 10
  kBF16,
  kERROR_ON_TIMING_CACHE_MISS,
#else
  kERROR_ON_TIMING_CACHE_MISS,
  kBF16,
#endif
  kDISABLE_COMPILATION_CACHE,
  kSTRIP_PLAN,
  kWEIGHTLESS = kSTRIP_PLAN,
  kREFIT_IDENTICAL,
  kWEIGHT_STREAMING,
  kINT4,
  kREFIT_INDIVIDUAL,
  kSTRICT_NANS,
  kMONITOR_MEMORY,
  kFP4,
  kEDITABLE_TIMING_CACHE,
  kDISTRIBUTIVE_INDEPENDENCE,
#if NV_TENSORRT_MAJOR >= 10
  kSTRICT_TYPES,
  kENABLE_TACTIC_HEURISTIC,
#endif
  /// With kINT8, makes up the ranges that are missing. The engine is good for timing alone.
  kINGOT_STAND_IN_RANGES = 31
};
enum class MemoryPoolType : int32_t {
  kWORKSPACE,
  kDLA_MANAGED_SRAM,
  kDLA_LOCAL_DRAM,
  kDLA_GLOBAL_DRAM,
  kTACTIC_DRAM,
  kTACTIC_SHARED_MEMORY
};
enum class PreviewFeature : int32_t {
#if NV_TENSORRT_MAJOR < 10
  kFASTER_DYNAMIC_SHAPES_0805,
  kDISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805,
#endif
  kPROFILE_SHARING_0806,
  kALIASED_PLUGIN_IO_10_03,
  kRUNTIME_ACTIVATION_RESIZE_10_10,
  kMULTIDEVICE_RUNTIME_10_16
};
enum class QuantizationFlag : int32_t { kCALIBRATE_BEFORE_FUSION };
enum class RuntimePlatform : int32_t { kSAME_AS_BUILD, kWINDOWS_AMD64 };
enum class TilingOptimizationLevel : int32_t { kNONE, kFAST, kMODERATE, kFULL };
using BuilderFlags = uint32_t;
using QuantizationFlags = uint32_t;
INGOT_ENUM_MAX(BuilderFlag, kDISTRIBUTIVE_INDEPENDENCE)
INGOT_ENUM_MAX(MemoryPoolType, kTACTIC_SHARED_MEMORY)
INGOT_ENUM_MAX(PreviewFeature, kMULTIDEVICE_RUNTIME_10_16)

/// It belongs to its builder, and to the configurations that it was added to. The engine is tuned
/// for `kOPT`.
class IOptimizationProfile {
 public:
  virtual bool setDimensions(const char* input, OptProfileSelector select, Dims dims) noexcept = 0;
  virtual Dims getDimensions(const char* input, OptProfileSelector select) const noexcept = 0;
  // For an input whose values decide a shape.
  virtual bool setShapeValues(const char* input, OptProfileSelector select, const int32_t* values,
                              int32_t count) noexcept = 0;
  virtual bool setShapeValuesV2(const char* input, OptProfileSelector select, const int64_t* values,
                                int32_t count) noexcept = 0;
  virtual int32_t getNbShapeValues(const char* input) const noexcept = 0;
  virtual const int32_t* getShapeValues(const char* input,
                                        OptProfileSelector select) const noexcept = 0;
  virtual const int64_t* getShapeValuesV2(const char* input,
                                          OptProfileSelector select) const noexcept = 0;
  bool setExtraMemoryTarget(float) noexcept { return true; }
  float getExtraMemoryTarget() const noexcept { return 1; }
  virtual bool isValid() const noexcept = 0;

 protected:
  virtual ~IOptimizationProfile() = default;
};

struct TimingCacheKey {
  uint8_t data[16];
};

struct TimingCacheValue {
  static constexpr uint64_t kINVALID_TACTIC_HASH = UINT64_MAX;
  uint64_t tacticHash;
  float timingMSec;
};

/// Ingot's tuning records. Those of another device are kept, and do no harm.
class ITimingCache : public detail::Owned {
 public:
  virtual IHostMemory* serialize() const noexcept = 0;
  virtual bool combine(const ITimingCache& other, bool ignoreMismatch) noexcept = 0;
  virtual bool reset() noexcept = 0;

  // Only a build with kEDITABLE_TIMING_CACHE makes keys.
  virtual int64_t queryKeys(TimingCacheKey* keys, int64_t capacity) const noexcept = 0;
  virtual TimingCacheValue query(const TimingCacheKey& key) const noexcept = 0;
  virtual bool update(const TimingCacheKey& key, const TimingCacheValue& value) noexcept = 0;
};

class IBuilderConfig : public detail::Reporting {
  INGOT_OPTION(BuilderFlags, Flags, NV_TENSORRT_MAJOR >= 10 ? detail::bit(BuilderFlag::kTF32) : 0)
  INGOT_FLAG_CALLS(BuilderFlag, Flag)
  /// It starts at all of the device's memory.
  INGOT_OPTION(std::size_t, MaxWorkspaceSize, 0)
  INGOT_OPTION(IInt8Calibrator*, Int8Calibrator, nullptr)
  INGOT_OPTION(IProgressMonitor*, ProgressMonitor, nullptr)
  /// 0 builds without tuning; the others are alike.
  INGOT_OPTION(int32_t, BuilderOptimizationLevel, 3)

  // A build warns that it does not do what these ask.
  INGOT_OPTION(DeviceType, DefaultDeviceType, DeviceType::kGPU)
  INGOT_OPTION(int32_t, DLACore, -1)
  INGOT_OPTION(EngineCapability, EngineCapability, EngineCapability::kSTANDARD)
  INGOT_OPTION(RuntimePlatform, RuntimePlatform, RuntimePlatform::kSAME_AS_BUILD)
  INGOT_OPTION(IAlgorithmSelector*, AlgorithmSelector, nullptr)
  virtual void setPluginsToSerialize(const char* const* paths, int32_t count) noexcept = 0;
  virtual const char* getPluginToSerialize(int32_t index) const noexcept = 0;
  virtual int32_t getNbPluginsToSerialize() const noexcept = 0;

  // These have no meaning here.
  INGOT_OPTION(int32_t, MinTimingIterations, 1)
  INGOT_OPTION(int32_t, AvgTimingIterations, 1)
  INGOT_OPTION(int32_t, MaxAuxStreams, -1)
  INGOT_OPTION(int32_t, MaxNbTactics, -1)
  INGOT_OPTION(cudaStream_t, ProfileStream, nullptr)
  INGOT_OPTION(ProfilingVerbosity, ProfilingVerbosity, ProfilingVerbosity::kLAYER_NAMES_ONLY)
  INGOT_OPTION(HardwareCompatibilityLevel, HardwareCompatibilityLevel,
               HardwareCompatibilityLevel::kNONE)
  INGOT_OPTION(QuantizationFlags, QuantizationFlags, 0)
  INGOT_FLAG_CALLS(QuantizationFlag, QuantizationFlag)
  bool setTacticSources(TacticSources) noexcept { return true; }
  TacticSources getTacticSources() const noexcept { return 0; }
  void setPreviewFeature(PreviewFeature, bool) noexcept {}
  bool getPreviewFeature(PreviewFeature) const noexcept { return false; }
  bool setTilingOptimizationLevel(TilingOptimizationLevel) noexcept { return true; }
  TilingOptimizationLevel getTilingOptimizationLevel() const noexcept {
    return TilingOptimizationLevel::kNONE;
  }
  bool setL2LimitForTiling(int64_t) noexcept { return true; }
  int64_t getL2LimitForTiling() const noexcept { return 0; }
  bool setRemoteAutoTuningConfig(const char*) noexcept { return false; }
  const char* getRemoteAutoTuningConfig() const noexcept { return ""; }

  void setMemoryPoolLimit(MemoryPoolType pool, std::size_t bytes) noexcept {
    if (pool == MemoryPoolType::kWORKSPACE) setMaxWorkspaceSize(bytes);
  }
  std::size_t getMemoryPoolLimit(MemoryPoolType pool) const noexcept {
    return pool == MemoryPoolType::kWORKSPACE ? getMaxWorkspaceSize() : 0;
  }
  void setDeviceType(const ILayer*, DeviceType type) noexcept {
    if (type == DeviceType::kDLA) setDefaultDeviceType(type);
  }
  DeviceType getDeviceType(const ILayer*) const noexcept { return DeviceType::kGPU; }
  bool isDeviceTypeSet(const ILayer*) const noexcept { return false; }
  void resetDeviceType(const ILayer*) noexcept {}
  bool canRunOnDLA(const ILayer*) const noexcept { return false; }

  /// Returns its index, or -1 if it is not valid.
  virtual int32_t addOptimizationProfile(const IOptimizationProfile* profile) noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  /// A calibrator's batches have its `kOPT` shapes; without one, the first profile's.
  virtual bool setCalibrationProfile(const IOptimizationProfile* profile) noexcept = 0;
  virtual const IOptimizationProfile* getCalibrationProfile() noexcept = 0;
  virtual ITimingCache* createTimingCache(const void* blob, std::size_t size) const noexcept = 0;
  /// Builds read the cache and add to it.
  virtual bool setTimingCache(const ITimingCache& cache, bool ignoreMismatch) noexcept = 0;
  virtual const ITimingCache* getTimingCache() const noexcept = 0;
  virtual void reset() noexcept = 0;
};

class IBuilder : public detail::Reporting {
  INGOT_OPTION(int32_t, MaxBatchSize, 1)
  /// Before version 10 the batch is implicit without a flag, unless an ONNX parser then fills the
  /// network.
  virtual INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept = 0;
  virtual IBuilderConfig* createBuilderConfig() noexcept = 0;
  virtual IOptimizationProfile* createOptimizationProfile() noexcept = 0;
  virtual ICudaEngine* buildEngineWithConfig(INetworkDefinition& network,
                                             IBuilderConfig& config) noexcept = 0;
  virtual IHostMemory* buildSerializedNetwork(INetworkDefinition& network,
                                              IBuilderConfig& config) noexcept = 0;
  virtual bool buildSerializedNetworkToStream(INetworkDefinition& network, IBuilderConfig& config,
                                              IStreamWriter& writer) noexcept = 0;
  /// There is no text of kernels: that is for the safety runtime.
  IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config,
                                      IHostMemory*& kernelText) noexcept {
    kernelText = nullptr;
    return buildSerializedNetwork(network, config);
  }
  /// Whether the layers, the bindings and the profiles fit together.
  virtual bool isNetworkSupported(const INetworkDefinition& network,
                                  const IBuilderConfig& config) const noexcept = 0;

  virtual bool platformHasFastFp16() const noexcept = 0;
  virtual bool platformHasFastInt8() const noexcept = 0;
  virtual bool platformHasTf32() const noexcept = 0;
  int32_t getNbDLACores() const noexcept { return 0; }
  int32_t getMaxDLABatchSize() const noexcept { return 0; }
  /// For the engines that are built afterwards.
  INGOT_OPTION(IGpuAllocator*, GpuAllocator, nullptr)
  bool setMaxThreads(int32_t) noexcept { return true; }
  int32_t getMaxThreads() const noexcept { return 1; }
  void reset() noexcept {
    setMaxBatchSize(1);
    own().reset();
  }
  IPluginRegistry& getPluginRegistry() noexcept { return *nvinfer1::getPluginRegistry(); }

  // Before version 6 the builder held the options itself. `buildCudaEngine` uses these.
  virtual INetworkDefinition* createNetwork() noexcept = 0;
  ICudaEngine* buildCudaEngine(INetworkDefinition& network) noexcept {
    return buildEngineWithConfig(network, own());
  }
  void setMaxWorkspaceSize(std::size_t bytes) noexcept { own().setMaxWorkspaceSize(bytes); }
  std::size_t getMaxWorkspaceSize() const noexcept { return own().getMaxWorkspaceSize(); }
  void setFp16Mode(bool on) noexcept { setMode(BuilderFlag::kFP16, on); }
  bool getFp16Mode() const noexcept { return own().getFlag(BuilderFlag::kFP16); }
  void setHalf2Mode(bool on) noexcept { setFp16Mode(on); }
  bool getHalf2Mode() const noexcept { return getFp16Mode(); }
  void setInt8Mode(bool on) noexcept { setMode(BuilderFlag::kINT8, on); }
  bool getInt8Mode() const noexcept { return own().getFlag(BuilderFlag::kINT8); }
  void setInt8Calibrator(IInt8Calibrator* calibrator) noexcept {
    own().setInt8Calibrator(calibrator);
  }
  void setStrictTypeConstraints(bool on) noexcept { setMode(BuilderFlag::kSTRICT_TYPES, on); }
  void setRefittable(bool on) noexcept { setMode(BuilderFlag::kREFIT, on); }
  void setDebugSync(bool on) noexcept { setMode(BuilderFlag::kDEBUG, on); }
  void allowGPUFallback(bool on) noexcept { setMode(BuilderFlag::kGPU_FALLBACK, on); }
  void setDefaultDeviceType(DeviceType type) noexcept { own().setDefaultDeviceType(type); }
  void setDLACore(int32_t core) noexcept { own().setDLACore(core); }
  INGOT_OPTION(int32_t, MinFindIterations, 1)
  INGOT_OPTION(int32_t, AverageFindIterations, 1)

 private:
  virtual IBuilderConfig& own() const noexcept = 0;
  void setMode(BuilderFlag flag, bool on) noexcept {
    on ? own().setFlag(flag) : own().clearFlag(flag);
  }
};

TENSORRTAPI IBuilder* createInferBuilder(ILogger& logger) noexcept;
inline IPluginRegistry* getBuilderPluginRegistry(EngineCapability) noexcept {
  return getPluginRegistry();
}

}  // namespace nvinfer1

using nvinfer1::createInferBuilder;

extern "C" TENSORRTAPI void* createInferBuilder_INTERNAL(void* logger, int32_t version) noexcept;
