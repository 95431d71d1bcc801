#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend/cuda/target.h"
#include "device/backend.h"

namespace ingot::cuda {

/// 0 if there is no driver.
int device_count();
/// False only if there is no driver, or it says that there is no GPU. One that fails to start for
/// another reason has a fault to report.
bool may_have_gpu();

/// Throws, with the reason and the remedy, if the GPU cannot be used. `index` may be
/// `Device::kCurrent`.
std::shared_ptr<Processor> open_processor(int index);

/// Throws, with the remedy, if NVRTC is not installed.
void require_compiler();

struct Settings {
  /// Compiled code from a plan, by the keys of `Backend::store_compiled`.
  std::map<std::string, std::string> kernels;
  bool use_cache = true;
  /// "compute_75" or "compute_80" makes a newer GPU run the kernels of those. Empty is
  /// `$INGOT_CUDA_ARCH`, if set.
  std::string architecture;
};

/// `processor` comes from `open_processor`.
std::unique_ptr<Backend> create_backend(const std::shared_ptr<Processor>& processor,
                                        Settings settings);

/// A backend with no GPU behind it. It lists tactics and their sources, but cannot make them.
std::unique_ptr<Backend> create_backend(const Target& target);

}  // namespace ingot::cuda
