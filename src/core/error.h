#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "ingot/error.h"

namespace ingot {

[[noreturn]] void throw_error(fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(format, fmt::make_format_args(arguments...));
}

/// Runs `action`. An Error from it is thrown again behind "<subject>: ", so inner code need not
/// know what it works on.
template <class Action>
decltype(auto) with_error_context(const std::string& subject, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

/// As in "'a', 'b', 'c'"; a long list is cut short.
std::string quoted_list(const std::vector<std::string>& names);

}  // namespace ingot
