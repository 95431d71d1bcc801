#include "core/error.h"

namespace ingot {

void throw_error(fmt::string_view format, fmt::format_args arguments) {
  // A zero byte in a name would end the message.
  std::string message;
  for (const char c : fmt::vformat(format, arguments))
    c == '\0' ? message += "\\x00" : message += c;
  throw Error(message);
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 24;
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == kMostShown) return fmt::format("{} and {} more", list, names.size() - i);
    list += fmt::format("{}'{}'", i > 0 ? ", " : "", names[i]);
  }
  return list;
}

}  // namespace ingot
