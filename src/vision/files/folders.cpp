#include <algorithm>
#include <deque>
#include <set>

#include "ingot/vision.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

namespace fs = std::filesystem;

/// Formats without a decoder count too, so that such photos are reported and not passed over.
const std::set<std::string> kImageExtensions = {".avif", ".bmp",  ".gif", ".heic", ".heif", ".jfif",
                                                ".jpe",  ".jpeg", ".jpg", ".jxl",  ".pgm",  ".png",
                                                ".pnm",  ".ppm",  ".tif", ".tiff", ".webp"};

std::vector<fs::path> visible_entries(const fs::path& folder) try {
  std::vector<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    if (!entry.path().filename().native().starts_with('.')) entries.push_back(entry.path());
  std::ranges::sort(entries);
  return entries;
} catch (const fs::filesystem_error& error) {
  fail("cannot read the folder '{}': {}", folder.string(), error.code().message());
}

/// Both paths are canonical.
bool is_within(const fs::path& inner, const fs::path& outer) {
  const auto difference = std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end());
  return difference.first == outer.end();
}

class FolderWalk {
 public:
  /// Links wait until the real folders have been read, so that a file goes by its plain name.
  explicit FolderWalk(const fs::path& root) {
    read(root);
    const fs::path real_root = fs::canonical(root);
    while (!links_.empty()) {
      const fs::path link = links_.front();
      links_.pop_front();
      const fs::path target = fs::canonical(link);
      const bool leads_up =
          is_within(real_root, target) || is_within(fs::canonical(link.parent_path()), target);
      if (leads_up)
        log(Severity::note, fmt::format("not following '{}', which leads back up", link.string()));
      else
        read(link);
    }
  }

  FolderContents contents;

 private:
  void read(const fs::path& folder) {
    const bool is_new = visited_.insert(fs::canonical(folder)).second;
    if (!is_new) {
      log(Severity::note,
          fmt::format("skipping '{}', which was read under another name", folder.string()));
      return;
    }
    for (const fs::path& entry : visible_entries(folder)) {
      std::error_code ignored;
      if (!fs::is_directory(entry, ignored))
        add_file(entry);
      else if (fs::is_symlink(entry))
        links_.push_back(entry);
      else
        read(entry);
    }
  }

  /// A broken link with the name of an image or an array stays, and is reported when it is read.
  void add_file(const fs::path& file) {
    const std::string extension = lower_case(file.extension());
    std::error_code ignored;
    if (kImageExtensions.contains(extension))
      contents.images.push_back(file);
    else if (extension == ".npy")
      contents.arrays.push_back(file);
    else if (fs::exists(file, ignored))
      contents.others.push_back(file);
    else
      log(Severity::warning, fmt::format("'{}' leads to nothing that can be read", file.string()));
  }

  std::set<fs::path> visited_;
  std::deque<fs::path> links_;
};

}  // namespace

FolderContents read_folder(const fs::path& folder) {
  FolderContents contents = FolderWalk(folder).contents;
  for (auto* files : {&contents.images, &contents.arrays, &contents.others})
    std::ranges::sort(*files);
  return contents;
}

}  // namespace ingot::vision
