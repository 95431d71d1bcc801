#pragma once

#include <cstdint>

#include "ingot/tensor.h"

// Attributes that name a type, such as Cast's `to`, hold ONNX's number for it.
namespace ingot {

/// Throws, with the type's name, if Ingot has no such type.
DataType from_onnx_type(int64_t number);
int64_t to_onnx_type(DataType type);

}  // namespace ingot
