#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot {

/// One field of a serialised protobuf message, for a look at a file that costs no memory.
struct WireField {
  enum Kind { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  uint64_t number = 0;
  Kind kind = varint;
  /// Of any kind but a varint. Where the message is cut short, it is what there is.
  std::string_view bytes;

  bool is(uint64_t wanted_number, Kind wanted_kind) const {
    return number == wanted_number && kind == wanted_kind;
  }
};

/// Takes the first field off `message`. Nothing if there is none, or what is there is no field.
std::optional<WireField> take_field(std::string_view& message);

/// Calls `visit` with the bytes of each string or message that has this field number.
template <class Visitor>
void each_part(std::string_view message, uint64_t number, Visitor visit) {
  for (auto field = take_field(message); field; field = take_field(message))
    if (field->is(number, WireField::delimited)) visit(field->bytes);
}

}  // namespace ingot
