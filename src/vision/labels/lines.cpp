#include <algorithm>
#include <cctype>
#include <map>
#include <span>

#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::string_view kPunctuation = ":,;\t|=";
constexpr std::string_view kSeparators = ":,;\t|= ";
constexpr size_t kLongestHeading = 4;

/// A line with a number at one end, which is an index or else a part of the name.
struct NumberedLine {
  int64_t number = 0;
  std::string_view separator;
  std::string_view name;

  /// A blank is no sure sign of an index.
  bool is_marked() const { return separator.find_first_of(kPunctuation) != std::string_view::npos; }
};

/// How long the separator at the front is. Numbered lists have "1. ", "1) " and "1 - ".
size_t separator_length(std::string_view text) {
  for (const std::string_view mark : {". ", ") ", " - ", " -> ", " => "})
    if (text.starts_with(mark)) return text.find_first_not_of(' ', mark.size());
  if (kSeparators.find(text[0]) == std::string_view::npos) return 0;
  const size_t blanks = text.find_first_not_of(" \t");
  const bool has_mark =
      blanks + 1 < text.size() && kSeparators.find(text[blanks]) != std::string_view::npos;
  return has_mark ? text.find_first_not_of(" \t", blanks + 1) : blanks;
}

std::optional<NumberedLine> with_number_first(std::string_view line) {
  const bool is_quoted = line.starts_with('"') || line.starts_with('\'');
  size_t end = line.find_first_not_of("0123456789", is_quoted ? 1 : 0);
  if (end == std::string_view::npos) return std::nullopt;
  if (line.substr(end).starts_with(".0")) end += 2;
  if (is_quoted) {
    if (!line.substr(end).starts_with(line[0])) return std::nullopt;
    ++end;
  }
  const std::optional<int64_t> number = as_index(trimmed(line.substr(0, end), "\"'"));
  const std::string_view rest = line.substr(end);
  if (!number || rest.empty()) return std::nullopt;
  const size_t length = separator_length(rest);
  if (length == 0 || length >= rest.size()) return std::nullopt;
  return NumberedLine{*number, rest.substr(0, length), rest.substr(length)};
}

std::optional<NumberedLine> with_number_last(std::string_view line) {
  const size_t gap = line.find_last_of(kSeparators);
  if (gap == std::string_view::npos) return std::nullopt;
  const std::optional<int64_t> number = as_index(trimmed(line.substr(gap + 1), "\"'"));
  const size_t name_length = line.find_last_not_of(kSeparators, gap) + 1;
  if (!number || name_length == 0) return std::nullopt;
  return NumberedLine{*number, line.substr(name_length, gap + 1 - name_length),
                      line.substr(0, name_length)};
}

/// Lines that all have a number, below a heading that may be empty.
struct NumberedList {
  Lines heading;
  std::vector<NumberedLine> lines;

  bool is_marked() const { return std::ranges::all_of(lines, &NumberedLine::is_marked); }

  bool counts_up() const {
    std::vector<int64_t> numbers;
    for (const NumberedLine& line : lines) numbers.push_back(line.number);
    return are_indices(std::move(numbers));
  }

  /// As in "1 star" and "2 stars", where little but the numbers tells the classes apart.
  bool names_repeat() const {
    std::map<std::string_view, size_t> counts;
    for (const NumberedLine& line : lines) {
      const size_t plural_ending = line.name.ends_with('s') ? 1 : 0;
      ++counts[line.name.substr(0, line.name.size() - plural_ending)];
    }
    const auto is_single = [](const auto& entry) { return entry.second == 1; };
    return 2 * std::ranges::count_if(counts, is_single) < std::ssize(lines);
  }

  Labels labels() const {
    IndexedLabels indexed;
    for (const NumberedLine& line : lines) indexed.emplace_back(line.number, plain_name(line.name));
    // With no index 0, the line above may be the first class with its index damaged.
    const bool has_index_0 = std::ranges::count(lines, 0, &NumberedLine::number) > 0;
    if (!heading.empty() && !has_index_0)
      log(Severity::warning,
          fmt::format("skipping '{}' as a heading, as it has no index", heading.back()));
    return in_index_order(std::move(indexed));
  }
};

/// As far as the lines have numbers. It has none unless they begin soon enough.
NumberedList numbered_part(Lines lines, std::optional<NumberedLine> (*read)(std::string_view)) {
  size_t first = 0;
  while (first < lines.size() && !read(lines[first])) ++first;
  NumberedList list{lines.first(first)};
  if (first > kLongestHeading) return list;
  for (const std::string_view line : lines.subspan(first)) {
    const std::optional<NumberedLine> numbered = read(line);
    if (!numbered) break;
    list.lines.push_back(*numbered);
  }
  if (first > 0 && list.lines.size() < 2) list.lines.clear();
  return list;
}

