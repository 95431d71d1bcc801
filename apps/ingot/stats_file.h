#pragma once

#include <filesystem>

#include "report.h"

// The file of `bench --stats`, which holds a JSON object on each line.
namespace ingot::cli {

/// Throws if `path` cannot be written, or is a file of another kind.
void check_stats_destination(const std::filesystem::path& path);

/// Adds a whole line or nothing. Several processes may do so at once.
void append_stats(const std::filesystem::path& path, const Json& figures);

}  // namespace ingot::cli
