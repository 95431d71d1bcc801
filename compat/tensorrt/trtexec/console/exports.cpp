#include "exports.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "console.h"
#include "ingot/file_draft.h"

namespace trtexec {
namespace {

/// By its first key. NVIDIA's trtexec writes the same ones, and its exports are replaced too.
bool is_export(std::string_view start) {
  std::string text(start);
  std::erase_if(text, [](unsigned char c) { return std::isspace(c); });
  const bool is_output =
      text.starts_with(R"([{"name":)") && text.find(R"("dimensions":)") != std::string::npos;
  const bool is_times =
      text.starts_with(R"([{"startH2dMs":)") || text.starts_with(R"([{"startEnqMs":)");
  const bool is_profile = text.starts_with(R"([{"count":)");
  const bool is_layer_info = text.starts_with(R"({"Layers":)");
  return is_output || is_times || is_profile || is_layer_info || text == "[]";
}

void check_files_differ(const Arguments& arguments) {
  namespace fs = std::filesystem;
  std::map<fs::path, const char*> options_by_file;
  for (const char* option : {"saveEngine", "timingCacheFile", "exportTimes", "exportOutput",
                             "exportProfile", "exportLayerInfo"}) {
    const std::string path = arguments.text(option);
    if (path.empty() || fs::is_other(path) || path == "/dev/stdout") continue;
    const auto [earlier, is_new] =
        options_by_file.emplace(fs::weakly_canonical(fs::absolute(path)), option);
    if (!is_new) fail("--{} and --{} both name '{}'", earlier->second, option, path);
  }
}

}  // namespace

void check_exports(const Arguments& arguments) {
  for (const char* option : {"exportTimes", "exportOutput", "exportProfile", "exportLayerInfo"})
    if (arguments.has(option))
      ingot::check_destination(arguments.text(option), "an export of trtexec", is_export);
  check_files_differ(arguments);
}

void write_file(const std::string& path, std::string_view bytes) {
  ingot::FileDraft(path, {bytes}).commit();
}

void write_json(const std::string& path, const Json& value) {
  write_file(path, value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace trtexec
