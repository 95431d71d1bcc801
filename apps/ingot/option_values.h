#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingot/tensor.h"

// The small languages inside the options' values.
namespace ingot::cli {

/// Splits at the last '=', as tensor names may hold anything. Without one, the name is empty.
std::pair<std::string, std::string> name_and_value(const std::string& argument);

/// From arguments like "data=1x3x224x224".
Shapes parse_shapes(const std::vector<std::string>& arguments);

/// From a number of MiB, or a number with the unit K, M or G.
size_t parse_bytes(std::string_view text);

/// Empty unless `text` is finite numbers with `separator` between them.
std::vector<float> parse_numbers(std::string_view text, char separator);

}  // namespace ingot::cli
