#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "core/error.h"

namespace ingot::cuda {

/// A library that is opened at run time and never closed, so that one binary serves machines with
/// and without it.
class SharedLibrary {
 public:
  /// Opens the first of `names` that loads.
  explicit SharedLibrary(const std::vector<std::string>& names) {
    for (const std::string& name : names)
      if (!handle_) handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  }

  explicit operator bool() const { return handle_ != nullptr; }

  /// Converts to any function pointer, which is null if the symbol is absent.
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };
  Symbol find(const char* name) const { return {dlsym(handle_, name)}; }
  Symbol require(const char* name) const {
    if (!find(name).address)
      fail("the installed CUDA libraries lack {}; install those of CUDA 12 or newer", name);
    return find(name);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace ingot::cuda
