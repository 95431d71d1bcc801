#include "inspect_page.h"

#include "ingot/file_draft.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

constexpr char kPage[] =
#include "page.inc"
    ;

std::string page_of(const Json& report) {
  // Only a '<' could end the script that holds the report, and JSON has one only inside strings.
  std::string data;
  for (const char c : json_line(report)) data += c == '<' ? "\\u003c" : std::string(1, c);
  constexpr std::string_view kPlaceholder = "REPORT";
  std::string page = kPage;
  return page.replace(page.find(kPlaceholder), kPlaceholder.size(), data);
}

/// Every release's page begins so. One that someone has given a title of their own is theirs.
bool is_our_page(std::string_view start) {
  constexpr std::string_view kTitle = "<title>ingot inspect</title>";
  const size_t title = start.find("<title>");
  if (!start.starts_with("<!DOCTYPE html>") || title == std::string_view::npos) return false;
  const bool has_our_policy =
      start.substr(0, title).find("default-src 'none'") != std::string_view::npos;
  return has_our_policy && start.substr(title).starts_with(kTitle);
}

}  // namespace

void check_page_destination(const std::filesystem::path& path) {
  if (path != "-") check_destination(path, "a web page that inspect wrote", is_our_page);
}

void write_page(const std::filesystem::path& path, const Json& report) {
  const std::string page = page_of(report);
  if (path == "-") return fmt::print("{}", page);
  FileDraft(path, {page}).commit();
}

}  // namespace ingot::cli
