#include "core/wire_format.h"

namespace ingot {
namespace {

std::optional<uint64_t> take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

/// How many bytes follow; for a varint, none once it is taken.
std::optional<uint64_t> take_length(uint64_t kind, std::string_view& bytes) {
  switch (kind) {
    case WireField::varint: return take_varint(bytes) ? std::optional<uint64_t>(0) : std::nullopt;
    case WireField::delimited: return take_varint(bytes);
    case WireField::fixed32: return 4;
    case WireField::fixed64: return 8;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<WireField> take_field(std::string_view& message) {
  const uint64_t tag = take_varint(message).value_or(0);
  const std::optional<uint64_t> length = tag < 8 ? std::nullopt : take_length(tag % 8, message);
  if (!length) return std::nullopt;
  const WireField field{tag / 8, static_cast<WireField::Kind>(tag % 8), message.substr(0, *length)};
  message.remove_prefix(field.bytes.size());
  return field;
}

}  // namespace ingot
