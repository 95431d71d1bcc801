#pragma once

#include "commands.h"
#include "sources.h"

namespace ingot::cli {

/// An image, or a frame of a video.
struct Picture {
  /// Its position among the sources.
  size_t source;
  std::string file;
  std::optional<int64_t> number;
  vision::Frame frame;

  /// For people to read.
  std::string title() const;
};

/// Takes a task through all the pictures of the sources, one at a time, and saves what it draws.
class Watch {
 public:
  /// Finds the sources and checks --save, which is quicker than opening a model.
  explicit Watch(const Arguments& arguments);

  const std::vector<Source>& sources() const { return sources_; }
  /// Empty without --save.
  const std::vector<std::filesystem::path>& drawings() const { return drawings_; }

  struct Task {
    Engine engine;
    /// Prints a picture's results.
    std::function<void(const Picture&)> run;
    /// Draws the last results.
    std::function<void(vision::Image&)> draw;
  };
  /// Gives the exit status.
  int run(const Task& task) const;

 private:
  int run_on_images(std::span<const Source> images, const Task& task) const;
  int run_on_video(const Source& source, const Task& task) const;

  std::vector<Source> sources_;
  std::vector<std::filesystem::path> drawings_;
  int64_t most_frames_;
  bool decodes_on_cpu_;
};

}  // namespace ingot::cli
