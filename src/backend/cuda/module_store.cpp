#include "backend/cuda/module_store.h"

#include <algorithm>
#include <set>
#include <utility>

#include "backend/cuda/backend.h"
#include "backend/cuda/compiler.h"
#include "core/cache_files.h"
#include "core/cores.h"
#include "core/digest.h"
#include "core/parallel.h"
#include "ingot/log.h"

namespace ingot::cuda {
namespace {

/// The one entry of a plan's kernels that is not code: a version, as "13.0".
constexpr const char* kCompilerEntry = "NVRTC";

/// One keeps about five cores busy. Each further one takes 100 MB, and a tenth of a second to load.
size_t compilers_for(size_t kernels) {
  const size_t wanted = std::min<size_t>(usable_cores() / 5, kernels / 16);
  return std::clamp<size_t>(wanted, 1, kMostCompilers);
}

}  // namespace

struct ModuleStore::Job {
  std::string key;
  const std::string* source;
  size_t compiler = 0;
  Compiled result;
};

std::string ModuleStore::key_of(const std::string& source) const {
  static const std::string files = [] {
    Digest digest;
    for (const KernelFile& file : kernel_files()) digest.add(file.name).add(file.text);
    return digest.hex();
  }();
  return Digest().add(files).add(target_.name()).add(source).hex();
}

void ModuleStore::fetch_or_compile(Job& job) const {
  const std::string cache_key = Digest().add(job.key).add(compiler_version()).hex();
  if (use_cache_) job.result.code = load_cached_kernel(cache_key).value_or("");
  if (!job.result.code.empty()) return;
  job.result = compile(*job.source, target_, job.compiler);
  if (use_cache_) store_cached_kernel(cache_key, job.result.code);
}

void ModuleStore::give_up_stored_kernels(const CodeRefused& refusal) {
  const std::string version =
      stored_.contains(kCompilerEntry) ? " " + stored_.at(kCompilerEntry) : "";
  const std::string cause =
      fmt::format("the plan's kernels are from NVRTC{}, and {}", version, refusal.what());
  with_error_context(cause, require_compiler);
  log(Severity::warning, cause + "; compiling them afresh");
  stored_.clear();
}

std::shared_ptr<const Module> ModuleStore::find(const std::string& key) {
  std::shared_ptr<const Module> module = loaded_[key].lock();
  if (module || !stored_.contains(key)) return module;
  try {
    module = std::make_shared<Module>(*gpu_, stored_.at(key));
    loaded_[key] = module;
  } catch (const CodeRefused& refusal) {
    give_up_stored_kernels(refusal);
  }
  return module;
}

void ModuleStore::prepare(const std::vector<std::string>& sources,
                          const ProgressCallback& progress) {
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
  Kernels earlier = std::exchange(prepared_, {});
  std::vector<std::shared_ptr<const Module>> held;
  std::set<std::string> seen;
  std::vector<Job> jobs;
  for (const std::string& source : sources) {
    const std::string key = key_of(source);
    if (!seen.insert(key).second) continue;
    if (std::shared_ptr<const Module> module = find(key))
      held.push_back(std::move(module));
    else if (earlier.contains(key))
      prepared_.insert(earlier.extract(key));
    else
      jobs.push_back({key, &source});
  }
  held_ = std::move(held);
  if (jobs.empty()) return;

  const size_t compilers = compilers_for(jobs.size());
  for (size_t i = 0; i < jobs.size(); ++i) jobs[i].compiler = i % compilers;
  auto report = [&](size_t done) {
    if (progress) progress({"compiling", done, jobs.size()});
  };
  in_parallel(jobs.size(), SIZE_MAX, [&](size_t i) { fetch_or_compile(jobs[i]); }, report);
  for (Job& job : jobs) {
    prepared_[job.key] = std::move(job.result.code);
    if (!job.result.warnings.empty()) log(Severity::detail, "NVRTC: " + job.result.warnings);
  }
  log(Severity::detail,
      fmt::format("fetched or compiled {} kernels for {}", jobs.size(), target_.name()));
}

std::shared_ptr<const Module> ModuleStore::load(const std::string& source) {
  const std::string key = key_of(source);
  const std::lock_guard lock(loading_);
  std::shared_ptr<const Module> module = loaded_[key].lock();
  if (!module) {
    module = std::make_shared<Module>(*gpu_, prepared_.at(key));
    loaded_[key] = module;
  }
  return module;
}

void ModuleStore::store(const std::string& source, Kernels& kernels) {
  const std::string key = key_of(source);
  kernels[key] = load(source)->code();
  if (!stored_.contains(key)) kernels[kCompilerEntry] = version_text(compiler_version());
}

}  // namespace ingot::cuda
