#include "backend/cuda/module_store.h"

#include <utility>

#include "backend/cuda/compiler.h"
#include "core/cache_files.h"
#include "core/digest.h"
#include "core/parallel.h"
#include "ingot/log.h"

namespace ingot::cuda {

Module::Module(const Gpu& gpu, std::string code) : gpu_(gpu), code_(std::move(code)) {
  const Gpu::Scope scope(gpu);
  Handle handle = nullptr;
  check(driver().load_module(&handle, code_.c_str()),
        "load a kernel (is the NVIDIA driver older than the NVRTC that compiled it?)");
  handle_ = gpu.own(handle, [](Handle module) {
    driver().synchronize_context();  // a queued run may still need it
    return driver().unload_module(module);
  });
}

Handle Module::function(const char* name, size_t shared_bytes) const {
  const Gpu::Scope scope(gpu_);
  Handle function = nullptr;
  check(driver().module_function(&function, handle_.get(), name), "find a kernel");
  // One carve-out for all kernels lets a layer start on a multiprocessor that the last one still occupies.
  if (gpu_.target().overlaps_launches())
    check(driver().set_function_attribute(function, kPreferredSharedCarveout, 100), "configure a kernel");
  check(driver().set_function_attribute(function, kMostDynamicSharedBytes, static_cast<int>(shared_bytes)),
        "reserve a kernel's shared memory");
  return function;
}

int Module::resident_blocks(Handle function, int threads, size_t shared_bytes) const {
  const Gpu::Scope scope(gpu_);
  int blocks = 0;
  check(driver().resident_blocks(&blocks, function, threads, shared_bytes), "find a kernel's occupancy");
  return std::max(blocks, 1);
}

std::string ModuleStore::key_of(const std::string& source) const {
  static const std::string files = [] {
    Digest digest;
    for (const KernelFile& file : kernel_files()) digest.add(file.name).add(file.text);
    return digest.hex();
  }();
  return Digest().add(files).add(target_.name()).add(source).hex();
}

std::string ModuleStore::obtain(const std::string& key, const std::string& source, std::string& warnings) const {
  const std::string cache_key = Digest().add(key).add(compiler_version()).hex();
  if (std::optional<std::string> cached = use_cache_ ? load_cached_kernel(cache_key) : std::nullopt) return *cached;
  const Compiled compiled = compile(source, target_);
  warnings = compiled.warnings;
  if (use_cache_) store_cached_kernel(cache_key, compiled.code);
  return compiled.code;
}

void ModuleStore::prepare(const std::vector<std::string>& sources,
                          const std::function<void(const Progress&)>& progress) {
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
  struct Job {
    std::string key;
    const std::string* source;
    std::string code, warnings;
  };
  std::vector<Job> jobs;
  std::map<std::string, std::string> earlier = std::exchange(prepared_, {});
  for (const std::string& source : sources) {
    const std::string key = key_of(source);
    if (stored_.contains(key) || prepared_.contains(key)) continue;
    const auto module = loaded_.contains(key) ? loaded_[key].lock() : nullptr;
    if ((prepared_[key] = module ? module->code() : earlier[key]).empty()) jobs.push_back({key, &source});
  }
  in_parallel(
      jobs.size(), SIZE_MAX, [&](size_t i) { jobs[i].code = obtain(jobs[i].key, *jobs[i].source, jobs[i].warnings); },
      [&](size_t done) {
        if (progress) progress({"compiling", done, jobs.size()});
      });
  for (Job& job : jobs) {
    prepared_[job.key] = std::move(job.code);
    if (!job.warnings.empty()) log(Severity::detail, "NVRTC: " + job.warnings);
  }
  if (!jobs.empty())
    log(Severity::detail, fmt::format("fetched or compiled {} kernels for {}", jobs.size(), target_.name()));
}

std::shared_ptr<const Module> ModuleStore::load(const std::string& source) {
  const std::string key = key_of(source);
  const std::lock_guard lock(loading_);
  std::shared_ptr<const Module> module = loaded_[key].lock();
  if (!module)
    loaded_[key] = module =
        std::make_shared<Module>(*gpu_, stored_.contains(key) ? stored_.at(key) : prepared_.at(key));
  return module;
}

}  // namespace ingot::cuda
