#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "ingot/error.h"
#include "ingot/log.h"

namespace ingot::vision {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw Error(fmt::format(format, std::forward<Args>(arguments)...));
}

/// Of ASCII's letters.
std::string lower_case(std::string text);

std::string read_bytes(const std::filesystem::path& path);

/// Gives the file's bytes to `parse`. Errors and messages name the path.
template <class Parse>
auto parse_file(const std::filesystem::path& path, Parse parse) {
  std::vector<std::pair<Severity, std::string>> messages;
  decltype(parse("")) result;
  try {
    const ScopedLogSink keep(
        [&](Severity severity, std::string_view text) { messages.emplace_back(severity, text); });
    result = parse(read_bytes(path));
  } catch (const Error& error) {
    fail("'{}': {}", path.string(), error.what());
  }
  for (const auto& [severity, text] : messages)
    log(severity, fmt::format("'{}': {}", path.string(), text));
  return result;
}

}  // namespace ingot::vision
