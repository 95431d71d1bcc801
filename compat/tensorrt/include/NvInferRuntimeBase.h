// Types that all the other headers use.
//
// Interfaces that a program implements leave `noexcept` off, so that overrides compile with it and
// without it. Objects that the library makes go away with `delete` or with `destroy()`, in any
// order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "NvInferVersion.h"

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#else
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
#endif

#define TENSORRTAPI __attribute__((visibility("default")))
#define TRT_DEPRECATED
#define TRT_DEPRECATED_API TENSORRTAPI
#define TRT_DEPRECATED_ENUM
#define TRT_NODISCARD
#define TRTNOEXCEPT

/// Defines `set<Name>` and `get<Name>` over a new member.
#define INGOT_OPTION(Type, Name, initial)                    \
 private:                                                    \
  Type the##Name = initial;                                  \
                                                             \
 public:                                                     \
  void set##Name(Type value) noexcept { the##Name = value; } \
  Type get##Name() const noexcept { return the##Name; }

/// Defines the calls for one bit of what `get<Name>s` gives.
#define INGOT_FLAG_CALLS(Flag, Name)                             \
  void set##Name(Flag flag) noexcept {                           \
    set##Name##s(get##Name##s() | nvinfer1::detail::bit(flag));  \
  }                                                              \
  void clear##Name(Flag flag) noexcept {                         \
    set##Name##s(get##Name##s() & ~nvinfer1::detail::bit(flag)); \
  }                                                              \
  bool get##Name(Flag flag) const noexcept {                     \
    return (get##Name##s() & nvinfer1::detail::bit(flag)) != 0;  \
  }

#define INGOT_ENUM_MAX(Type, last)               \
  template <>                                    \
  constexpr int32_t EnumMax<Type>() noexcept {   \
    return static_cast<int32_t>(Type::last) + 1; \
  }

struct cublasContext;
struct cudnnContext;

