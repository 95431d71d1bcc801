#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::test {

/// The bytes of an ONNX model whose one node takes the float32 input "x" to "y". It has the
/// attribute `factor` if that is not 0, and -1 stands for a free size.
inline std::string one_node_onnx(const std::string& op, const std::vector<int64_t>& shape,
                                 const std::string& domain = "", uint8_t factor = 0) {
  const auto varint = [](uint64_t value) {
    std::string bytes;
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    return bytes + static_cast<char>(value);
  };
  const auto number = [&](int field, uint64_t value) { return varint(field << 3) + varint(value); };
  const auto part = [&](int field, const std::string& bytes) {
    return varint(field << 3 | 2) + varint(bytes.size()) + bytes;
  };
  std::string sizes;
  for (const int64_t size : shape) sizes += part(1, size < 0 ? part(2, "n") : number(1, size));
  const std::string attribute =
      factor ? part(5, part(1, "factor") + number(3, factor) + number(20, 2)) : "";
  const std::string node =
      part(1, "x") + part(2, "y") + part(3, "node") + part(4, op) + attribute + part(7, domain);
  const std::string input = part(1, "x") + part(2, part(1, number(1, 1) + part(2, sizes)));
  return number(1, 8) + part(7, part(1, node) + part(11, input) + part(12, part(1, "y"))) +
         part(8, number(2, 17));
}

}  // namespace ingot::test
