#pragma once

#include <filesystem>

#include "ingot/tensor.h"

namespace ingot::onnx {

class SparseTensorProto;
class TensorProto;

/// External data must be in `folder` or below it.
Tensor read_tensor(const TensorProto& proto, const std::filesystem::path& folder);
Tensor read_tensor(const SparseTensorProto& proto, const std::filesystem::path& folder);

}  // namespace ingot::onnx
