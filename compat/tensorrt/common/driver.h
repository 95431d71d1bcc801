#pragma once

#include <dlfcn.h>

#include <string>

#include "ingot/error.h"

namespace ingot::trt {

/// A function of the CUDA driver, for the events and streams that callers own. Use it only where
/// there is a GPU.
template <class... Arguments>
class DriverCall {
 public:
  explicit DriverCall(const char* name) : name_(name) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    function_ = driver ? reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name)) : nullptr;
  }

  void operator()(Arguments... arguments) const {
    if (!function_) throw Error(std::string("the CUDA driver has no ") + name_);
    if (const int status = function_(arguments...))
      throw Error(std::string(name_) + " failed with CUDA error " + std::to_string(status));
  }

 private:
  const char* name_;
  int (*function_)(Arguments...);
};

/// False only if there is no driver, or it says that there is no GPU. A driver that fails to start
/// for another reason has a fault to report.
inline bool may_have_gpu() {
  constexpr int kStubLibrary = 34;
  constexpr int kNoDevice = 100;
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto init = reinterpret_cast<int (*)(unsigned)>(driver ? dlsym(driver, "cuInit") : nullptr);
  const int status = init ? init(0) : kNoDevice;
  return status != kNoDevice && status != kStubLibrary;
}

/// The default stream belongs to the current context. A thread that has none gets the first
/// device's, as it would from any call of the CUDA runtime.
inline void ensure_context() {
  static const DriverCall<void**> get_current("cuCtxGetCurrent");
  static const DriverCall<void**, int> retain_primary("cuDevicePrimaryCtxRetain");
  static const DriverCall<void*> set_current("cuCtxSetCurrent");
  void* context = nullptr;
  get_current(&context);
  if (context) return;
  retain_primary(&context, 0);
  set_current(context);
}

/// The current device, or else the first. It makes no context.
inline int current_gpu() {
  void* context = nullptr;
  int device = 0;
  DriverCall<void**>("cuCtxGetCurrent")(&context);
  if (context) DriverCall<int*>("cuCtxGetDevice")(&device);
  return device;
}

inline size_t gpu_memory_bytes() {
  size_t bytes = 0;
  DriverCall<size_t*, int>("cuDeviceTotalMem_v2")(&bytes, current_gpu());
  return bytes;
}

inline std::string gpu_name() {
  char name[256] = "";
  DriverCall<char*, int, int>("cuDeviceGetName")(name, sizeof name, current_gpu());
  return name;
}

inline void record_event(void* event, void* stream) {
  static const DriverCall<void*, void*> record("cuEventRecord");
  ensure_context();
  record(event, stream);
}

inline bool is_capturing(void* stream) {
  static const DriverCall<void*, int*> get_status("cuStreamIsCapturing");
  int status = 0;
  if (stream) get_status(stream, &status);  // the default stream cannot be captured
  return status != 0;
}

inline void synchronize_stream(void* stream) {
  static const DriverCall<void*> synchronize("cuStreamSynchronize");
  ensure_context();
  synchronize(stream);
}

}  // namespace ingot::trt
