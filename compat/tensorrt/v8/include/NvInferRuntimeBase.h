// Types that all the other headers use.
//
// Interfaces that a program implements leave `noexcept` off, so that overrides compile with it and
// without it. Objects that the library makes go away with `delete` or with `destroy()`, in any
// order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "NvInferVersion.h"

#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#else
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
#endif

#define TENSORRTAPI __attribute__((visibility("default")))
#define TRT_DEPRECATED
#define TRTNOEXCEPT

struct cublasContext;
struct cudnnContext;

namespace nvinfer1 {

using AsciiChar = char;
using char_t = char;

enum class DataType : int32_t { kFLOAT, kHALF, kINT8, kINT32, kBOOL, kUINT8, kFP8, kBF16, kINT64 };

/// Every binding and plugin tensor is `kLINEAR`.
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

enum class TensorIOMode : int32_t { kNONE, kINPUT, kOUTPUT };
enum class TensorLocation : int32_t { kDEVICE, kHOST };

/// In what the library returns, the entries past `nbDims` are zero, and `nbDims` is -1 after an
/// error.
class Dims {
 public:
  enum : int32_t { MAX_DIMS = 8 };
  int32_t nbDims;
  union {
    int32_t d[MAX_DIMS];
    /// The first generation's names for the first three.
    __extension__ struct {
      int32_t c, h, w;
    };
  };
};
using Dims32 = Dims;

class Dims2 : public Dims {
 public:
  Dims2(int32_t d0 = 0, int32_t d1 = 0) : Dims{2, {{d0, d1}}} {}
};

class DimsHW : public Dims2 {
 public:
  DimsHW() = default;
  DimsHW(int32_t height, int32_t width) : Dims2(height, width) {}
  int32_t& h() { return d[0]; }
  int32_t& w() { return d[1]; }
  int32_t h() const { return d[0]; }
  int32_t w() const { return d[1]; }
};

class Dims3 : public Dims {
 public:
  Dims3() : Dims3(0, 0, 0) {}
  Dims3(int32_t d0, int32_t d1, int32_t d2) : Dims{3, {{d0, d1, d2}}} {}
  Dims3(const Dims& dims) : Dims(dims) {}
};

class DimsCHW : public Dims3 {
 public:
  using Dims3::Dims3;
  int32_t& c() { return d[0]; }
  int32_t& h() { return d[1]; }
  int32_t& w() { return d[2]; }
  int32_t c() const { return d[0]; }
  int32_t h() const { return d[1]; }
  int32_t w() const { return d[2]; }
};

class Dims4 : public Dims {
 public:
  Dims4() : Dims4(0, 0, 0, 0) {}
  Dims4(int32_t d0, int32_t d1, int32_t d2, int32_t d3) : Dims{4, {{d0, d1, d2, d3}}} {}
};

class DimsNCHW : public Dims4 {
 public:
  using Dims4::Dims4;
  int32_t& n() { return d[0]; }
  int32_t& c() { return d[1]; }
  int32_t& h() { return d[2]; }
  int32_t& w() { return d[3]; }
  int32_t n() const { return d[0]; }
  int32_t c() const { return d[1]; }
  int32_t h() const { return d[2]; }
  int32_t w() const { return d[3]; }
};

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

/// Not abstract, as programs derive from it to hold plans of their own.
class IHostMemory {
 public:
  virtual void* data() const noexcept { return nullptr; }
  virtual std::size_t size() const noexcept { return 0; }
  virtual DataType type() const noexcept { return DataType::kINT8; }
  virtual void destroy() noexcept { delete this; }
  virtual ~IHostMemory() = default;
};

using AllocatorFlags = uint32_t;

/// Never called: Ingot allocates for itself, and says so to a program that sets one.
class IGpuAllocator {
 public:
  virtual void* allocate(uint64_t size, uint64_t alignment, AllocatorFlags flags) = 0;
  virtual void free(void* /*memory*/) {}
  virtual bool deallocate(void* memory) { return free(memory), true; }
  virtual void* reallocate(void* /*memory*/, uint64_t /*alignment*/, uint64_t /*size*/) {
    return nullptr;
  }
  virtual ~IGpuAllocator() = default;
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

}  // namespace detail
}  // namespace nvinfer1

inline int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
