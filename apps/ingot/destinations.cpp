#include "destinations.h"

#include <map>
#include <set>

#include "commands.h"
#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

const std::set<std::string> kSavedImages = {".jpeg", ".jpg", ".png"};
const std::set<std::string> kSavedVideos = {".avi", ".mkv", ".mov", ".mp4", ".webm"};
/// A path with one of these is surely not meant as a folder.
const std::set<std::string> kOtherFormats = {".bmp", ".gif",  ".mpg", ".ppm",
                                             ".tif", ".tiff", ".ts",  ".webp"};

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : real;
}

void check_places(const std::vector<Source>& sources, const std::vector<fs::path>& places) {
  std::set<fs::path> originals;
  for (const Source& source : sources) originals.insert(real_path(source.path));
  std::map<fs::path, size_t> writers;
  for (size_t i = 0; i < places.size(); ++i) {
    const fs::path place = real_path(places[i]);
    if (originals.contains(place))
      fail<UsageError>("saving to '{}' would replace a source", places[i].string());
    const auto [first, is_new] = writers.emplace(place, i);
    if (!is_new)
      fail<UsageError>(
          "'{}' and '{}' would both be saved as '{}'; give the folder above them, or one at a time",
          sources[first->second].saved_name.string(), sources[i].saved_name.string(),
          places[i].string());
  }
}

void check_is_folder(const fs::path& path) {
  if (fs::exists(path) && !fs::is_directory(path)) fail("'{}' is not a folder", path.string());
}

bool can_save_as(const Source& source, const fs::path& path) {
  return (source.is_video ? kSavedVideos : kSavedImages).contains(extension_of(path));
}

}  // namespace

std::vector<fs::path> drawing_paths(const std::vector<Source>& sources, const fs::path& path) {
  const std::string extension = fs::is_directory(path) ? "" : extension_of(path);
  std::vector<fs::path> places;
  if (kSavedImages.contains(extension) || kSavedVideos.contains(extension) ||
      kOtherFormats.contains(extension)) {
    if (sources.size() > 1)
      fail<UsageError>("--save names one file, but there are {} sources; give it a folder",
                       sources.size());
    if (!can_save_as(sources[0], path))
      fail<UsageError>("--save names '{}', but {}", path.string(),
                       sources[0].is_video ? "a video is saved as .mp4, .mov, .mkv, .webm or .avi"
                                           : "an image is saved as .png or .jpg");
    places.push_back(path);
  } else {
    check_is_folder(path);
    for (const Source& source : sources) {
      places.push_back(path / source.saved_name);
      if (!can_save_as(source, places.back())) places.back() += source.is_video ? ".mp4" : ".png";
    }
  }
  check_places(sources, places);
  return places;
}

std::vector<fs::path> mask_paths(const std::vector<Source>& sources, const fs::path& folder) {
  check_is_folder(folder);
  std::vector<fs::path> places;
  for (const Source& source : sources)
    places.push_back((folder / source.saved_name).replace_extension(source.is_video ? "" : ".png"));
  check_places(sources, places);
  return places;
}

void check_apart(const std::vector<fs::path>& drawings, const std::vector<fs::path>& masks) {
  std::set<fs::path> taken;
  for (const fs::path& drawing : drawings) taken.insert(real_path(drawing));
  for (const fs::path& mask : masks)
    if (taken.contains(real_path(mask)))
      fail<UsageError>("--save and --save-masks would both write '{}'", mask.string());
}

void create_folder_of(const fs::path& file) {
  std::error_code error;
  if (file.has_parent_path()) fs::create_directories(file.parent_path(), error);
  if (error) fail("cannot make the folder '{}': {}", file.parent_path().string(), error.message());
}

}  // namespace ingot::cli
