// Building engines. A failure goes to the logger, and the call returns null or false.
#pragma once

#include "NvInferNetwork.h"
#include "NvInferRuntime.h"

namespace nvinfer1 {

enum class NetworkDefinitionCreationFlag : int32_t {
  kEXPLICIT_BATCH,
  kEXPLICIT_PRECISION,
  kSTRONGLY_TYPED = 1
};
enum class BuilderFlag : int32_t {
  kFP16,
  kINT8,
  kDEBUG,
  kGPU_FALLBACK,
  kSTRICT_TYPES,
  kREFIT,
  kDISABLE_TIMING_CACHE,
  kTF32,
  kSPARSE_WEIGHTS,
  kSAFETY_SCOPE,
  kOBEY_PRECISION_CONSTRAINTS,
  kPREFER_PRECISION_CONSTRAINTS,
  kDIRECT_IO,
  kREJECT_EMPTY_ALGORITHMS,
  kENABLE_TACTIC_HEURISTIC,
  kVERSION_COMPATIBLE,
  kEXCLUDE_LEAN_RUNTIME,
  kFP8,
  kBF16,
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
enum class DeviceType : int32_t { kGPU, kDLA };
enum class TacticSource : int32_t {
  kCUBLAS,
  kCUBLAS_LT,
  kCUDNN,
  kEDGE_MASK_CONVOLUTIONS,
  kJIT_CONVOLUTIONS
};
enum class PreviewFeature : int32_t {
  kFASTER_DYNAMIC_SHAPES_0805,
  kDISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805,
  kPROFILE_SHARING_0806
};
enum class HardwareCompatibilityLevel : int32_t { kNONE, kAMPERE_PLUS };
enum class CalibrationAlgoType : int32_t {
  kLEGACY_CALIBRATION,
  kENTROPY_CALIBRATION,
  kENTROPY_CALIBRATION_2,
  kMINMAX_CALIBRATION
};
using NetworkDefinitionCreationFlags = uint32_t;
using BuilderFlags = uint32_t;
using TacticSources = uint32_t;

class IInt8Calibrator {
 public:
  virtual int32_t getBatchSize() const = 0;
  /// Gives the device address of the next batch for each name, or false after the last.
  virtual bool getBatch(void* bindings[], const char* names[], int32_t nbBindings) = 0;
  virtual const void* readCalibrationCache(std::size_t& length) = 0;
  virtual void writeCalibrationCache(const void* cache, std::size_t length) = 0;
  virtual CalibrationAlgoType getAlgorithm() = 0;
  virtual ~IInt8Calibrator() = default;
};

class IInt8EntropyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kENTROPY_CALIBRATION; }
};

class IInt8EntropyCalibrator2 : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override {
    return CalibrationAlgoType::kENTROPY_CALIBRATION_2;
  }
};

class IInt8MinMaxCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kMINMAX_CALIBRATION; }
};

class IInt8LegacyCalibrator : public IInt8Calibrator {
 public:
  CalibrationAlgoType getAlgorithm() override { return CalibrationAlgoType::kLEGACY_CALIBRATION; }
  virtual double getQuantile() const = 0;
  virtual double getRegressionCutoff() const = 0;
  virtual const void* readHistogramCache(std::size_t& length) = 0;
  virtual void writeHistogramCache(const void* cache, std::size_t length) = 0;
};

/// It belongs to its builder, and to the configurations that it was added to. The engine is tuned
/// for `kOPT`.
class IOptimizationProfile {
 public:
  virtual bool setDimensions(const char* input, OptProfileSelector select, Dims dims) noexcept = 0;
  virtual Dims getDimensions(const char* input, OptProfileSelector select) const noexcept = 0;
  virtual bool isValid() const noexcept = 0;

 protected:
  virtual ~IOptimizationProfile() = default;
};

/// Ingot's tuning records. Those of another device are kept, and do no harm.
class ITimingCache : public detail::Owned {
 public:
  virtual IHostMemory* serialize() const noexcept = 0;
  virtual bool combine(const ITimingCache& other, bool ignoreMismatch) noexcept = 0;
  virtual bool reset() noexcept = 0;
};

/// Defines `set<Name>` and `get<Name>` over a new member.
#define INGOT_OPTION(Type, Name, initial)                    \
 private:                                                    \
  Type the##Name = initial;                                  \
                                                             \
 public:                                                     \
  void set##Name(Type value) noexcept { the##Name = value; } \
  Type get##Name() const noexcept { return the##Name; }

