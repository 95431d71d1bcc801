#include "backend/devices.h"

#include <charconv>

#include "backend/cpu/backend.h"
#include "backend/cuda/backend.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/driver.h"
#include "ingot/installation.h"
#include "ingot/log.h"

namespace ingot {

std::shared_ptr<Processor> open_processor(const Device& device, bool must_compile) {
  if (device.kind == Device::Kind::cpu) return cpu::open_processor();
  try {
    std::shared_ptr<Processor> gpu = cuda::open_processor(device.index);
    if (must_compile) cuda::require_compiler();
    return gpu;
  } catch (const Error& error) {
    if (device.kind == Device::Kind::cuda) throw;
    log(cuda::may_have_gpu() ? Severity::warning : Severity::note,
        fmt::format("running on the CPU: {}", error.what()));
    return cpu::open_processor();
  }
}

Device Device::parse(std::string_view text) {
  if (text == "auto") return {Kind::automatic};
  if (text == "cpu") return {Kind::cpu};
  if (text == "cuda") return {Kind::cuda};
  if (constexpr std::string_view kPrefix = "cuda:"; text.starts_with(kPrefix)) {
    int index = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + kPrefix.size(), end, index).ptr == end && index >= 0)
      return {Kind::cuda, index};
  }
  fail("unknown device '{}'; expected auto, cpu, cuda or cuda:N", text);
}

std::string to_string(const Device& device) {
  if (device.kind != Device::Kind::cuda) return device.kind == Device::Kind::cpu ? "cpu" : "auto";
  return device.index == Device::kCurrent ? "cuda" : fmt::format("cuda:{}", device.index);
}

int cuda_device_count() { return cuda::device_count(); }

std::string cuda_driver_version() {
  int version = 0;
  cuda::check(cuda::driver().version(&version), "read the driver's version");
  return cuda::version_text(version);
}

std::string cuda_compiler_version() { return cuda::version_text(cuda::compiler_version()); }

bool is_integrated_gpu(const Device& device) { return open_processor(device)->is_integrated(); }

Buffer::Buffer(const Device& device, MemoryKind kind, size_t bytes)
    : data_(open_processor(device)->allocate(bytes, kind)), bytes_(bytes) {}

struct Stream::State {
  std::shared_ptr<Processor> processor;
  std::shared_ptr<void> stream = processor->create_stream(StreamKind::after_default);
};

Stream::Stream(const Device& device)
    : state_(std::make_shared<State>(State{open_processor(device)})) {}

StreamHandle Stream::handle() const { return state_->stream.get(); }

void Stream::copy(void* to, const void* from, size_t bytes) const {
  state_->processor->copy(to, from, bytes, handle());
}

void Stream::synchronize() const { state_->processor->synchronize(handle()); }

}  // namespace ingot
