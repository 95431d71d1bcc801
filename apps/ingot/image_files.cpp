#include "image_files.h"

#include <set>

#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

/// Formats without a decoder count too, so that such photos are reported and not passed over.
bool has_image_name(const fs::path& path) {
  static const std::set<std::string> kExtensions = {".avif", ".bmp",  ".gif", ".heic", ".heif", ".jfif",
                                                    ".jpe",  ".jpeg", ".jpg", ".jxl",  ".pgm",  ".png",
                                                    ".pnm",  ".ppm",  ".tif", ".tiff", ".webp"};
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return kExtensions.contains(extension);
}

}  // namespace

std::vector<fs::path> find_images(const std::vector<fs::path>& arguments) {
  std::vector<fs::path> files;
  for (const fs::path& argument : arguments) {
    if (std::error_code ignored; !fs::is_directory(argument, ignored)) {
      files.push_back(argument);
      continue;
    }
    std::set<fs::path> found;
    for (auto entry = fs::recursive_directory_iterator(argument); entry != end(entry); ++entry) {
      if (entry->path().filename().string().starts_with('.'))
        entry.disable_recursion_pending();
      else if (has_image_name(entry->path()) && !entry->is_directory())
        found.insert(entry->path());
    }
    if (found.empty()) fail("the folder '{}' holds no images", argument.string());
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

}  // namespace ingot::cli
