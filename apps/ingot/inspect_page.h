#pragma once

#include <filesystem>

#include "report.h"

// The web page of `inspect --html`. Its source is in page/, and it draws itself from the report.
namespace ingot::cli {

/// Throws if `path` holds anything but such a page, so that a slip destroys nothing.
void check_page_destination(const std::filesystem::path& path);

/// To standard output if the path is "-".
void write_page(const std::filesystem::path& path, const Json& report);

}  // namespace ingot::cli