/// As in "1:1, 4:3" or "1,000 yen", where the mark stands inside a number.
bool marks_are_in_numbers(const NumberedList& list) {
  const auto joins_digits = [](const NumberedLine& line) {
    const bool is_tight = line.separator == ":" || line.separator == ",";
    return is_tight && std::isdigit(static_cast<unsigned char>(line.name[0]));
  };
  return std::ranges::all_of(list.lines, joins_digits);
}

std::optional<Labels> with_leading_indices(Lines lines) {
  const NumberedList list = numbered_part(lines, with_number_first);
  if (list.lines.empty()) return std::nullopt;
  const size_t end = list.heading.size() + list.lines.size();
  if (end < lines.size()) {
    const bool has_indices = list.is_marked() && !marks_are_in_numbers(list);
    const bool lacks_name = as_index(trimmed(lines[end], kSeparators)).has_value();
    if (has_indices && lacks_name) fail("the line '{}' has no label after its index", lines[end]);
    if (list.lines.size() < 3 || !list.is_marked()) return std::nullopt;
    fail("the line '{}' has no index, unlike those before it", lines[end]);
  }
  if (list.is_marked() && !marks_are_in_numbers(list)) return list.labels();

  if (!list.counts_up()) return std::nullopt;
  const std::string_view example = lines[list.heading.size()];
  if (list.names_repeat()) {
    log(Severity::note,
        fmt::format("keeping the numbers in labels such as '{}', as the names would repeat",
                    example));
    return std::nullopt;
  }
  if (!list.is_marked())
    log(Severity::note, fmt::format("taking the numbers in lines such as '{}' as indices; "
                                    "to keep them, give the labels as a JSON array",
                                    example));
  if (!list.heading.empty() && split(list.heading.back(), ' ').size() > 2)
    log(Severity::note, fmt::format("skipping the heading '{}'; blanks do not part columns, "
                                    "so all that follows an index is the label",
                                    list.heading.back()));
  return list.labels();
}

std::optional<Labels> with_trailing_indices(Lines lines) {
  const NumberedList list = numbered_part(lines, with_number_last);
  const bool is_whole = list.heading.size() + list.lines.size() == lines.size();
  if (!is_whole || list.lines.size() < 2 || !list.counts_up() || list.names_repeat())
    return std::nullopt;
  if (list.is_marked()) return list.labels();
  // "Type 1" is a name, unless a heading says otherwise.
  if (list.heading.empty()) return std::nullopt;
  const std::vector<std::string_view> words = split(list.heading.back(), ' ');
  if (words.size() < 2 || index_heading_rank(words.back()) == 0) return std::nullopt;
  return list.labels();
}

Labels without_indices(Lines lines) {
  const auto has_bullet = [](std::string_view line) {
    return line.starts_with("- ") || line.starts_with("* ");
  };
  const size_t bullet_length = std::ranges::all_of(lines, has_bullet) ? 2 : 0;
  Labels labels;
  for (const std::string_view line : lines)
    labels.push_back(plain_name(trimmed(line.substr(bullet_length))));
  return labels;
}

/// Synonyms have a blank after each comma, and vary in number. Columns seldom do.
void warn_of_columns(const Labels& labels) {
  const auto is_figure = [](const std::string& label) {
    return label.find_first_not_of("0123456789:,") == label.npos;
  };
  if (labels.size() < 2 || is_figure(labels[0])) return;
  for (const char separator : {'\t', ',', ';', '|', ':'}) {
    const auto cells = [&](const std::string& label) {
      return std::ranges::count(label, separator);
    };
    const auto is_like_first = [&](const std::string& label) {
      return cells(label) == cells(labels[0]);
    };
    const bool reads_as_prose = separator == ',' && labels[0].find(", ") != std::string::npos;
    if (cells(labels[0]) == 0 || reads_as_prose || !std::ranges::all_of(labels, is_like_first))
      continue;
    log(Severity::warning,
        fmt::format("labels such as '{}' seem to span several columns; "
                    "to use one, put a heading such as 'index,name,notes' above them",
                    labels[0]));
    return;
  }
}

}  // namespace

Labels parse_label_lines(std::string_view text) {
  // A spreadsheet leaves empty cells at either end of a row.
  const std::vector<std::string_view> lines = split(text, '\n', " \t,;");
  std::optional<Labels> labels = with_leading_indices(lines);
  if (!labels) labels = with_trailing_indices(lines);
  if (!labels) labels = without_indices(lines);
  warn_of_columns(*labels);
  return std::move(*labels);
}

}  // namespace ingot::vision
