#include "terminal.h"

#include <unistd.h>
#include <utf8cpp/utf8.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>
#include <system_error>

namespace ingot::cli {
namespace {

/// The bytes of the character at the front, or 0 if it is a control character or not UTF-8.
size_t printable_length(std::string_view text) {
  constexpr size_t kLongestCharacter = 4;
  const std::string_view front = text.substr(0, kLongestCharacter);
  if (utf8::find_invalid(front.begin(), front.end()) == front.begin()) return 0;
  auto end = front.begin();
  const uint32_t character = utf8::next(end, front.end());
  const bool is_control = character < ' ' || (character >= 0x7F && character < 0xA0);
  return is_control ? 0 : end - front.begin();
}

/// Of text that is already escaped.
size_t width_of(std::string_view text) { return utf8::distance(text.begin(), text.end()); }

bool has_terminal() { return isatty(STDERR_FILENO) != 0; }

const char* name_of(Severity severity) {
  if (severity == Severity::warning) return "warning";
  if (severity == Severity::note) return "note";
  return "detail";
}

constexpr const char* kClearLine = "\r\033[K";

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string in_units(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  while (amount >= 1024) {
    amount /= 1024;
    ++prefix;
  }
  return fmt::format("{:.1f} {}iB", amount, *prefix);
}

void print_table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows)
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], width_of(escaped(row[i])));
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = escaped(row[i]);
      const std::string padding(widths[i] - width_of(cell), ' ');
      line += (alignment[i] == '<' ? cell + padding : padding + cell) + "  ";
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void flush_results() {
  const int status = std::fflush(stdout);
  if (status != 0) fail("cannot write the results: {}", std::generic_category().message(errno));
}

void show_message(std::string_view kind, std::string_view message) {
  std::string text = fmt::format("{}ingot: {}: ", has_terminal() ? kClearLine : "", kind);
  for (size_t end = message.find('\n'); end != std::string_view::npos; end = message.find('\n')) {
    text += escaped(message.substr(0, end)) + "\n  ";
    message.remove_prefix(end + 1);
  }
  std::fflush(stdout);  // keeps the order where both go to one file
  std::fputs((text + escaped(message) + "\n").c_str(), stderr);
}

void show_library_messages(bool verbose) {
  set_log_sink([verbose](Severity severity, std::string_view message) {
    if (severity == Severity::detail && !verbose) return;
    show_message(name_of(severity), message);
  });
}

void show_progress(const Progress& progress) {
  constexpr size_t kBarWidth = 30;
  static std::set<std::string, std::less<>> announced;
  std::string text;
  if (has_terminal()) {
    text = kClearLine;
    if (progress.done < progress.total) {
      const std::string bar(kBarWidth * progress.done / progress.total, '=');
      text += fmt::format("{:<9} [{:<{}}] {}/{}", progress.stage, bar, kBarWidth, progress.done,
                          progress.total);
    }
  } else if (!announced.contains(progress.stage)) {
    announced.emplace(progress.stage);
    text = fmt::format("ingot: {}...\n", progress.stage);
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace ingot::cli
