#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "ingot/video.h"

// What `classify`, `detect` and `segment` look at.
namespace ingot::cli {

struct Source {
  /// A file, a camera or an address.
  std::filesystem::path path;
  /// What its results are saved as: its path below the folder that was given, or else its name.
  std::filesystem::path saved_name;
  bool is_video = false;
};

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

/// Says that these files were not used, if there are any.
void note_unused(const std::vector<std::filesystem::path>& files, const char* reason);

/// A folder stands for its images, or its videos if it has none, and any other argument for itself.
std::vector<Source> find_sources(const std::vector<std::filesystem::path>& arguments);

/// Calls `on_images` for each run of images, and `on_video` for each video, in order. Each gives an
/// exit status, and this gives the worst. Ctrl-C in a video leaves out the sources after it.
int visit_sources(std::span<const Source> sources,
                  const std::function<int(std::span<const Source>)>& on_images,
                  const std::function<int(const Source&)>& on_video);

/// Gives the frames that are whole to `use`, and reports the others. It ends with the video, after
/// `most_frames` if that is not 0, or on Ctrl-C. Gives an exit status.
int play(const Source& source, const Device& decoding_device, int64_t most_frames,
         const std::function<void(const vision::Video&, const vision::VideoFrame&)>& use);

/// A bar on a terminal, for a job of many images.
class ImageProgress {
 public:
  explicit ImageProgress(size_t total);
  /// Call it before results are printed.
  void hide() const;
  void show(size_t done) const;

 private:
  size_t total_;
};

}  // namespace ingot::cli
