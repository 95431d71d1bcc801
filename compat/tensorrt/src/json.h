#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace ingot::trt {

inline std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text)
    quoted += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c) : std::string(1, static_cast<char>(c));
  return quoted + '"';
}

}  // namespace ingot::trt
