#include "vision/labels.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/text.h"
#include "ingot/vision.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::string_view kSeparators = ":,;\t|= ";

std::string_view trimmed(std::string_view text, std::string_view padding = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

/// Takes off opening comments, and the fences around text that was copied from Markdown.
std::string_view without_wrapping(std::string_view text) {
  if (text.ends_with("\n```")) text.remove_suffix(4);
  while (text.starts_with("# ") || text.starts_with("//") || text.starts_with("```"))
    text = trimmed(text.substr(std::min(text.find('\n'), text.size())), " \t\n");
  return text;
}

/// Leaves out blank lines, and a spreadsheet's empty cells at either end of a row.
Lines split_lines(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    if (const std::string_view line = trimmed(text.substr(0, end), " \t\n,;"); !line.empty()) lines.push_back(line);
    text.remove_prefix(end);
  }
  return lines;
}

/// Takes off the quotes of a CSV cell or a Python string. Text with more after its closing quote stays as it is.
std::string unquoted(std::string_view text) {
  const char quote = text.empty() ? '\0' : text.front();
  if ((quote != '"' && quote != '\'') || text.size() < 2 || text.back() != quote) return std::string(text);
  std::string inside;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    const bool is_escape = (text[i] == quote || text[i] == '\\') && text[i + 1] == quote && i + 2 < text.size();
    if (text[i] == quote && !is_escape) return std::string(text);
    inside += text[is_escape ? ++i : i];
  }
  return inside;
}

/// Takes a number from the front of `line`, with the separator behind it, if more follows.
std::optional<int64_t> take_number(std::string_view& line, std::string_view prefix = "") {
  const size_t quotes = line.starts_with('"') || line.starts_with('\'');
  if (!line.substr(quotes).starts_with(prefix)) return std::nullopt;
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(line.data() + quotes + prefix.size(), line.data() + line.size(), number);
  std::string_view rest = line.substr(end - line.data());
  if (rest.starts_with(".0")) rest.remove_prefix(2);  // as pandas writes whole numbers
  if (error != std::errc() || (quotes && !rest.starts_with(line[0]))) return std::nullopt;
  rest.remove_prefix(quotes);
  if (rest.empty() || kSeparators.find(rest[0]) == std::string_view::npos) return std::nullopt;
  rest = trimmed(rest);
  if (rest.size() > 1 && kSeparators.find(rest[0]) != std::string_view::npos) rest = trimmed(rest.substr(1));
  line = rest;
  return number;
}

/// The name, without any WordNet id such as n01440764 before it.
std::string name_in(std::string_view text) {
  constexpr size_t kIdLength = 9;
  const std::string name = unquoted(text);
  std::string_view rest = name;
  return take_number(rest, "n") && name.size() - rest.size() > kIdLength ? unquoted(rest) : name;
}

/// Nothing unless every line has an index, bar a heading above them.
std::optional<std::vector<std::string>> parse_indexed(const Lines& lines) {
  constexpr size_t kLongestHeading = 4;
  IndexedLabels labels;
  bool has_punctuation = true;
  for (std::string_view line : lines) {
    const std::string_view whole = line;
    const std::optional<int64_t> index = take_number(line);
    if (!index && !labels.empty()) {
      if (labels.size() < 3 || !has_punctuation) return std::nullopt;
      fail("the line '{}' has no index, unlike those before it", whole);
    }
    if (!index) continue;
    has_punctuation &= whole.substr(0, line.data() - whole.data()).find_first_of(":,;\t|=") != std::string_view::npos;
    labels.emplace_back(*index, name_in(line));
  }
  const size_t heading = lines.size() - labels.size();
  if (labels.empty() || heading > kLongestHeading || (heading > 0 && labels.size() < 2)) return std::nullopt;
  // Names such as "20 km/h" also begin with a number and a space, so those must count up to be taken for indices.
  for (size_t i = 0; !has_punctuation && i < labels.size(); ++i)
    if (labels[0].first > 1 || labels[i].first != labels[0].first + i) return std::nullopt;
  return in_index_order(std::move(labels));
}

}  // namespace

std::vector<std::string> in_index_order(IndexedLabels labels) {
  std::ranges::sort(labels);
  const int64_t first = !labels.empty() && labels[0].first == 1 ? 1 : 0;
  std::vector<std::string> names;
  for (auto& [index, name] : labels) {
    const int64_t expected = first + std::ssize(names);
    if (index < expected) fail("index {} has two labels", index);
    if (index > expected) fail("index {} has no label", expected);
    names.push_back(std::move(name));
  }
  return names;
}

std::vector<std::string> parse_labels(std::string_view bytes) {
  const std::optional<std::string> decoded = decode_text(bytes);
  if (!decoded) fail("this is not a text file: it holds control characters");
  const std::string_view text = without_wrapping(trimmed(*decoded, " \t\n"));
  if (text.starts_with("version https://git-lfs"))
    fail("this is a Git LFS pointer; fetch the labels with 'git lfs pull'");
  if (text.starts_with("<!") || text.starts_with("<html")) fail("this is a web page; download the raw file instead");

  const char inner = text.size() > 1 ? trimmed(text.substr(1), " \t\n")[0] : '\0';
  const bool is_python_dictionary = text.starts_with('{') && text.ends_with('}') && inner >= '0' && inner <= '9';
  const bool is_json = text.starts_with('{') ||
                       (text.starts_with('[') && std::string_view("\"'[{]").find(inner) != std::string_view::npos);
  std::vector<std::string> labels;
  if (is_json && !is_python_dictionary) {
    labels = parse_json_labels(text);
  } else {
    const Lines lines = split_lines(is_python_dictionary ? text.substr(1, text.size() - 2) : text);
    if (auto indexed = parse_indexed(lines)) return std::move(*indexed);
    for (const std::string_view line : lines) labels.push_back(name_in(line));
  }
  if (labels.empty()) fail("the file holds no labels");
  return labels;
}

std::vector<std::string> read_labels(const std::filesystem::path& path) { return parse_file(path, parse_labels); }

}  // namespace ingot::vision