namespace nvinfer1 {

using AsciiChar = char;
using char_t = char;

/// How many values an enumeration has.
template <class Enumeration>
constexpr int32_t EnumMax() noexcept;

enum class DataType : int32_t {
  kFLOAT,
  kHALF,
  kINT8,
  kINT32,
  kBOOL,
  kUINT8,
  kFP8,
  kBF16,
  kINT64,
  kINT4,
  kFP4,
  kE8M0
};
INGOT_ENUM_MAX(DataType, kE8M0)

/// A binding may have any but the DLA's. A plugin's tensors are `kLINEAR`.
enum class TensorFormat : int32_t {
  kLINEAR,
  kCHW2,
  kHWC8,
  kCHW4,
  kCHW16,
  kCHW32,
  kDHWC8,
  kCDHW32,
  kHWC,
  kDLA_LINEAR,
  kDLA_HWC4,
  kHWC16,
  kDHWC,
  kNCHW = kLINEAR,
  kNC2HW2 = kCHW2,
  kNHWC8 = kHWC8
};
using TensorFormats = uint32_t;
using PluginFormat = TensorFormat;
INGOT_ENUM_MAX(TensorFormat, kDHWC)

enum class TensorIOMode : int32_t { kNONE, kINPUT, kOUTPUT };
enum class TensorLocation : int32_t { kDEVICE, kHOST };

// In the Dims that the library returns, the entries past `nbDims` are zero, and `nbDims` is -1
// after an error.
#if NV_TENSORRT_MAJOR >= 10
#define INGOT_EXTENTS(...) {__VA_ARGS__}
namespace detail {
using Extent = int64_t;
}

class Dims64 {
 public:
  enum : int32_t { MAX_DIMS = 8 };
  int32_t nbDims;
  int64_t d[MAX_DIMS];
};
using Dims = Dims64;
#else
#define INGOT_EXTENTS(...) \
  {                        \
    {                      \
      __VA_ARGS__          \
    }                      \
  }
namespace detail {
using Extent = int32_t;
}

/// Up to version 7 a program could label the axes. The labels have no effect, and cannot be read.
enum class DimensionType : int32_t { kSPATIAL, kCHANNEL, kINDEX, kSEQUENCE };
namespace detail {
struct AxisLabels {
  struct Label {
    Label& operator=(DimensionType) { return *this; }
  };
  AxisLabels() = default;
  AxisLabels(std::initializer_list<DimensionType>) {}
  Label operator[](int32_t) const { return {}; }
};
}  // namespace detail

class Dims {
 public:
  enum : int32_t { MAX_DIMS = 8 };
  int32_t nbDims;
  __extension__ union {
    int32_t d[MAX_DIMS];
    /// The first generation's names for the first three.
    __extension__ struct {
      int32_t c, h, w;
    };
  };
  // Plugins save Dims byte for byte, so it must not grow. Other compilers would give this member
  // a size, or warn wherever it is left out.
#if __GNUC__ >= 9 && !defined(__clang__) && !defined(__CUDACC__)
  [[no_unique_address]] detail::AxisLabels type;
#endif
};
using Dims32 = Dims;
#endif

class Dims2 : public Dims {
 public:
  Dims2(detail::Extent d0 = 0, detail::Extent d1 = 0) : Dims{2, INGOT_EXTENTS(d0, d1)} {}
};

class DimsHW : public Dims2 {
 public:
  DimsHW() = default;
  DimsHW(detail::Extent height, detail::Extent width) : Dims2(height, width) {}
  detail::Extent& h() { return d[0]; }
  detail::Extent& w() { return d[1]; }
  detail::Extent h() const { return d[0]; }
  detail::Extent w() const { return d[1]; }
};

class Dims3 : public Dims {
 public:
  Dims3() : Dims3(0, 0, 0) {}
  Dims3(detail::Extent d0, detail::Extent d1, detail::Extent d2)
      : Dims{3, INGOT_EXTENTS(d0, d1, d2)} {}
  Dims3(const Dims& dims) : Dims(dims) {}
};

class DimsCHW : public Dims3 {
 public:
  using Dims3::Dims3;
  detail::Extent& c() { return d[0]; }
  detail::Extent& h() { return d[1]; }
  detail::Extent& w() { return d[2]; }
  detail::Extent c() const { return d[0]; }
  detail::Extent h() const { return d[1]; }
  detail::Extent w() const { return d[2]; }
};

class Dims4 : public Dims {
 public:
  Dims4() : Dims4(0, 0, 0, 0) {}
  Dims4(detail::Extent d0, detail::Extent d1, detail::Extent d2, detail::Extent d3)
      : Dims{4, INGOT_EXTENTS(d0, d1, d2, d3)} {}
};

class DimsNCHW : public Dims4 {
 public:
  using Dims4::Dims4;
  detail::Extent& n() { return d[0]; }
  detail::Extent& c() { return d[1]; }
  detail::Extent& h() { return d[2]; }
  detail::Extent& w() { return d[3]; }
  detail::Extent n() const { return d[0]; }
  detail::Extent c() const { return d[1]; }
  detail::Extent h() const { return d[2]; }
  detail::Extent w() const { return d[3]; }
};

#undef INGOT_EXTENTS

/// The values are not copied before the build, so they must last until it ends.
class Weights {
 public:
  DataType type;
  const void* values;
  int64_t count;
};

/// It must outlive the objects that were given it.
class ILogger {
 public:
  enum class Severity : int32_t { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };
  virtual void log(Severity severity, const char* message) = 0;
  virtual ~ILogger() = default;
};

INGOT_ENUM_MAX(ILogger::Severity, kVERBOSE)

class ILoggerFinder {
 public:
  virtual ILogger* findLogger() = 0;

 protected:
  virtual ~ILoggerFinder() = default;
};

enum class APILanguage : int32_t { kCPP, kPYTHON };
using InterfaceKind = const char*;

class InterfaceInfo {
 public:
  InterfaceKind kind;
  int32_t major;
  int32_t minor;
};

class IVersionedInterface {
 public:
  virtual APILanguage getAPILanguage() const { return APILanguage::kCPP; }
  virtual InterfaceInfo getInterfaceInfo() const { return {"", 1, 0}; }
  virtual ~IVersionedInterface() = default;
};

enum class ErrorCode : int32_t {
  kSUCCESS,
  kUNSPECIFIED_ERROR,
  kINTERNAL_ERROR,
  kINVALID_ARGUMENT,
  kINVALID_CONFIG,
  kFAILED_ALLOCATION,
  kFAILED_INITIALIZATION,
  kFAILED_EXECUTION,
  kFAILED_COMPUTATION,
  kINVALID_STATE,
  kUNSUPPORTED_STATE
};
INGOT_ENUM_MAX(ErrorCode, kUNSUPPORTED_STATE)

/// Gets each error as well as the logger does. It must outlive the objects that count on it.
class IErrorRecorder : public IVersionedInterface {
 public:
  using ErrorDesc = const char*;
  using RefCount = int32_t;
  static constexpr size_t kMAX_DESC_LENGTH = 127;

