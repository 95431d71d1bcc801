#pragma once

// ONNX Runtime hands a provider its API when it loads it, so the library is not linked.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <vector>

namespace ingot::onnxruntime {

using Nodes = std::vector<Ort::ConstNode>;
using Values = std::vector<Ort::ConstValueInfo>;

/// No exception may reach ONNX Runtime.
template <class Action>
OrtStatus* as_status(Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

/// Its inputs that are not left out, and the tensors that its bodies read from around them.
inline Values values_read(const Ort::ConstNode& node) {
  Values values = node.GetInputs();
  for (const Ort::ConstValueInfo& value : node.GetImplicitInputs()) values.push_back(value);
  std::erase_if(values, [](const Ort::ConstValueInfo& value) { return !value; });
  return values;
}

}  // namespace ingot::onnxruntime
