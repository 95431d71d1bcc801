#pragma once

#include "backend/cuda/driver.h"
#include "backend/cuda/target.h"
#include "device/backend.h"

namespace ingot::cuda {

/// A GPU and its primary context, which is also the CUDA runtime's, so callers' pointers and streams just work.
/// It lasts as long as the process, and so whatever it made may be destroyed at any time.
class Gpu final : public Processor {
 public:
  explicit Gpu(int index);

  /// Makes the context current for a scope.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    bool pushed_ = false;
  };

  /// Gives `handle` an owner that calls `release` on it.
  std::shared_ptr<void> own(Handle handle, Result (*release)(Handle)) const;
  const Target& target() const { return target_; }

  Device device() const override { return {Device::Kind::cuda, index_}; }
  std::string name() const override { return name_; }
  Memory allocate(size_t bytes, MemoryKind kind) override;
  std::shared_ptr<void> create_stream() override;
  void copy(void* to, const void* from, size_t bytes, StreamHandle stream) override;
  void synchronize(StreamHandle stream) override;
  std::shared_ptr<void> make_current() override { return std::make_shared<Scope>(*this); }
  Memory upload(const void* data, size_t bytes) override;

 private:
  int index_;
  std::string name_;
  Target target_;
  Handle context_ = nullptr;
  /// Apart from the default stream, so that loading an engine does not wait for running ones.
  Handle upload_stream_ = nullptr;
};

}  // namespace ingot::cuda
