#pragma once

#include <dlfcn.h>

#include <string>

#include "ingot/error.h"

namespace ingot::trt {

/// A function of the CUDA driver, for the events and streams that callers own. Use it only where there is a GPU.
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

inline void record_event(void* event, void* stream) {
  static const DriverCall<void*, void*> record("cuEventRecord");
  record(event, stream);
}

inline void synchronize_stream(void* stream) {
  static const DriverCall<void*> synchronize("cuStreamSynchronize");
  synchronize(stream);
}

}  // namespace ingot::trt
