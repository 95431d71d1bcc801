#include "vision/support.h"

#include <fstream>

namespace ingot::vision {

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string read_bytes(const std::filesystem::path& path) {
  constexpr uintmax_t kMostBytes = uintmax_t{1} << 30;
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail("{}", error.message());
  if (size > kMostBytes) fail("the file has {} bytes, but the limit is {}", size, kMostBytes);
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    fail("{}", std::generic_category().message(errno));
  return bytes;
}

}  // namespace ingot::vision
