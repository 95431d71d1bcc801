#pragma once

#include <filesystem>
#include <iosfwd>

#include "ingot/tensor.h"

namespace ingot::cli {

/// Reads a NumPy array of numbers, in either byte order and either C or Fortran order. Errors name the path.
Tensor read_npy(const std::filesystem::path& path);
/// From a stream that holds `file_bytes` in all.
Tensor read_npy(std::istream& file, uintmax_t file_bytes);

void write_npy(std::ostream& file, const Tensor& tensor);

}  // namespace ingot::cli
