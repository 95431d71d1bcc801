#pragma once

#include <map>
#include <string>
#include <string_view>

namespace ingot {

/// The `metadata_props` of a serialised ONNX model, found without parsing its graph.
std::map<std::string, std::string> read_onnx_metadata(std::string_view bytes);

}  // namespace ingot
