#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// Compiled kernels in the cache folder, by hexadecimal digest. An entry that is absent or damaged is a miss, and a
/// failure to store one warns once. Any thread may call these.
std::optional<std::string> load_cached_kernel(const std::string& key);
void store_cached_kernel(const std::string& key, std::string_view code);

}  // namespace ingot
