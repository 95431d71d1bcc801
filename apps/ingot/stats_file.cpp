#include "stats_file.h"

#include <sys/file.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>

#include "ingot/file_draft.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

bool holds_json_lines(std::string_view start, const fs::path& path) {
  int objects = 0;
  while (!start.empty() && objects < 2) {
    const std::string_view line = start.substr(0, start.find('\n'));
    start.remove_prefix(std::min(line.size() + 1, start.size()));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    const Json value = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!value.is_object()) return false;
    if (value.contains("median_ms")) return true;
    ++objects;
  }
  // One object alone may as well be a file of settings or labels, which a second would spoil.
  return objects != 1 || path.extension() == ".jsonl";
}

bool ends_within_a_line(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(-1, std::ios::end);
  const int last = file.get();
  return file && last != '\n';
}

[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  fail("cannot write '{}': {}", path.string(), std::generic_category().message(code));
}

}  // namespace

void check_stats_destination(const fs::path& path) {
  const auto is_stats_file = [&](std::string_view start) { return holds_json_lines(start, path); };
  check_destination(path, "a log with a JSON object on each line", is_stats_file);
}

void append_stats(const fs::path& path, const Json& figures) {
  const auto close_file = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close_file)> file(std::fopen(path.c_str(), "ae"));
  if (!file) fail_to_write(path, errno);
  std::setbuf(file.get(), nullptr);
  flock(fileno(file.get()), LOCK_EX);

  const bool is_regular = fs::is_regular_file(path);
  const uintmax_t bytes_before = is_regular ? fs::file_size(path) : 0;
  std::string line = json_line(figures) + "\n";
  if (bytes_before > 0 && ends_within_a_line(path)) line.insert(0, "\n");
  const size_t written = std::fwrite(line.data(), 1, line.size(), file.get());
  if (written == line.size()) return;

  const int code = errno;
  std::error_code ignored;
  if (is_regular) fs::resize_file(path, bytes_before, ignored);
  fail_to_write(path, code);
}

}  // namespace ingot::cli
