#pragma once

#include <dlfcn.h>

#include <functional>
#include <stdexcept>
#include <string>

#include "ingot/device.h"

// What a program does with the CUDA driver beside Ingot.
namespace ingot::test {

/// Calls the driver's function of that name, and throws if it fails.
template <class... Arguments>
void call_driver(const std::string& name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name.c_str());
  const int result = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  if (result != 0) throw std::runtime_error(name + " failed with " + std::to_string(result));
}

/// Its kernels compute nothing.
inline bool is_stand_in_driver() {
  char name[64] = {};
  call_driver("cuDeviceGetName", &name[0], 63, 0);
  return std::string(name) == "stand-in";
}

/// As any call of the CUDA runtime does.
inline void use_primary_context() {
  void* context = nullptr;
  call_driver("cuInit", 0);
  call_driver("cuDevicePrimaryCtxRetain", &context, 0);
  call_driver("cuCtxSetCurrent", context);
}

/// A graph of the caller's own, captured in CUDA's strictest mode.
class CallerGraph {
 public:
  /// Throws if `work` spoils the capture.
  CallerGraph(const Stream& stream, const std::function<void()>& work) : stream_(stream) {
    constexpr int kGlobalMode = 0;
    call_driver("cuStreamBeginCapture_v2", stream.handle(), kGlobalMode);
    work();
    call_driver("cuStreamEndCapture", stream.handle(), &graph_);
    call_driver("cuGraphInstantiateWithFlags", &instance_, graph_, 0ull);
  }
  ~CallerGraph() {
    call_driver("cuGraphExecDestroy", instance_);
    call_driver("cuGraphDestroy", graph_);
  }
  CallerGraph(const CallerGraph&) = delete;
  CallerGraph& operator=(const CallerGraph&) = delete;

  void replay() const {
    call_driver("cuGraphLaunch", instance_, stream_.handle());
    stream_.synchronize();
  }

 private:
  Stream stream_;
  void* graph_ = nullptr;
  void* instance_ = nullptr;
};

}  // namespace ingot::test
