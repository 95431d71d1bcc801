#include "backend/cuda/gpu.h"

#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "backend/cuda/backend.h"

namespace ingot::cuda {
namespace {

/// Nothing if the context is gone.
std::optional<unsigned long long> id_of(Handle context) {
  unsigned long long id = 0;
  if (!context || driver().context_id(context, &id) != 0) return std::nullopt;
  return id;
}

/// The calling thread's, if it has one on this device.
Handle current_context_on(int index) {
  int current_index = 0;
  Handle context = nullptr;
  if (driver().current_device(&current_index) != 0 || current_index != index) return nullptr;
  driver().current_context(&context);
  return id_of(context) ? context : nullptr;
}

Handle retain_primary_context(int index) {
  Handle context = nullptr;
  check(driver().retain_primary_context(&context, index), "open the GPU");
  return context;
}

/// A Gpu for each context that has been used.
class GpuRegistry {
 public:
  /// A thread with no context gets the one that was used last, so that a program's workers make
  /// their streams and buffers beside its engine. At first that is the primary context.
  std::shared_ptr<Gpu> open(int index) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Gpu>& last = last_by_index_[index];
    if (Handle current = current_context_on(index))
      last = in_context(index, current);
    else if (!last || last->is_gone())
      last = in_context(index, retain_primary_context(index));
    return last;
  }

 private:
  std::shared_ptr<Gpu> in_context(int index, Handle context) {
    std::shared_ptr<Gpu>& gpu = by_context_id_[id_of(context).value_or(0)];
    if (gpu) return gpu;
    // It may be the primary context, which would go when the caller releases it.
    unsigned flags = 0;
    int has_primary = 0;
    driver().primary_context_state(index, &flags, &has_primary);
    if (has_primary) retain_primary_context(index);
    gpu = std::make_shared<Gpu>(index, context);
    return gpu;
  }

  std::mutex mutex_;
  std::map<unsigned long long, std::shared_ptr<Gpu>> by_context_id_;
  std::map<int, std::shared_ptr<Gpu>> last_by_index_;
};

}  // namespace

Gpu::Gpu(int index, Handle context) : index_(index), context_(context) {
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, index), "read the GPU's name");
  name_ = name.data();
  auto attribute = [&](int which) {
    int value = 0;
    check(driver().device_attribute(&value, which, index), "read the GPU's properties");
    return value;
  };
  target_ = {attribute(kCapabilityMajor) * 10 + attribute(kCapabilityMinor),
             attribute(kMultiprocessorCount), attribute(kMostSharedBytesOptIn)};
  is_integrated_ = attribute(kIsIntegrated) != 0 || std::getenv("INGOT_CUDA_INTEGRATED");
  if (target_.capability < 75)
    fail("the {} is {}, and the oldest GPUs supported are sm_75 (Turing)", name_, target_.name());
  check(driver().context_id(context, &context_id_), "open the GPU");
  upload_stream_ = create_stream(StreamKind::independent);
}

bool Gpu::is_gone() const { return id_of(context_) != context_id_; }

Gpu::Scope::Scope(const Gpu& gpu) {
  if (gpu.is_gone())
    fail(
        "the CUDA context that this was made in has been destroyed or reset; open the engine "
        "again");
  Handle current = nullptr;
  driver().current_context(&current);
  if (current != gpu.context_) pushed_ = driver().push_context(gpu.context_) == 0;
  driver().exchange_capture_mode(&capture_mode_);
}

