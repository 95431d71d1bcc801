#include "option_values.h"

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
    const char *at = sizes.data(), *end = at + sizes.size();
    do {
      int64_t size = 0;
      at = std::from_chars(at, end, size).ptr;
      if (name.empty() || size < 1 || (at != end && *at != 'x' && *at != ','))
        fail("--shape must be like data=1x3x224x224, but is '{}'", argument);
      shapes[name].push_back(size);
    } while (at++ != end);
  }
  return shapes;
}

size_t parse_bytes(std::string_view text) {
  double amount = -1;
  const std::string_view unit = text.substr(
      std::from_chars(text.data(), text.data() + text.size(), amount).ptr - text.data());
  const size_t power =
      unit.empty() ? 1 : std::string_view("KMG").find(static_cast<char>(unit[0] & ~0x20));
  const bool has_valid_suffix = unit.size() <= 1 || unit.substr(1) == "B" || unit.substr(1) == "iB";
  if (!(amount >= 0 && amount < 1e9) || power == std::string_view::npos || !has_valid_suffix)
    fail("--workspace must be like 256 (MiB), 512K or 2G, but is '{}'", text);
  return static_cast<size_t>(amount * static_cast<double>(size_t{1024} << 10 * power));
}

std::vector<float> parse_numbers(std::string_view text, char separator) {
  std::vector<float> numbers;
  const char *at = text.data(), *end = at + text.size();
  do {
    while (at != end && *at == ' ') ++at;
    float number = NAN;
    at = std::from_chars(at, end, number).ptr;
    if (!std::isfinite(number) || (at != end && *at != separator)) return {};
    numbers.push_back(number);
  } while (at++ != end);
  return numbers;
}

}  // namespace ingot::cli
