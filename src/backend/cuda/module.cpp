#include "backend/cuda/module.h"

namespace ingot::cuda {

Module::Module(const Gpu& gpu, std::string code) : gpu_(gpu), code_(std::move(code)) {
  const Gpu::Scope scope(gpu);
  Handle handle = nullptr;
  const Result result = driver().load_module(&handle, code_.c_str());
  if (result != 0 && result != kOutOfMemory)
    throw CodeRefused(
        fmt::format("the NVIDIA driver does not load a kernel (is it older than the NVRTC that "
                    "compiled it?): {}",
                    describe(result)));
  check(result, "load a kernel");
  handle_ = gpu.own(handle, driver().unload_module);
}

Handle Module::function(const char* name, const LaunchShape& shape) const {
  const Gpu::Scope scope(gpu_);
  Handle function = nullptr;
  check(driver().module_function(&function, handle_.get(), name), "find a kernel");
  // One carve-out for all kernels lets a layer start on a multiprocessor that the last one still
  // occupies.
  if (gpu_.target().overlaps_launches())
    check(driver().set_function_attribute(function, kPreferredSharedCarveout, 100),
          "configure a kernel");

  const auto shared_bytes = static_cast<int>(shape.shared_bytes);
  if (!reserve_shared_memory(function, shared_bytes) || resident_blocks(function, shape) == 0)
    throw TacticRefused(
        fmt::format("the {} has no room for a block of {} threads and {} bytes of shared memory",
                    gpu_.name(), shape.threads[0], shared_bytes));
  if (gpu_.target().has_clusters()) check_cluster_fits(function, shape);
  return function;
}

/// The limit is the function's, and a general kernel's launches for other sizes share that. So it
/// is never lowered.
bool Module::reserve_shared_memory(Handle function, int bytes) const {
  const std::lock_guard lock(reserving_);
  int& reserved = reserved_bytes_[function];
  if (bytes <= reserved) return true;
  const Result result = driver().set_function_attribute(function, kMostDynamicSharedBytes, bytes);
  if (result == kInvalidValue) return false;
  check(result, "reserve a kernel's shared memory");
  reserved = bytes;
  return true;
}

int Module::resident_blocks(Handle function, const LaunchShape& shape) const {
  const Gpu::Scope scope(gpu_);
  int blocks = 0;
  check(driver().resident_blocks(&blocks, function, static_cast<int>(shape.threads[0]),
                                 shape.shared_bytes),
        "find a kernel's occupancy");
  return blocks;
}

int Module::resident_clusters(Handle function, const LaunchShape& shape) const {
  const Gpu::Scope scope(gpu_);
  const LaunchConfig config{shape};
  int clusters = 0;
  check(driver().resident_clusters(&clusters, function, &config), "place a kernel's clusters");
  return clusters;
}

/// A small GPU, or a slice of a large one, may have too few multiprocessors close together.
void Module::check_cluster_fits(Handle function, const LaunchShape& shape) const {
  int blocks = 0;
  check(driver().function_attribute(&blocks, kRequiredClusterWidth, function),
        "read a kernel's properties");
  if (blocks <= 1) return;
  if (resident_clusters(function, shape) == 0)
    throw TacticRefused(
        fmt::format("the {} has no room for a cluster of {} blocks", gpu_.name(), blocks));
}

}  // namespace ingot::cuda
