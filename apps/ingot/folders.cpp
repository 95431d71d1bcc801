#include "folders.h"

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

std::vector<fs::path> files_below(const fs::path& folder, bool (*is_wanted)(const fs::path&)) {
  std::set<fs::path> found;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.'))
      entry.disable_recursion_pending();
    else if (is_wanted(entry->path()) && !entry->is_directory())
      found.insert(entry->path());
  }
  return {found.begin(), found.end()};
}

}  // namespace

std::vector<fs::path> find_arrays(const fs::path& folder) {
  return files_below(folder, [](const fs::path& path) { return path.extension() == ".npy"; });
}

std::vector<fs::path> find_images(const std::vector<fs::path>& arguments) {
  std::vector<fs::path> files;
  for (const fs::path& argument : arguments) {
    std::error_code ignored;
    const auto found =
        fs::is_directory(argument, ignored) ? files_below(argument, has_image_name) : std::vector{argument};
    if (found.empty()) fail("the folder '{}' holds no images", argument.string());
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

}  // namespace ingot::cli
