#pragma once

#include <filesystem>

#include "ingot/tensor.h"

namespace ingot::onnx {

class SparseTensorProto;
class TensorProto;

/// External data must be in `folder` or below it.
Tensor read_tensor(const TensorProto& proto, const std::filesystem::path& folder);
/// The same, but it may take the elements out of `proto` in place of copying them.
Tensor take_tensor(TensorProto& proto, const std::filesystem::path& folder);
Tensor read_tensor(const SparseTensorProto& proto, const std::filesystem::path& folder);

}  // namespace ingot::onnx
