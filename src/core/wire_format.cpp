#include "core/wire_format.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>

namespace ingot {
namespace {

using google::protobuf::io::CodedInputStream;

/// How many bytes follow; for a varint, none once it is read.
std::optional<uint64_t> read_length(uint64_t kind, CodedInputStream& stream) {
  if (kind == WireField::fixed32) return 4;
  if (kind == WireField::fixed64) return 8;
  if (kind != WireField::varint && kind != WireField::delimited) return std::nullopt;
  uint64_t value = 0;
  const bool is_whole = stream.ReadVarint64(&value);
  if (!is_whole) return std::nullopt;
  return kind == WireField::delimited ? value : 0;
}

}  // namespace

std::optional<WireField> take_field(std::string_view& message) {
  // The stream sees only a tag and a varint, as it cannot hold a message of 2 GiB.
  constexpr size_t kLongestPrefix = 20;
  const auto prefix_bytes = static_cast<int>(std::min(message.size(), kLongestPrefix));
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()), prefix_bytes);
  const uint32_t tag = stream.ReadTag();
  const uint32_t number = tag / 8;
  const uint32_t kind = tag % 8;
  if (number == 0) return std::nullopt;
  const std::optional<uint64_t> length = read_length(kind, stream);
  if (!length) return std::nullopt;

  message.remove_prefix(stream.CurrentPosition());
  const WireField field{number, static_cast<WireField::Kind>(kind), message.substr(0, *length)};
  message.remove_prefix(field.bytes.size());
  return field;
}

}  // namespace ingot
