#pragma once

#include <memory>

#include "backend/cuda/driver.h"
#include "backend/cuda/shared_copy.h"

namespace ingot::cuda {

class Gpu;

/// A kernel that reads float16 from a staging buffer and writes it to the GPU's memory as float32.
/// It waits for each part's flag, so it can start while the host still fills the buffer.
class Widening {
 public:
  /// Both must be called in a `Gpu::Scope`.
  explicit Widening(const Gpu& gpu);
  /// `bytes` are the result's, in whole packets. `to` is aligned to 16 bytes.
  Result queue(void* to, const StagingBuffer& from, uint64_t upload, size_t bytes,
               Handle stream) const;

  /// A driver that was installed without its compiler of PTX cannot load it.
  bool is_loaded() const { return function_ != nullptr; }

 private:
  std::shared_ptr<void> module_;
  Handle function_ = nullptr;
};

}  // namespace ingot::cuda
