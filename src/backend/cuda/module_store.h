#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/cuda/module.h"

namespace ingot::cuda {

/// Finds the code for a source among the loaded modules, in the plan or in the cache folder, or
/// else compiles it.
class ModuleStore {
 public:
  /// Compiled code by key, as a plan holds it.
  using Kernels = std::map<std::string, std::string>;

  ModuleStore(const Gpu* gpu, const Target& target, Kernels stored, bool use_cache)
      : gpu_(gpu), target_(target), stored_(std::move(stored)), use_cache_(use_cache) {}

  /// Makes these ready to load. What earlier calls made ready, and was not loaded, is dropped.
  void prepare(const std::vector<std::string>& sources, const ProgressCallback& progress);
  std::shared_ptr<const Module> load(const std::string& source);
  /// Adds the code of a loaded source to a plan's, with the version of the compiler that made it.
  void store(const std::string& source, Kernels& kernels);

 private:
  struct Job;

  /// It leaves out the compiler's version, so that a plan runs without a compiler.
  std::string key_of(const std::string& source) const;
  /// The loaded module, or one from the plan. Null if it must be compiled.
  std::shared_ptr<const Module> find(const std::string& key);
  void give_up_stored_kernels(const CodeRefused& refusal);
  void fetch_or_compile(Job& job) const;

  const Gpu* gpu_;
  Target target_;
  Kernels stored_;
  bool use_cache_;
  /// What the last `prepare` made ready: as code, or loaded already.
  Kernels prepared_;
  std::vector<std::shared_ptr<const Module>> held_;
  std::map<std::string, std::weak_ptr<const Module>> loaded_;
  /// Tactics are made on several threads.
  std::mutex loading_;
};

}  // namespace ingot::cuda
