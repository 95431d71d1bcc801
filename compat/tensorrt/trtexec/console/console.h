#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

namespace trtexec {

/// In the order of TensorRT's.
enum class Severity { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw std::runtime_error(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

/// Scripts count the fields of these lines, so the prefix is fixed.
inline void print_line(Severity severity, std::string_view text) {
  const std::time_t now = std::time(nullptr);
  char stamp[32];
  std::strftime(stamp, sizeof stamp, "%m/%d/%Y-%H:%M:%S", std::localtime(&now));
  FILE* stream = severity <= Severity::kWARNING ? stderr : stdout;
  const char letter = "FEWIV"[static_cast<int>(severity)];
  std::fputs(fmt::format("[{}] [{}] {}\n", stamp, letter, text).c_str(), stream);
  std::fflush(stream);
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... arguments) {
  print_line(Severity::kINFO, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... arguments) {
  print_line(Severity::kWARNING, fmt::vformat(format, fmt::make_format_args(arguments...)));
}

inline std::string read_file(const std::string& path) {
  if (std::filesystem::is_directory(path)) fail("Cannot read '{}': it is a folder", path);
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail("Cannot read '{}': {}", path, std::generic_category().message(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

}  // namespace trtexec
