#pragma once

#include <map>
#include <mutex>

#include <memory>
#include <string>

#include "backend/cuda/gpu.h"

namespace ingot::cuda {

/// The driver will not load some compiled code, as when a newer compiler made it.
class CodeRefused : public Error {
 public:
  using Error::Error;
};

/// Compiled code that is loaded on the GPU. No run of it may be queued when it goes.
class Module {
 public:
  Module(const Gpu& gpu, std::string code);

  /// An entry point, made ready for launches of this shape. Throws TacticRefused if the GPU has no
  /// room for one of its blocks or clusters.
  Handle function(const char* name, const LaunchShape& shape) const;
  /// How many blocks of it one multiprocessor holds.
  int resident_blocks(Handle function, const LaunchShape& shape) const;
  /// On the whole GPU.
  int resident_clusters(Handle function, const LaunchShape& shape) const;
  const std::string& code() const { return code_; }

 private:
  bool reserve_shared_memory(Handle function, int bytes) const;
  void check_cluster_fits(Handle function, const LaunchShape& shape) const;

  const Gpu& gpu_;
  std::string code_;
  std::shared_ptr<void> handle_;
  mutable std::mutex reserving_;
  mutable std::map<Handle, int> reserved_bytes_;
};

}  // namespace ingot::cuda
