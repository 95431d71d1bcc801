#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <vector>

namespace ingot::cli {

/// Calls `write` with each path's position. No file appears until all have been written.
void save_files(const std::vector<std::filesystem::path>& paths,
                const std::function<void(size_t, std::ostream&)>& write);

}  // namespace ingot::cli
