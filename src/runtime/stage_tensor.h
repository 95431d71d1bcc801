#pragma once

#include "core/memory.h"
#include "ingot/tensor.h"

namespace ingot {

/// A tensor on its way between stages. It is on the device, on the host or in both places, and its
/// elements never change.
struct StageTensor : TensorType {
  bool is_on_device = false;
  void* address = nullptr;
  /// What keeps `address` valid, unless that is the caller's.
  Memory memory;
  Tensor on_host;
};

using SharedTensor = std::shared_ptr<StageTensor>;

inline size_t bytes_of(const TensorType& tensor) {
  return element_count(tensor.shape) * size_of(tensor.type);
}

inline SharedTensor host_tensor(const Tensor& value) {
  return std::make_shared<StageTensor>(
      StageTensor{{value.type(), value.shape()}, false, nullptr, nullptr, value});
}

inline SharedTensor device_tensor(const TensorType& type, void* address, Memory memory = nullptr) {
  return std::make_shared<StageTensor>(StageTensor{type, true, address, std::move(memory)});
}

}  // namespace ingot
