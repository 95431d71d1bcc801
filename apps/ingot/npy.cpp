#include "npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

#include "terminal.h"

namespace ingot::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::pair<DataType, std::string_view> kTypeCodes[] = {
    {DataType::float32, "f4"}, {DataType::float16, "f2"}, {DataType::float64, "f8"},
    {DataType::int8, "i1"},    {DataType::uint8, "u1"},   {DataType::int16, "i2"},
    {DataType::uint16, "u2"},  {DataType::int32, "i4"},   {DataType::uint32, "u4"},
    {DataType::int64, "i8"},   {DataType::uint64, "u8"},  {DataType::boolean, "b1"}};

std::string take(std::istream& file, size_t count) {
  std::string bytes(count, '\0');
  file.read(bytes.data(), std::ssize(bytes));
  return bytes.substr(0, file.gcount());
}

std::string read_header(std::istream& file) {
  constexpr uint32_t kLongestHeader = 1 << 16;
  const std::string start = take(file, kMagic.size() + 2);
  if (start.empty()) fail("the file is empty");
  if (start.starts_with("PK"))
    fail("this is a zip or .npz archive; save one array with numpy.save");
  if (!start.starts_with(kMagic) || !file) fail("this is not a .npy file");
  const int length_bytes = start[kMagic.size()] == 1 ? 2 : 4;  // by the format's version
  uint32_t length = 0;
  file.read(reinterpret_cast<char*>(&length), length_bytes);
  const std::string header = take(file, std::min(length, kLongestHeader));
  if (!file || length > kLongestHeader) fail("the .npy header is damaged");
  return header;
}

/// The header is a Python dictionary. This gives what follows one of its keys.
std::string_view after_key(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t value = header.find_first_not_of(": ", colon);
  if (value == std::string_view::npos) fail("the .npy header has no '{}'", key);
  return header.substr(value);
}

Shape parse_tuple(std::string_view text) {
  constexpr size_t kMostAxes = 64;
  constexpr std::string_view kPunctuation = "(, L";
  Shape shape;
  size_t at = text.find_first_not_of(kPunctuation);
  while (at != std::string_view::npos) {
    if (text[at] == ')') return shape;
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), size);
    if (error != std::errc() || shape.size() == kMostAxes) break;
    shape.push_back(size);
    at = text.find_first_not_of(kPunctuation, end - text.data());
  }
  fail("the .npy header's shape is damaged");
}

/// `stored` has the right shape, but its first axis varies fastest.
Tensor from_fortran_order(const Tensor& stored) {
  const Shape& shape = stored.shape();
  const size_t size = size_of(stored.type());
  const Tensor result(stored.type(), shape);
  for (int64_t from = 0; from < stored.size(); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t length : shape) {
      to = to * length + rest % length;
      rest /= length;
    }
    std::memcpy(static_cast<char*>(result.data()) + to * size,
                static_cast<char*>(stored.data()) + from * size, size);
  }
  return result;
}

}  // namespace

Tensor read_npy(std::istream& file, uintmax_t file_bytes) {
  const std::string header = read_header(file);
  std::string_view code = after_key(header, "descr").substr(1);
  code = code.substr(0, code.find_first_of("'\""));
  const auto known = std::ranges::find_if(
      kTypeCodes, [&](auto entry) { return code.size() == 3 && code.ends_with(entry.second); });
  if (known == std::end(kTypeCodes))
    fail("its type, '{}', is not one of floats, integers or booleans", code);
  const DataType type = known->first;
  const Shape shape = parse_tuple(after_key(header, "shape"));
  const uintmax_t needed = element_count(shape) * size_of(type);
  const uintmax_t left = file_bytes - file.tellg();
  if (needed > left)
    fail("the file ends early: {} {} takes {} bytes, but it has {}", to_string(type),
         to_string(shape), needed, left);

  const Tensor tensor(type, shape);
  char* const data = static_cast<char*>(tensor.data());
  file.read(data, static_cast<std::streamsize>(needed));
  if (!file) fail("the file ends early");
  if (code.starts_with('>'))
    for (size_t at = 0; at < needed; at += size_of(type))
      std::reverse(data + at, data + at + size_of(type));
  if (type == DataType::boolean)
    std::replace_if(data, data + needed, [](char byte) { return byte != 0; }, 1);
  const bool is_fortran_order = after_key(header, "fortran_order").starts_with("True");
  return is_fortran_order ? from_fortran_order(tensor) : tensor;
}

Tensor read_npy(const std::filesystem::path& path) try {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) fail("{}", error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("{}", std::generic_category().message(errno));
  return read_npy(file, bytes);
} catch (const Error& error) {
  fail("'{}': {}", path.string(), error.what());
}

bool is_npy(std::string_view start) { return start.starts_with(kMagic); }

Tensor in_npy_type(const Tensor& tensor) {
  if (tensor.type() < DataType::bfloat16) return tensor;
  return tensor.cast(tensor.type() < DataType::int4 ? DataType::float32 : DataType::int8);
}

std::string npy_header(const Tensor& tensor) {
  constexpr size_t kPrefixBytes = 10;
  constexpr size_t kAlignment = 64;
  // A tuple of one size needs its last comma.
  const std::string sizes =
      tensor.shape().empty() ? "" : fmt::format("{}, ", fmt::join(tensor.shape(), ", "));
  const auto is_its_type = [&](auto entry) { return entry.first == tensor.type(); };
  const std::string_view code = std::ranges::find_if(kTypeCodes, is_its_type)->second;
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", code, sizes);
  const size_t padding = kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment;
  header.append(padding, ' ');
  header += '\n';
  const std::string version = {1, 0};
  const std::string length = {static_cast<char>(header.size()),
                              static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version + length + header;
}

}  // namespace ingot::cli
