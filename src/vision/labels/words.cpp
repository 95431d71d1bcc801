// What the forms of a label file share: indices, headings and names.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "vision/labels/forms.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

/// "Class name", "class_name" and "ClassName" are one word.
std::string as_one_word(std::string_view heading) {
  std::string word;
  for (const unsigned char c : heading)
    if (std::isalnum(c) || c >= 0x80) word += static_cast<char>(std::tolower(c));
  return word;
}

/// Takes off the quotes of a CSV cell or a Python string. Text that goes on after them stays.
std::string unquoted(std::string_view text) {
  const char quote = text.empty() ? '\0' : text.front();
  if ((quote != '"' && quote != '\'') || text.size() < 2 || text.back() != quote)
    return std::string(text);
  std::string inside;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    const bool escapes_quote =
        (text[i] == quote || text[i] == '\\') && text[i + 1] == quote && i + 2 < text.size();
    if (text[i] == quote && !escapes_quote) return std::string(text);
    if (escapes_quote) ++i;
    inside += text[i];
  }
  return inside;
}

}  // namespace

std::string_view trimmed(std::string_view text, std::string_view padding) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator,
                                    std::string_view padding) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view whole = text.substr(0, text.find(separator));
    const std::string_view part = trimmed(whole, padding);
    if (!part.empty()) parts.push_back(part);
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
  }
  return parts;
}

std::optional<int64_t> as_index(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);  // as pandas writes whole numbers
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

bool are_indices(std::vector<int64_t> numbers) {
  std::ranges::sort(numbers);
  const auto is_gap = [](int64_t number, int64_t next) { return next != number + 1; };
  return !numbers.empty() && numbers[0] <= 1 &&
         std::ranges::adjacent_find(numbers, is_gap) == numbers.end();
}

Labels in_index_order(IndexedLabels labels) {
  std::ranges::sort(labels);
  const int64_t first = !labels.empty() && labels[0].first == 1 ? 1 : 0;
  Labels names;
  for (auto& [index, name] : labels) {
    const int64_t expected = first + std::ssize(names);
    if (index < expected) fail("index {} has two labels", index);
    if (index > expected) fail("index {} has no label", expected);
    names.push_back(std::move(name));
  }
  return names;
}

int name_heading_rank(std::string_view heading) {
  static const std::map<std::string, int> kRanks = {
      {"classname", 5},   {"classnames", 5}, {"labelname", 5}, {"categoryname", 5},
      {"displayname", 5}, {"name", 4},       {"names", 4},     {"label", 3},
      {"labels", 3},      {"classlabel", 3}, {"class", 2},     {"classes", 2},
      {"category", 1},    {"categories", 1}, {"species", 1},   {"title", 1},
      {"commonname", 1}};
  const auto found = kRanks.find(as_one_word(heading));
  return found == kRanks.end() ? 0 : found->second;
}

int index_heading_rank(std::string_view heading) {
  static const std::map<std::string, int> kRanks = {
      {"classindex", 4}, {"classidx", 4}, {"classid", 4}, {"labelindex", 4}, {"labelid", 4},
      {"categoryid", 3}, {"index", 3},    {"idx", 3},     {"id", 2},         {"label", 2},
      {"class", 2},      {"target", 2},   {"number", 1},  {"no", 1},         {"nr", 1}};
  const auto found = kRanks.find(as_one_word(heading));
  return found == kRanks.end() ? 0 : found->second;
}

std::string plain_name(std::string_view text) {
  constexpr size_t kIdLength = 9;
  constexpr std::string_view kSeparators = ":,;\t|= ";
  const std::string name = unquoted(text);
  const size_t id_end = name.find_first_of(kSeparators);
  if (id_end != kIdLength) return name;
  const bool has_id = name.starts_with('n') && as_index(name.substr(1, kIdLength - 1));
  const size_t name_start = name.find_first_not_of(kSeparators, id_end);
  return has_id && name_start != std::string::npos ? unquoted(name.substr(name_start)) : name;
}

}  // namespace ingot::vision
