#include "import/onnx/metadata.h"

#include "core/wire_format.h"

namespace ingot {

std::map<std::string, std::string> read_onnx_metadata(std::string_view bytes) {
  constexpr uint64_t kMetadataProps = 14;
  constexpr uint64_t kKey = 1;
  constexpr uint64_t kValue = 2;
  std::map<std::string, std::string> metadata;
  each_part(bytes, kMetadataProps, [&](std::string_view entry) {
    std::string key;
    std::string value;
    each_part(entry, kKey, [&](std::string_view text) { key = text; });
    each_part(entry, kValue, [&](std::string_view text) { value = text; });
    metadata[key] = value;
  });
  return metadata;
}

}  // namespace ingot
