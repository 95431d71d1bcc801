#include "inspect_page.h"

#include <fstream>

#include "save.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

constexpr char kPage[] =
#include "page.inc"
    ;

std::string page_of(const Json& report) {
  // Only a '<' could end the script that holds the report, and JSON has one only inside strings.
  std::string data;
  for (const char c : report.text()) data += c == '<' ? "\\u003c" : std::string(1, c);
  constexpr std::string_view kPlaceholder = "REPORT";
  std::string page = kPage;
  return page.replace(page.find(kPlaceholder), kPlaceholder.size(), data);
}

}  // namespace

void check_page_destination(const std::filesystem::path& path) {
  if (path == "-" || !std::filesystem::is_regular_file(path)) return;
  std::ifstream file(path);
  std::string start(std::string_view(kPage).find('\n'), '\0');
  file.read(start.data(), std::ssize(start));
  if (std::filesystem::file_size(path) > 0 && !std::string_view(kPage).starts_with(start))
    fail("'{}' exists and is not a web page; remove it or choose another name", path.string());
}

void write_page(const std::filesystem::path& path, const Json& report) {
  const std::string page = page_of(report);
  if (path == "-") return fmt::print("{}", page);
  save_files({path}, [&](size_t, std::ostream& file) { file << page; });
}

}  // namespace ingot::cli
