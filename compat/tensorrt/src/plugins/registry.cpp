// The registry of creators.
#include <dlfcn.h>

#include <map>
#include <mutex>

#include "support.h"

namespace ingot::trt {
namespace {

using Creator = nv::IPluginCreatorInterface;

/// The name, the version and the namespace.
using CreatorKey = std::array<std::string, 3>;

template <class Kind>
CreatorKey key_of(const Kind& creator, const char* space) {
  return {std::string(text_of(creator.getPluginName())),
          std::string(text_of(creator.getPluginVersion())), std::string(text_of(space))};
}

const char* namespace_of(const Creator& creator) {
  const auto* second = dynamic_cast<const nv::IPluginCreator*>(&creator);
  return second ? second->getPluginNamespace()
                : dynamic_cast<const nv::IPluginCreatorV3One&>(creator).getPluginNamespace();
}

template <class Kind>
std::vector<Creator*> creators_from(void* library, const char* function) {
  const auto list = reinterpret_cast<Kind* const* (*)(int32_t&)>(dlsym(library, function));
  if (!list) return {};
  int32_t count = 0;
  Kind* const* creators = list(count);
  return {creators, creators + count};
}

struct LoggerFinder final : nv::ILoggerFinder {
  nv::ILogger* findLogger() override { return ::getLogger(); }
};

class Registry final : public nv::IPluginRegistry {
 public:
  bool registerCreator(Creator& creator, const char* space) noexcept override {
    const std::lock_guard lock(mutex_);
    return guarded(reporter(), "registerCreator", [&] {
      auto* second = dynamic_cast<nv::IPluginCreator*>(&creator);
      const CreatorKey key = second
                                 ? key_of(*second, space)
                                 : key_of(dynamic_cast<nv::IPluginCreatorV3One&>(creator), space);
      const bool is_new = by_key_.emplace(key, &creator).second;
      if (!is_new) return false;
      all_.push_back(&creator);
      if (!second) return true;
      second->setPluginNamespace(space ? space : "");
      of_second_generation_.push_back(second);
      return true;
    });
  }

  bool deregisterCreator(const Creator& creator) noexcept override {
    const std::lock_guard lock(mutex_);
    std::erase_if(by_key_, [&](const auto& entry) { return entry.second == &creator; });
    std::erase(of_second_generation_, &creator);
    return std::erase(all_, &creator) > 0;
  }

  Creator* const* getAllCreators(int32_t* count) const noexcept override {
    return listed(all_, count);
  }
  nv::IPluginCreator* const* getPluginCreatorList(int32_t* count) const noexcept override {
    return listed(of_second_generation_, count);
  }

  Creator* getCreator(const char* name, const char* version, const char* space) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto found = by_key_.find(
        {std::string(text_of(name)), std::string(text_of(version)), std::string(text_of(space))});
    return found == by_key_.end() ? nullptr : found->second;
  }

  nv::IPluginCreator* getPluginCreator(const char* name, const char* version,
                                       const char* space) noexcept override {
    return dynamic_cast<nv::IPluginCreator*>(getCreator(name, version, space));
  }

  PluginLibraryHandle loadLibrary(const char* path) noexcept override {
    return guarded(reporter(), "loadLibrary", [&] {
      if (!path) fail("the path is null");
      void* library = dlopen(path, RTLD_NOW);
      if (!library) fail("{}", dlerror());
      const auto set_finder =
          reinterpret_cast<void (*)(nv::ILoggerFinder*)>(dlsym(library, "setLoggerFinder"));
      if (set_finder) set_finder(&finder_);
      std::vector<Creator*> creators = creators_from<Creator>(library, "getCreators");
      if (creators.empty())
        creators = creators_from<nv::IPluginCreator>(library, "getPluginCreators");
      const std::lock_guard lock(mutex_);
      for (Creator* creator : creators) {
        const std::string space(text_of(namespace_of(*creator)));
        if (registerCreator(*creator, space.c_str())) by_library_.emplace(library, creator);
      }
      return library;
    });
  }

  /// The library stays loaded, as engines may hold its plugins.
  void deregisterLibrary(PluginLibraryHandle library) noexcept override {
    const std::lock_guard lock(mutex_);
    for (const auto& [owner, creator] : by_library_)
      if (owner == library) deregisterCreator(*creator);
    by_library_.erase(library);
  }

  nv::IPluginResource* acquirePluginResource(const char* key,
                                             nv::IPluginResource* resource) noexcept override {
    const std::lock_guard lock(mutex_);
    return guarded(reporter(), "acquirePluginResource", [&] {
      SharedResource& shared = resources_[std::string(text_of(key))];
      if (!shared.clone && resource) shared.clone.reset(resource->clone());
      if (!shared.clone) fail("there is no resource '{}', and none to clone", text_of(key));
      ++shared.users;
      return shared.clone.get();
    });
  }

  int32_t releasePluginResource(const char* key) noexcept override {
    const std::lock_guard lock(mutex_);
    const auto found = resources_.find(std::string(text_of(key)));
    if (found == resources_.end() || !found->second.clone) return -1;
    if (--found->second.users > 0) return 0;
    const int32_t status = found->second.clone->release();
    resources_.erase(found);
    return status;
  }

 private:
  struct SharedResource {
    std::unique_ptr<nv::IPluginResource> clone;
    int users = 0;
  };

  Reporter reporter() const {
    Reporter own(*this);
    own.logger = ::getLogger();
    return own;
  }

  template <class Kind>
  Kind* const* listed(const std::vector<Kind*>& creators, int32_t* count) const {
    const std::lock_guard lock(mutex_);
    if (count) *count = static_cast<int32_t>(creators.size());
    return creators.data();
  }

  mutable std::recursive_mutex mutex_;
  std::map<CreatorKey, Creator*> by_key_;
  std::vector<Creator*> all_;
  std::vector<nv::IPluginCreator*> of_second_generation_;
  std::multimap<void*, Creator*> by_library_;
  std::map<std::string, SharedResource> resources_;
  LoggerFinder finder_;
};

}  // namespace
}  // namespace ingot::trt

nvinfer1::IPluginRegistry* nvinfer1::getPluginRegistry() noexcept {
  // Never destroyed, as creators deregister when the program ends.
  static auto* instance = new ingot::trt::Registry;
  return instance;
}
