#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <string>

#include "ingot/error.h"

namespace ingot::vision {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw Error(fmt::format(format, std::forward<Args>(arguments)...));
}

std::string read_bytes(const std::filesystem::path& path);

/// Gives the file's bytes to `parse`. Errors name the path.
template <class Parse>
auto parse_file(const std::filesystem::path& path, Parse parse) {
  try {
    return parse(read_bytes(path));
  } catch (const Error& error) {
    fail("'{}': {}", path.string(), error.what());
  }
}

}  // namespace ingot::vision
