#pragma once

#include <filesystem>

#include "ingot/tensor.h"

namespace ingot {

/// Whether the file begins like a plan. False if it cannot be read.
INGOT_API bool is_plan_file(const std::filesystem::path& path);

/// The float32 blob in a Caffe `.binaryproto` file, such as a mean image.
INGOT_API Tensor read_binaryproto(const std::filesystem::path& path);

}  // namespace ingot
