#pragma once

#include <string>
#include <string_view>

#include "arguments.h"

// The JSON files of --exportTimes, --exportOutput, --exportProfile and --exportLayerInfo.
namespace trtexec {

/// Throws if one cannot be written, or would replace a file that is no such export.
void check_exports(const Arguments& arguments);

void write_file(const std::string& path, std::string_view bytes);

}  // namespace trtexec
