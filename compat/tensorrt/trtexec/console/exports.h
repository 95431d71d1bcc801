#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "arguments.h"

// The JSON files of --exportTimes, --exportOutput, --exportProfile and --exportLayerInfo.
namespace trtexec {

using Json = nlohmann::ordered_json;

/// Throws if one cannot be written, or would replace a file that is no such export.
void check_exports(const Arguments& arguments);

void write_file(const std::string& path, std::string_view bytes);
/// Bytes of a name that are not UTF-8 become U+FFFD, and numbers that are not finite null.
void write_json(const std::string& path, const Json& value);

}  // namespace trtexec
