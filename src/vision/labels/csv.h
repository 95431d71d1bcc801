#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::vision {

using Row = std::vector<std::string>;

/// Cells are trimmed and unquoted. A row has no empty cells at its end, and no row is empty.
std::vector<Row> parse_csv(std::string_view text, char separator);

}  // namespace ingot::vision
