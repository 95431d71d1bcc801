// Tells the forms of a label file apart.
#include <algorithm>
#include <cctype>

#include "core/text.h"
#include "ingot/vision.h"
#include "vision/labels/csv.h"
#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

constexpr std::string_view kBlanks = " \t\n";

bool is_one_of(std::string_view characters, std::string_view text) {
  return !text.empty() && characters.find(text[0]) != std::string_view::npos;
}

/// A comment, a Markdown fence, the start of a YAML document, or Excel's note of the separator.
bool is_preamble(std::string_view line) {
  const bool heads_a_column = line.starts_with("# |");
  const bool is_comment =
      (line.starts_with("# ") && !heads_a_column) || line.starts_with("//") || line == "#";
  return is_comment || line.starts_with("```") || line == "---" || line.starts_with("sep=");
}

/// A tab or a blank at the very start stays, as it may be an empty cell or an indent.
std::string_view without_wrapping(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  if (text.ends_with("\n```")) text.remove_suffix(4);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!trimmed(line).empty() && !is_preamble(trimmed(line))) break;
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return text;
}

/// The value of a line of code such as `CLASSES = ['cat', 'dog']`; any other text as it is.
std::string_view without_assignment(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) return text;
  const std::string_view variable = trimmed(text.substr(0, equals));
  const std::string_view value = trimmed(text.substr(equals + 1), " \t\n;");
  const auto is_in_name = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  const bool is_variable = !as_index(variable) && std::ranges::all_of(variable, is_in_name);
  return is_variable && is_one_of("[({", value) ? value : text;
}

void refuse_other_files(std::string_view text) {
  if (text.starts_with("version https://git-lfs"))
    fail("this is a Git LFS pointer; fetch the labels with 'git lfs pull'");
  if (text.starts_with("<!") || text.starts_with("<html"))
    fail("this is a web page; download the raw file instead");
  if (text.starts_with("<?xml"))
    fail("this is XML; give the labels one on each line, or as JSON, YAML or CSV");
  if (text.starts_with("item {"))
    fail("this is a TensorFlow label map; give the labels one on each line");
}

/// As in `{0: cat, 1: dog}`, which is neither JSON nor Python.
bool is_dictionary_without_quotes(std::string_view text) {
  if (!text.starts_with('{') || !text.ends_with('}')) return false;
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || !as_index(trimmed(text.substr(1, colon - 1), kBlanks)))
    return false;
  std::string_view value = trimmed(text.substr(colon + 1), kBlanks);
  if (value.starts_with('u')) value.remove_prefix(1);
  return !is_one_of("\"'[({", value);
}

bool is_literal(std::string_view text) {
  if (text.starts_with('{')) return !is_dictionary_without_quotes(text);
  if (!is_one_of("[(", text)) return false;
  const std::string_view inside = trimmed(text.substr(1), kBlanks);
  if (inside.starts_with("u'") || inside.starts_with("# ")) return true;
  return is_one_of(text.starts_with('[') ? "\"'[({]" : "\"'", inside);
}

/// Nothing unless one line lists several names.
std::optional<Labels> parse_single_row(std::string_view text) {
  if (text.find('\n') != std::string_view::npos) return std::nullopt;
  for (const char separator : {'\t', ';', ','}) {
    const std::vector<Row> rows = parse_csv(text, separator);
    // Two cells may as well be one class and its synonym or index.
    if (rows.size() != 1 || rows[0].size() < 3 || as_index(rows[0][0])) continue;
    log(Severity::note,
        fmt::format("taking the {} cells of the only line as the labels", rows[0].size()));
    Labels labels;
    for (const std::string& cell : rows[0]) labels.push_back(plain_name(cell));
    return labels;
  }
  return std::nullopt;
}

Labels parse_any_form(std::string_view text) {
  const std::string_view content = without_assignment(trimmed(text, kBlanks));
  refuse_other_files(content);
  if (is_literal(content)) return parse_json_labels(content);
  const bool has_lines = content.find('\n') != std::string_view::npos;
  if (has_lines && is_dictionary_without_quotes(content))
    return parse_label_lines(content.substr(1, content.size() - 2));

  std::optional<Labels> labels = parse_yaml_labels(has_lines ? text : content);
  if (!labels) labels = parse_single_row(content);
  if (!labels) labels = parse_label_table(text);
  return labels ? std::move(*labels) : parse_label_lines(text);
}

}  // namespace

std::vector<std::string> parse_labels(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4"))
    fail("this is a workbook or a zip archive; save the labels as CSV or text");
  const std::optional<std::string> text = decode_text(bytes);
  if (!text) fail("this is not a text file: it holds control characters");
  Labels labels = parse_any_form(without_wrapping(*text));
  if (labels.empty()) fail("the file holds no labels");
  return labels;
}

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  return parse_file(path, parse_labels);
}

}  // namespace ingot::vision
