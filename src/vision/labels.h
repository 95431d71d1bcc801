#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot::vision {

using IndexedLabels = std::vector<std::pair<int64_t, std::string>>;

/// Throws unless the indices count up from 0 or 1 without a gap, in any order.
std::vector<std::string> in_index_order(IndexedLabels labels);

std::vector<std::string> parse_json_labels(std::string_view text);

}  // namespace ingot::vision
