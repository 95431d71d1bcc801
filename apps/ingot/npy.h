#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>

#include "ingot/tensor.h"

namespace ingot::cli {

/// Reads a NumPy array of numbers, in either byte order and either C or Fortran order. Errors name
/// the path.
Tensor read_npy(const std::filesystem::path& path);
/// From a stream that holds `file_bytes` in all.
Tensor read_npy(std::istream& file, uintmax_t file_bytes);

/// Whether the bytes begin like a .npy file.
bool is_npy(std::string_view start);

/// NumPy has no bfloat16 or narrower type, so those become float32 or int8.
Tensor in_npy_type(const Tensor& tensor);
/// What comes before the tensor's own bytes in its .npy file.
std::string npy_header(const Tensor& tensor);

}  // namespace ingot::cli
