#include "backend/cuda/gpu.h"

#include <array>
#include <mutex>

#include "backend/cuda/backend.h"

namespace ingot::cuda {
namespace {

/// Allocating is harmless to a capture that the caller has begun, but CUDA forbids it unless told so.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver().exchange_capture_mode(&mode_); }
  ~RelaxedCapture() { driver().exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  int mode_ = kRelaxedCapture;
};

}  // namespace

Gpu::Gpu(int index) : index_(index) {
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, index), "read the GPU's name");
  name_ = name.data();
  auto attribute = [&](int which) {
    int value = 0;
    check(driver().device_attribute(&value, which, index), "read the GPU's properties");
    return value;
  };
  target_ = {attribute(kCapabilityMajor) * 10 + attribute(kCapabilityMinor), attribute(kMultiprocessorCount),
             attribute(kMostSharedBytesOptIn)};
  if (target_.capability < 75)
    fail("the {} is {}, and the oldest GPUs supported are sm_75 (Turing)", name_, target_.name());
  check(driver().retain_primary_context(&context_, index), "open the GPU");
  const Scope scope(*this);
  check(driver().create_stream(&upload_stream_, kNonBlockingStream), "create a stream");
}

Gpu::Scope::Scope(const Gpu& gpu) {
  Handle current = nullptr;
  driver().current_context(&current);
  pushed_ = current != gpu.context_ && driver().push_context(gpu.context_) == 0;
}

Gpu::Scope::~Scope() {
  Handle popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

std::shared_ptr<void> Gpu::own(Handle handle, Result (*release)(Handle)) const {
  // The result is of no use: releasing fails only once the context is broken or the process is ending.
  return {handle, [this, release](Handle owned) {
            const Scope scope(*this);
            release(owned);
          }};
}

Memory Gpu::allocate(size_t bytes, MemoryKind kind) {
  const Scope scope(*this);
  const RelaxedCapture relaxed;
  void* data = nullptr;
  bytes = std::max<size_t>(bytes, 1);
  if (kind != MemoryKind::device) {
    check(driver().allocate_host(&data, bytes, kPortableHostMemory | kMappedHostMemory),
          "allocate page-locked host memory");
    return own(data, driver().free_host);
  }
  const Result result = driver().allocate(&data, bytes);
  if (size_t free = 0, total = 0; result == kOutOfMemory && driver().memory_info(&free, &total) == 0)
    fail(
        "out of GPU memory: {} MiB are needed, and {} of the {}'s {} MiB are free; use a smaller batch or workspace, "
        "or fewer contexts",
        bytes >> 20, free >> 20, name_, total >> 20);
  check(result, "allocate GPU memory");
  return own(data, driver().free);
}

std::shared_ptr<void> Gpu::create_stream() {
  const Scope scope(*this);
  Handle stream = nullptr;
  check(driver().create_stream(&stream, 0), "create a stream");
  return own(stream, driver().destroy_stream);
}

void Gpu::copy(void* to, const void* from, size_t bytes, StreamHandle stream) {
  const Scope scope(*this);
  if (bytes > 0) check(driver().copy(to, from, bytes, stream), "copy memory to or from the GPU");
}

void Gpu::synchronize(StreamHandle stream) {
  const Scope scope(*this);
  check(driver().synchronize_stream(stream), "finish the work on the GPU");
}

Memory Gpu::upload(const void* data, size_t bytes) {
  Memory memory = allocate(bytes, MemoryKind::device);
  const RelaxedCapture relaxed;
  copy(memory.get(), data, bytes, upload_stream_);
  synchronize(upload_stream_);
  return memory;
}

std::shared_ptr<Processor> open_processor(int index) {
  if (index == Device::kCurrent && driver().current_device(&index) != 0) index = 0;
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  if (index < 0 || index >= count) fail("there is no device cuda:{}; the driver shows {}", index, count);

  static std::mutex mutex;
  static auto* gpus = new std::map<int, std::shared_ptr<Gpu>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Gpu>& gpu = (*gpus)[index];
  if (!gpu) gpu = std::make_shared<Gpu>(index);
  return gpu;
}

}  // namespace ingot::cuda
