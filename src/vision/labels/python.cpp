#include <algorithm>
#include <cctype>

#include "vision/labels/forms.h"

namespace ingot::vision {
namespace {

constexpr std::string_view kBetweenTokens = " \t\n";

/// Moves the string at the front of `text` to `json`. Without its closing quote it stays open.
void take_string(std::string_view& text, std::string& json) {
  const char quote = text[0];
  json += '"';
  size_t i = 1;
  for (; i < text.size() && text[i] != quote; ++i) {
    if (text[i] == '\\' && i + 1 < text.size()) {
      ++i;
      if (text[i] == 'x')
        json += "\\u00";
      else if (text[i] == '\'')
        json += '\'';
      else
        json += text.substr(i - 1, 2);
    } else if (text[i] == '"') {
      json += "\\\"";
    } else {
      json += text[i];
    }
  }
  if (i < text.size()) json += '"';
  text.remove_prefix(std::min(i + 1, text.size()));
}

/// JSON's keys are strings.
void take_number(std::string_view& text, std::string& json) {
  const std::string digits(text.substr(0, text.find_first_not_of("0123456789")));
  text.remove_prefix(digits.size());
  const bool is_key = trimmed(text, kBetweenTokens).starts_with(':');
  json += is_key ? '"' + digits + '"' : digits;
}

void close_bracket(char bracket, std::string& json) {
  const size_t last = json.find_last_not_of(kBetweenTokens);
  if (last != std::string::npos && json[last] == ',') json[last] = ' ';
  json += bracket == ')' ? ']' : bracket;
}

}  // namespace

std::string python_as_json(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    if (text.starts_with("u'") || text.starts_with("u\"")) text.remove_prefix(1);
    const char next = text[0];
    if (next == '\'' || next == '"') {
      take_string(text, json);
    } else if (std::isdigit(static_cast<unsigned char>(next))) {
      take_number(text, json);
    } else if (next == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (next == ')' || next == ']' || next == '}') {
      close_bracket(next, json);
      text.remove_prefix(1);
    } else {
      json += next == '(' ? '[' : next;
      text.remove_prefix(1);
    }
  }
  return json;
}

}  // namespace ingot::vision
