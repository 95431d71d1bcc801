#include "backend/cuda/compiler.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <mutex>
#include <optional>

#include "backend/cuda/backend.h"
#include "backend/cuda/driver.h"

namespace ingot::cuda {
namespace {

struct Nvrtc {
  SharedLibrary library;

  int (*version)(int* major, int* minor) = library.require("nvrtcVersion");
  int (*architecture_count)(int*) = library.require("nvrtcGetNumSupportedArchs");
  int (*architectures)(int*) = library.require("nvrtcGetSupportedArchs");
  int (*create)(Handle*, const char* source, const char* name, int count, const char* const* texts,
                const char* const* names) = library.require("nvrtcCreateProgram");
  int (*destroy)(Handle*) = library.require("nvrtcDestroyProgram");
  int (*compile)(Handle, int count,
                 const char* const* options) = library.require("nvrtcCompileProgram");
  int (*log_size)(Handle, size_t*) = library.require("nvrtcGetProgramLogSize");
  int (*log)(Handle, char*) = library.require("nvrtcGetProgramLog");
  int (*cubin_size)(Handle, size_t*) = library.require("nvrtcGetCUBINSize");
  int (*cubin)(Handle, char*) = library.require("nvrtcGetCUBIN");
  int (*ptx_size)(Handle, size_t*) = library.require("nvrtcGetPTXSize");
  int (*ptx)(Handle, char*) = library.require("nvrtcGetPTX");
};

/// NVRTC opens this library by name, and some releases look for it only on the library path, not
/// beside themselves.
void open_builtins(const Nvrtc& api) {
  int major = 0;
  int minor = 0;
  api.version(&major, &minor);
  Dl_info place{};
  if (dladdr(api.library.find("nvrtcVersion").address, &place) == 0) return;
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::canonical(place.dli_fname, ignored).parent_path();
  const SharedLibrary builtins({folder / fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)});
}

Nvrtc open_nvrtc() {
  // A driver loads only the code of its own CUDA generation and older ones.
  int driver_version = 13000;
  if (device_count() > 0) driver().version(&driver_version);
  std::vector<std::string> folders{""};
  std::vector<std::string> names;
  for (const char* root : {static_cast<const char*>(std::getenv("CUDA_HOME")), "/usr/local/cuda"})
    if (root) folders.push_back(std::string(root) + "/lib64/");
  for (int major = std::min(driver_version / 1000, 13); major >= 12; --major)
    for (const std::string& folder : folders)
      names.push_back(fmt::format("{}libnvrtc.so.{}", folder, major));
  if (const char* chosen = std::getenv("INGOT_NVRTC")) names = {chosen};

  const SharedLibrary library(names);
  if (!library)
    fail(
        "kernels cannot be compiled, as NVRTC ({}) was not found; install the CUDA toolkit or its "
        "cuda-nvrtc package, "
        "or set INGOT_NVRTC to the library's path",
        names.front());
  const Nvrtc api{library};
  open_builtins(api);
  return api;
}

const Nvrtc& nvrtc() {
  static const Nvrtc api = open_nvrtc();
  return api;
}

/// The loader gives a file's code and data only once, so this loads a copy that is held in memory.
/// Nothing if the system does not allow that.
std::optional<Nvrtc> open_copy_of_nvrtc() {
  Dl_info place{};
  dladdr(nvrtc().library.find("nvrtcVersion").address, &place);
  const int copy = memfd_create("nvrtc", MFD_CLOEXEC);  // it stays open, as its number names it
  const std::string path = fmt::format("/proc/self/fd/{}", copy);
  std::ofstream file(path, std::ios::binary);
  file << std::ifstream(place.dli_fname, std::ios::binary).rdbuf() << std::flush;
  if (!file) return std::nullopt;
  const SharedLibrary library({path});
  return library ? std::optional(Nvrtc{library}) : std::nullopt;
}

const Nvrtc& nvrtc(size_t copy) {
  static std::array<std::once_flag, kMostCompilers> opened;
  static std::array<std::optional<Nvrtc>, kMostCompilers> copies;
  if (copy > 0) std::call_once(opened.at(copy), [&] { copies[copy] = open_copy_of_nvrtc(); });
  return copies[copy] ? *copies[copy] : nvrtc();
}

/// A GPU that is newer than the compiler gets PTX.
Target supported(Target target) {
  int count = 0;
  nvrtc().architecture_count(&count);
  std::vector<int> known(count);
  nvrtc().architectures(known.data());
  std::erase_if(known, [&](int capability) { return capability > target.capability; });
  if (!known.empty() && known.back() != target.capability)
    target = {.capability = known.back(), .is_virtual = true};
  return target;
}

std::string read(Handle program, int (*get_size)(Handle, size_t*), int (*get)(Handle, char*)) {
  size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) get(program, bytes.data());
  return bytes;
}

}  // namespace

void require_compiler() { nvrtc(); }

int compiler_version() {
  int major = 0;
  int minor = 0;
  nvrtc().version(&major, &minor);
  return major * 1000 + minor * 10;
}

Compiled compile(const std::string& source, const Target& wanted, size_t compiler) {
  const Nvrtc& api = nvrtc(compiler);
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelFile& file : kernel_files()) {
    names.push_back(file.name);
    texts.push_back(file.text);
  }
  Handle program = nullptr;
  if (api.create(&program, source.c_str(), "kernel.cu", static_cast<int>(names.size()),
                 texts.data(), names.data()) != 0)
    fail("cannot start NVRTC");
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, api.destroy);

  const Target target =
      supported(wanted.actual_capability > 0 ? Target{wanted.actual_capability} : wanted);
  // PTX for sm_90a runs on nothing newer, so a newer GPU gets that of plain sm_90.
  const std::string architecture =
      "--gpu-architecture=" +
      (target.has_wgmma() && target.is_virtual ? "compute_90" : target.name());
  const std::string capability =
      fmt::format("-DCAPABILITY={}", std::min(wanted.capability, target.capability));
  // The front end's remarks are all about branches and variables that this kernel's constants make
  // idle.
  std::vector options{architecture.c_str(),
                      capability.c_str(),
                      "--std=c++20",
                      "-default-device",
                      "--diag-suppress=39,111,128,177,179,185,186,550",
                      "--ptxas-options=--warn-on-spills"};
  // Only one thread at a time can be in NVRTC's front end, which this shortens.
  if (compiler_version() >= 12040) options.push_back("--minimal");
  const bool succeeded =
      api.compile(program, static_cast<int>(options.size()), options.data()) == 0;
  const std::string log = read(program, api.log_size, api.log).c_str();
  if (const int version = compiler_version();
      !succeeded && wanted.has_wgmma() && version < kFirstCompilerForHopper)
    fail(
        "NVRTC {} is too old for Hopper's kernels; install 12.4 or newer, or set "
        "INGOT_CUDA_ARCH=compute_80 for "
        "slower ones",
        version_text(version));
  if (!succeeded) fail("a kernel does not compile for {}: {}\n{}", target.name(), log, source);
  return {target.is_virtual ? read(program, api.ptx_size, api.ptx)
                            : read(program, api.cubin_size, api.cubin),
          log};
}

}  // namespace ingot::cuda