Gpu::Scope::~Scope() {
  driver().exchange_capture_mode(&capture_mode_);
  Handle popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

void Gpu::check_queued(Result result, const char* action, StreamHandle stream) const {
  if (result == 0) return;
  Handle owner = context_;
  if (stream) driver().stream_context(stream, &owner);
  if (owner != context_)
    fail(
        "cannot {}: the stream belongs to another CUDA context than the engine; make that context "
        "current "
        "before the engine is opened",
        action);
  check(result, action);
}

std::shared_ptr<void> Gpu::own(Handle handle, Result (*release)(Handle)) const {
  return {handle, [this, release](Handle owned) {
            // It went with its context, and the same handle may by now be somebody else's.
            if (is_gone()) return;
            const Scope scope(*this);
            release(owned);  // it fails only once the context is broken
          }};
}

std::shared_ptr<void> Gpu::create_event(unsigned flags) const {
  const Scope scope(*this);
  Handle event = nullptr;
  check(driver().create_event(&event, flags), "create an event");
  return own(event, driver().destroy_event);
}

Memory Gpu::allocate(size_t bytes, MemoryKind kind) {
  const Scope scope(*this);
  void* data = nullptr;
  bytes = std::max<size_t>(bytes, 1);
  if (kind != MemoryKind::device) {
    check(driver().allocate_host(&data, bytes, kPortableHostMemory | kMappedHostMemory),
          "allocate page-locked host memory");
    return own(data, driver().free_host);
  }
  const Result result = driver().allocate(&data, bytes);
  if (size_t free = 0, total = 0;
      result == kOutOfMemory && driver().memory_info(&free, &total) == 0)
    fail(
        "out of GPU memory: {} MiB are needed, and {} of the {}'s {} MiB are free; use a smaller "
        "batch or workspace, "
        "or fewer contexts",
        bytes >> 20, free >> 20, name_, total >> 20);
  check(result, "allocate GPU memory");
  return own(data, driver().free);
}

std::shared_ptr<void> Gpu::create_stream(StreamKind kind) {
  const Scope scope(*this);
  Handle stream = nullptr;
  const unsigned flags = kind == StreamKind::independent ? kNonBlockingStream : 0;
  check(driver().create_stream(&stream, flags), "create a stream");
  return own(stream, driver().destroy_stream);
}

void Gpu::copy(void* to, const void* from, size_t bytes, StreamHandle stream) {
  queue_copy(to, from, bytes, Crossing::as_it_is, stream);
}

void Gpu::copy_for_rounding(void* to, const void* from, size_t bytes, StreamHandle stream) {
  queue_copy(to, from, bytes, Crossing::as_halves, stream);
}

void Gpu::queue_copy(void* to, const void* from, size_t bytes, Crossing allowed,
                     StreamHandle stream) {
  const Scope scope(*this);
  const size_t staged =
      is_integrated_ ? 0 : staging_.queue_upload(to, from, bytes, allowed, stream);
  if (staged == bytes) return;
  const Result result =
      driver().copy(static_cast<char*>(to) + staged, static_cast<const char*>(from) + staged,
                    bytes - staged, stream);
  check_queued(result, "copy memory to or from the GPU", stream);
}

bool Gpu::is_capturing(StreamHandle stream) const {
  const Scope scope(*this);
  int status = 0;
  check_queued(driver().is_capturing(stream, &status), "use the stream", stream);
  return status != 0;
}

void Gpu::synchronize(StreamHandle stream) {
  if (is_capturing(stream)) fail("cannot wait for a stream while it is being captured");
  const Scope scope(*this);
  check(driver().synchronize_stream(stream), "finish the work on the GPU");
}

Memory Gpu::upload(const void* data, size_t bytes) {
  Memory memory = allocate(bytes, MemoryKind::device);
  copy(memory.get(), data, bytes, upload_stream_.get());
  synchronize(upload_stream_.get());
  return memory;
}

std::shared_ptr<Processor> open_processor(int index) {
  if (index == Device::kCurrent && driver().current_device(&index) != 0) index = 0;
  int count = 0;
  check(driver().device_count(&count), "count the GPUs");
  if (index < 0 || index >= count)
    fail("there is no device cuda:{}; the driver shows {}", index, count);

  static auto* registry = new GpuRegistry;  // never destroyed, as engines may be static
  return registry->open(index);
}

}  // namespace ingot::cuda