class IBuilderConfig : public detail::Owned {
  INGOT_OPTION(BuilderFlags, Flags, 0)
  INGOT_OPTION(std::size_t, MaxWorkspaceSize, std::size_t{256} << 20)
  INGOT_OPTION(IInt8Calibrator*, Int8Calibrator, nullptr)
  /// 0 builds without tuning; the others are alike.
  INGOT_OPTION(int32_t, BuilderOptimizationLevel, 3)
  /// A build warns that there is no DLA.
  INGOT_OPTION(DeviceType, DefaultDeviceType, DeviceType::kGPU)
  INGOT_OPTION(int32_t, DLACore, -1)

  // These have no meaning here.
  INGOT_OPTION(int32_t, MinTimingIterations, 1)
  INGOT_OPTION(int32_t, AvgTimingIterations, 1)
  INGOT_OPTION(int32_t, MaxAuxStreams, -1)
  INGOT_OPTION(cudaStream_t, ProfileStream, nullptr)
  INGOT_OPTION(ProfilingVerbosity, ProfilingVerbosity, ProfilingVerbosity::kLAYER_NAMES_ONLY)
  INGOT_OPTION(HardwareCompatibilityLevel, HardwareCompatibilityLevel,
               HardwareCompatibilityLevel::kNONE)
  bool setTacticSources(TacticSources) noexcept { return true; }
  TacticSources getTacticSources() const noexcept { return 0; }
  void setPreviewFeature(PreviewFeature, bool) noexcept {}
  bool setCalibrationProfile(const IOptimizationProfile*) noexcept { return true; }

  void setFlag(BuilderFlag flag) noexcept {
    setFlags(getFlags() | 1U << static_cast<int32_t>(flag));
  }
  void clearFlag(BuilderFlag flag) noexcept {
    setFlags(getFlags() & ~(1U << static_cast<int32_t>(flag)));
  }
  bool getFlag(BuilderFlag flag) const noexcept {
    return (getFlags() >> static_cast<int32_t>(flag) & 1U) != 0;
  }
  void setMemoryPoolLimit(MemoryPoolType pool, std::size_t bytes) noexcept {
    if (pool == MemoryPoolType::kWORKSPACE) setMaxWorkspaceSize(bytes);
  }
  std::size_t getMemoryPoolLimit(MemoryPoolType pool) const noexcept {
    return pool == MemoryPoolType::kWORKSPACE ? getMaxWorkspaceSize() : 0;
  }
  void setDeviceType(const ILayer*, DeviceType type) noexcept {
    if (type == DeviceType::kDLA) setDefaultDeviceType(type);
  }
  bool canRunOnDLA(const ILayer*) const noexcept { return false; }

  /// Returns its index, or -1 if it is not valid.
  virtual int32_t addOptimizationProfile(const IOptimizationProfile* profile) noexcept = 0;
  virtual int32_t getNbOptimizationProfiles() const noexcept = 0;
  virtual ITimingCache* createTimingCache(const void* blob, std::size_t size) const noexcept = 0;
  /// Builds read the cache and add to it.
  virtual bool setTimingCache(const ITimingCache& cache, bool ignoreMismatch) noexcept = 0;
  virtual const ITimingCache* getTimingCache() const noexcept = 0;
};

class IBuilder : public detail::Owned {
  INGOT_OPTION(int32_t, MaxBatchSize, 1)
  /// Without `kEXPLICIT_BATCH` the batch is implicit, unless an ONNX parser then fills the network.
  virtual INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) noexcept = 0;
  virtual IBuilderConfig* createBuilderConfig() noexcept = 0;
  virtual IOptimizationProfile* createOptimizationProfile() noexcept = 0;
  virtual ICudaEngine* buildEngineWithConfig(INetworkDefinition& network,
                                             IBuilderConfig& config) noexcept = 0;
  virtual IHostMemory* buildSerializedNetwork(INetworkDefinition& network,
                                              IBuilderConfig& config) noexcept = 0;

  virtual bool platformHasFastFp16() const noexcept = 0;
  virtual bool platformHasFastInt8() const noexcept = 0;
  bool platformHasTf32() const noexcept { return false; }
  int32_t getNbDLACores() const noexcept { return 0; }
  int32_t getMaxDLABatchSize() const noexcept { return 0; }
  virtual void setGpuAllocator(IGpuAllocator* allocator) noexcept = 0;
  bool setMaxThreads(int32_t) noexcept { return true; }
  virtual ILogger* getLogger() const noexcept = 0;
  IPluginRegistry& getPluginRegistry() noexcept { return *nvinfer1::getPluginRegistry(); }

  // Before version 6 the builder held the options itself. `buildCudaEngine` uses these.
  INetworkDefinition* createNetwork() noexcept { return createNetworkV2(0); }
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

#undef INGOT_OPTION

TENSORRTAPI IBuilder* createInferBuilder(ILogger& logger) noexcept;

}  // namespace nvinfer1

using nvinfer1::createInferBuilder;