  virtual int32_t getNbErrors() const = 0;
  virtual ErrorCode getErrorCode(int32_t index) const = 0;
  virtual ErrorDesc getErrorDesc(int32_t index) const = 0;
  virtual bool hasOverflowed() const = 0;
  virtual void clear() = 0;
  virtual bool reportError(ErrorCode code, ErrorDesc description) = 0;
  virtual RefCount incRefCount() = 0;
  virtual RefCount decRefCount() = 0;
};

/// Not abstract, as programs derive from it to hold plans of their own.
class IHostMemory {
 public:
  virtual void* data() const noexcept { return nullptr; }
  virtual std::size_t size() const noexcept { return 0; }
  virtual DataType type() const noexcept { return DataType::kINT8; }
  virtual void destroy() noexcept { delete this; }
  virtual ~IHostMemory() = default;
};

enum class AllocatorFlag : int32_t { kRESIZABLE };
using AllocatorFlags = uint32_t;

/// Serves the activations of contexts, and plugins. Weights are in memory of Ingot's own.
class IGpuAllocator : public IVersionedInterface {
 public:
  virtual void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) = 0;
  virtual void free(void* /*memory*/) {}
  virtual bool deallocate(void* memory) {
    free(memory);
    return true;
  }
  virtual void* reallocate(void* /*memory*/, uint64_t /*alignment*/, uint64_t /*size*/) {
    return nullptr;
  }
  virtual void* allocateAsync(uint64_t size, uint64_t alignment, AllocatorFlags flags,
                              cudaStream_t) {
    return allocate(size, alignment, flags);
  }
  virtual bool deallocateAsync(void* memory, cudaStream_t) { return deallocate(memory); }
};

class IGpuAsyncAllocator : public IGpuAllocator {
 public:
  void* allocateAsync(uint64_t, uint64_t, AllocatorFlags, cudaStream_t) override = 0;
  bool deallocateAsync(void*, cudaStream_t) override = 0;
  void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) override {
    return allocateAsync(size, alignment, flags, nullptr);
  }
  bool deallocate(void* memory) override { return deallocateAsync(memory, nullptr); }
};

namespace detail {

/// The base of the objects that a program owns.
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  virtual ~Owned() = default;
  void destroy() noexcept { delete this; }
};

/// One of them that reports errors. It hands its logger and recorder on to the objects it makes.
class Reporting : public Owned {
 public:
  ~Reporting() override { setErrorRecorder(nullptr); }
  ILogger* getLogger() const noexcept { return logger_; }
  IErrorRecorder* getErrorRecorder() const noexcept { return recorder_; }
  void setErrorRecorder(IErrorRecorder* recorder) noexcept {
    if (recorder) recorder->incRefCount();
    if (recorder_) recorder_->decRefCount();
    recorder_ = recorder;
  }

 protected:
  void reportTo(ILogger* logger) noexcept { logger_ = logger; }
  void reportLike(const Reporting& maker) noexcept {
    reportTo(maker.logger_);
    setErrorRecorder(maker.recorder_);
  }

 private:
  ILogger* logger_ = nullptr;
  IErrorRecorder* recorder_ = nullptr;
};

template <class Flag>
constexpr uint32_t bit(Flag flag) noexcept {
  return 1U << static_cast<int32_t>(flag);
}

}  // namespace detail

}  // namespace nvinfer1

/// The logger of the newest builder or runtime that still exists, for plugins.
extern "C" TENSORRTAPI nvinfer1::ILogger* getLogger() noexcept;

inline int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
inline int32_t getInferLibMajorVersion() noexcept { return NV_TENSORRT_MAJOR; }
inline int32_t getInferLibMinorVersion() noexcept { return NV_TENSORRT_MINOR; }
inline int32_t getInferLibPatchVersion() noexcept { return NV_TENSORRT_PATCH; }
inline int32_t getInferLibBuildVersion() noexcept { return NV_TENSORRT_BUILD; }
