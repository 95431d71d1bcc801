#pragma once

#include <string_view>

#include "import/onnx/model.pb.h"

namespace ingot::onnx {

/// Throws if the bytes are no whole model. One beyond the limits on nodes or nesting is refused
/// before it takes memory.
ModelProto parse_model(std::string_view bytes);

}  // namespace ingot::onnx
