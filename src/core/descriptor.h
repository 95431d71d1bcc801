#pragma once

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "core/error.h"

namespace ingot {

/// An open file, or a negative number.
struct Descriptor {
  int value;
  ~Descriptor() {
    if (value >= 0) close(value);
  }
};

[[noreturn]] inline void fail_with_errno(std::string_view verb, const std::filesystem::path& path,
                                         int code = errno) {
  fail("cannot {} '{}': {}", verb, path.string(), std::generic_category().message(code));
}

}  // namespace ingot
