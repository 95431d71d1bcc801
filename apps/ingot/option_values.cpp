#include "option_values.h"

#include <cctype>
#include <charconv>
#include <cmath>

#include "terminal.h"

namespace ingot::cli {

std::pair<std::string, std::string> name_and_value(const std::string& argument) {
  const size_t split = argument.rfind('=');
  if (split == std::string::npos) return {"", argument};
  return {argument.substr(0, split), argument.substr(split + 1)};
}

Shapes parse_shapes(const std::vector<std::string>& arguments) {
  Shapes shapes;
  for (const std::string& argument : arguments) {
    const auto [name, sizes] = name_and_value(argument);
    if (shapes.contains(name)) fail("--shape gives '{}' twice", name);
    const char* at = sizes.data();
    const char* const end = at + sizes.size();
    while (true) {
      int64_t size = 0;
      at = std::from_chars(at, end, size).ptr;
      const bool is_whole_size = at == end || *at == 'x' || *at == ',';
      if (name.empty() || size < 1 || !is_whole_size)
        fail("--shape must be like data=1x3x224x224, but is '{}'", argument);
      shapes[name].push_back(size);
      if (at == end) break;
      ++at;
    }
  }
  return shapes;
}

size_t parse_bytes(std::string_view text) {
  double amount = -1;
  const char* const number_end =
      std::from_chars(text.data(), text.data() + text.size(), amount).ptr;
  const std::string_view unit = text.substr(number_end - text.data());
  const int prefix = unit.empty() ? 'M' : std::toupper(static_cast<unsigned char>(unit[0]));
  const size_t power = std::string_view("KMG").find(static_cast<char>(prefix));
  const bool has_valid_suffix = unit.size() <= 1 || unit.substr(1) == "B" || unit.substr(1) == "iB";
  if (!(amount >= 0 && amount < 1e9) || power == std::string_view::npos || !has_valid_suffix)
    fail("--workspace must be like 256 (MiB), 512K or 2G, but is '{}'", text);
  const size_t unit_bytes = size_t{1024} << (10 * power);
  return static_cast<size_t>(amount * static_cast<double>(unit_bytes));
}

std::vector<float> parse_numbers(std::string_view text, char separator) {
  std::vector<float> numbers;
  const char* at = text.data();
  const char* const end = at + text.size();
  while (true) {
    while (at != end && *at == ' ') ++at;
    float number = NAN;
    at = std::from_chars(at, end, number).ptr;
    if (!std::isfinite(number) || (at != end && *at != separator)) return {};
    numbers.push_back(number);
    if (at == end) return numbers;
    ++at;
  }
}

}  // namespace ingot::cli
