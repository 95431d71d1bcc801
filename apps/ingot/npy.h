#pragma once

#include <filesystem>
#include <iosfwd>

#include "ingot/tensor.h"

namespace ingot::cli {

/// Reads a NumPy array of numbers, in either byte order and either C or Fortran order. Errors name the path.
Tensor read_npy(const std::filesystem::path& path);

void write_npy(std::ostream& file, const Tensor& tensor);

}  // namespace ingot::cli
