#pragma once

#include <filesystem>

#include "ingot/tensor.h"

namespace ingot {

/// Whether the file begins like a plan. False if it cannot be read.
INGOT_API bool is_plan_file(const std::filesystem::path& path);

/// Throws if `Engine::save` could not write there, or would not: it replaces only a plan or an
/// empty file.
INGOT_API void check_plan_destination(const std::filesystem::path& path);

/// The float32 blob in a Caffe `.binaryproto` file, such as a mean image.
INGOT_API Tensor read_binaryproto(const std::filesystem::path& path);

}  // namespace ingot
