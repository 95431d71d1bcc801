#pragma once

#include <iconv.h>
#include <utf8cpp/utf8.h>

#include <optional>
#include <string>
#include <string_view>

// Text files as editors save them. It is all inline, so that libingot_vision can share it.
namespace ingot {

/// Nothing if the bytes are not valid in `encoding`, which is one of iconv's names.
inline std::optional<std::string> to_utf8(std::string_view bytes, const char* encoding) {
  const iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(std::move(text)) : std::nullopt;
}

/// UTF-8 with "\n" line ends, no byte order mark and no-break spaces as plain ones, from UTF-8,
/// marked UTF-16 or Windows-1252. Nothing if the bytes hold control characters, and so are not
/// text.
inline std::optional<std::string> decode_text(std::string_view bytes) {
  std::optional<std::string> text;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    text = to_utf8(bytes, "UTF-16");
  } else if (bytes.find('\0') == std::string_view::npos) {
    if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
    const bool is_utf8 = utf8::is_valid(bytes.begin(), bytes.end());
    text = is_utf8 ? std::string(bytes) : to_utf8(bytes, "WINDOWS-1252");
  }
  if (!text) return std::nullopt;

  std::string lines;
  char previous = 0;
  for (const char c : *text) {
    if (c == '\x1A') continue;  // DOS marks the end of a file so
    if (static_cast<unsigned char>(c) < ' ' && (c < '\t' || c > '\r')) return std::nullopt;
    if (c != '\n' || previous != '\r') lines += c == '\r' ? '\n' : c;
    if (previous == '\xC2' && c == '\xA0') lines.replace(lines.size() - 2, 2, " ");
    previous = c;
  }
  return lines;
}

}  // namespace ingot
