#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "ingot/ingot.h"

// Results go to standard output; progress, notes and errors go to standard error.
namespace ingot::cli {

template <class Failure = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  throw Failure(fmt::format(format, std::forward<Args>(arguments)...));
}

/// Spells out control characters and invalid UTF-8, so that a name from a file cannot drive the
/// terminal.
std::string escaped(std::string_view text);

/// As in "97.5 MiB".
std::string in_units(uint64_t bytes);

/// Prints the cells, escaped, in columns. `alignment` has a '<' or a '>' for each column.
void print_table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

/// Throws if standard output could not take all that was printed.
void flush_results();

/// `kind` is "error", "warning" or the like.
void show_message(std::string_view kind, std::string_view message);
void show_library_messages(bool verbose);
/// A bar on a terminal, and otherwise a line for each stage.
void show_progress(const Progress& progress);

}  // namespace ingot::cli
