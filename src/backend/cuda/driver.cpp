#include "backend/cuda/driver.h"

#include "backend/cuda/backend.h"

namespace ingot::cuda {
namespace {

SharedLibrary open_driver() { return SharedLibrary({"libcuda.so.1"}); }

std::string describe(const Driver& api, Result result) {
  const char* name = "unknown error";
  const char* text = nullptr;
  api.error_text(result, &text);
  if (text) api.error_name(result, &name);
  return fmt::format("{} ({} {})", text ? text : "failed", name, result);
}

Driver start_driver() {
  const SharedLibrary library = open_driver();
  if (!library) fail("there is no NVIDIA driver (libcuda.so.1)");
  Result (*get_version)(int*) = library.require("cuDriverGetVersion");
  if (int version = 0; get_version(&version) == 0 && version < 12000)
    fail(
        "the NVIDIA driver supports CUDA {}; install one for CUDA 12 or newer (release 525 or "
        "later)",
        version_text(version));
  const Driver api{library};
  const Result result = api.init(0);
  if (result == kNoDevice) fail("the NVIDIA driver shows no GPU");
  if (result != 0) fail("cannot start the NVIDIA driver: {}", describe(api, result));
  return api;
}

}  // namespace

const Driver& driver() {
  static const Driver api = start_driver();
  return api;
}

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string describe(Result result) { return describe(driver(), result); }

void check(Result result, const char* action) {
  if (result == 0) return;
  if (result == kOutOfMemory)
    fail(
        "cannot {}: out of memory; use a smaller batch or fewer contexts, or stop other programs "
        "on the GPU",
        action);
  const std::string message = fmt::format("cannot {}: {}", action, describe(result));
  if (result == kLaunchOutOfResources || result == kInvalidClusterSize)
    throw TacticRefused(message);
  fail("{}", message);
}

// These two do not go through `driver()`, as a GPU counts even if its driver is too old to use.

bool may_have_gpu() {
  const SharedLibrary library = open_driver();
  if (!library) return false;
  Result (*init)(unsigned) = library.find("cuInit");
  const Result result = init ? init(0) : kNoDevice;
  return result != kNoDevice && result != kStubLibrary;
}

int device_count() {
  if (!may_have_gpu()) return 0;
  Result (*get_count)(int*) = open_driver().find("cuDeviceGetCount");
  int count = 0;
  return get_count && get_count(&count) == 0 ? count : 0;
}

}  // namespace ingot::cuda
