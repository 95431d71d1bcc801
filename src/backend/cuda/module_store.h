#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/cuda/gpu.h"

namespace ingot::cuda {

/// Compiled code that is loaded on the GPU.
class Module {
 public:
  Module(const Gpu& gpu, std::string code);

  /// An entry point, allowed `shared_bytes` of dynamic shared memory.
  Handle function(const char* name, size_t shared_bytes) const;
  /// How many blocks of it one multiprocessor holds.
  int resident_blocks(Handle function, int threads, size_t shared_bytes) const;
  const std::string& code() const { return code_; }

 private:
  const Gpu& gpu_;
  std::string code_;
  std::shared_ptr<void> handle_;
};

/// Finds the code for a source among the loaded modules, in the plan or in the cache folder, or else compiles it.
class ModuleStore {
 public:
  ModuleStore(const Gpu* gpu, const Target& target, std::map<std::string, std::string> stored, bool use_cache)
      : gpu_(gpu), target_(target), stored_(std::move(stored)), use_cache_(use_cache) {}

  /// Makes these ready to load. What earlier calls made ready, and was not loaded, is dropped.
  void prepare(const std::vector<std::string>& sources, const std::function<void(const Progress&)>& progress);
  std::shared_ptr<const Module> load(const std::string& source);
  /// It leaves out the compiler's version, so that a plan runs without a compiler.
  std::string key_of(const std::string& source) const;

 private:
  std::string obtain(const std::string& key, const std::string& source, std::string& warnings) const;

  const Gpu* gpu_;
  Target target_;
  std::map<std::string, std::string> stored_, prepared_;
  bool use_cache_;
  std::map<std::string, std::weak_ptr<const Module>> loaded_;
  /// Tactics are made on several threads.
  std::mutex loading_;
};

}  // namespace ingot::cuda
