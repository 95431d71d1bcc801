#pragma once

#include "backend/cuda/driver.h"
#include "backend/cuda/staging.h"
#include "backend/cuda/target.h"
#include "device/backend.h"

namespace ingot::cuda {

/// A GPU, in one CUDA context. The object lasts as long as the process, so whatever it made may be
/// destroyed at any time, even after the context.
class Gpu final : public Processor {
 public:
  Gpu(int index, Handle context);

  /// Every call of the driver is made in one. It makes the context current, and relaxes the
  /// thread's capture mode: otherwise any capture in the program would bar allocating, freeing and
  /// waiting, which do it no harm. Throws if the context is gone.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    bool pushed_ = false;
    int capture_mode_ = kRelaxedCapture;
  };

  /// Whether the program has destroyed the context or reset the device.
  bool is_gone() const;
  /// As `check`, for a call that queued work in a caller's stream.
  void check_queued(Result result, const char* action, StreamHandle stream) const;
  std::shared_ptr<void> create_event(unsigned flags) const;

  /// Gives `handle` an owner that calls `release` on it.
  std::shared_ptr<void> own(Handle handle, Result (*release)(Handle)) const;
  const Target& target() const { return target_; }

  Device device() const override { return {Device::Kind::cuda, index_}; }
  bool is_integrated() const override { return is_integrated_; }
  std::string name() const override { return name_; }
  Memory allocate(size_t bytes, MemoryKind kind) override;
  std::shared_ptr<void> create_stream(StreamKind kind) override;
  void copy(void* to, const void* from, size_t bytes, StreamHandle stream) override;
  void copy_for_rounding(void* to, const void* from, size_t bytes, StreamHandle stream) override;
  void synchronize(StreamHandle stream) override;
  bool is_capturing(StreamHandle stream) const override;
  std::shared_ptr<void> make_current() override { return std::make_shared<Scope>(*this); }
  Memory upload(const void* data, size_t bytes) override;

 private:
  void queue_copy(void* to, const void* from, size_t bytes, Crossing allowed, StreamHandle stream);

  int index_;
  std::string name_;
  Target target_;
  bool is_integrated_ = false;
  Handle context_;
  /// A reset keeps the primary context's handle, but changes this.
  unsigned long long context_id_ = 0;
  /// Apart from the default stream, so that loading an engine does not wait for running ones.
  std::shared_ptr<void> upload_stream_;
  Staging staging_{*this};
};

}  // namespace ingot::cuda
