#include "library_handles.h"

#include <dlfcn.h>

#include <typeinfo>

namespace ingot::trt {
namespace {

/// The library that defines the plugin's class, else the program.
std::shared_ptr<void> module_of(const nv::IPluginV2& plugin) {
  Dl_info place{};
  const bool is_found = dladdr(&typeid(plugin), &place) != 0;
  void* library = is_found ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return {library ? library : dlopen(nullptr, RTLD_LAZY), dlclose};
}

template <class Context>
std::shared_ptr<Context> create_handle(void* module, const char* creator, const char* destroyer) {
  const auto create = reinterpret_cast<int (*)(Context**)>(dlsym(module, creator));
  const auto destroy = reinterpret_cast<int (*)(Context*)>(dlsym(module, destroyer));
  if (!create || !destroy) return nullptr;
  Context* handle = nullptr;
  const int status = create(&handle);
  if (status == 0) return {handle, destroy};
  log(Severity::warning,
      fmt::format("{} failed with status {}, so plugins get null", creator, status));
  return nullptr;
}

}  // namespace

void LibraryHandles::create_for(const nv::IPluginV2& plugin) {
  if (cuda_device_count() == 0) return;
  const std::shared_ptr<void> module = module_of(plugin);
  if (!cudnn) cudnn = create_handle<cudnnContext>(module.get(), "cudnnCreate", "cudnnDestroy");
  if (!cublas)
    cublas = create_handle<cublasContext>(module.get(), "cublasCreate_v2", "cublasDestroy_v2");
}

}  // namespace ingot::trt
