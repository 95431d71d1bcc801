#pragma once

#include <dlfcn.h>

#include "ingot/device.h"
#include "vision/support.h"

// What a GPU's decoders need of its driver, which an engine on that GPU has loaded already.
namespace ingot::vision {

/// Gives whether it succeeded.
template <class... Arguments>
bool call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const function = driver ? dlsym(driver, name) : nullptr;
  return function && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

/// A `CUcontext`.
inline void* cuda_context_of(const Stream& stream) {
  void* context = nullptr;
  if (!call_driver("cuStreamGetCtx", stream.handle(), &context))
    fail("cannot find the GPU's context");
  return context;
}

}  // namespace ingot::vision
