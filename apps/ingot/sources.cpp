#include "sources.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <set>

#include "terminal.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

/// As a shell reports it.
constexpr int kInterrupted = 128 + SIGINT;

const std::set<std::string> kVideoExtensions = {
    ".264",  ".265", ".3gp",   ".asf",  ".avi",  ".flv", ".h264", ".h265", ".hevc",
    ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv",  ".mov", ".mp4",  ".mpeg", ".mpg",
    ".mts",  ".mxf", ".ogv",   ".ts",   ".webm", ".wmv", ".y4m"};

std::atomic<bool> is_interrupted = false;
std::atomic<vision::Video*> playing = nullptr;

/// While it lives, Ctrl-C and SIGTERM stop the video instead of the process. A second one ends
/// that.
class StopOnSignal {
 public:
  explicit StopOnSignal(vision::Video& video) {
    playing = &video;
    struct sigaction action = {};
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    action.sa_handler = [](int) {
      is_interrupted = true;
      if (vision::Video* video = playing) video->stop();
    };
    sigaction(SIGINT, &action, &earlier_[0]);
    sigaction(SIGTERM, &action, &earlier_[1]);
  }
  ~StopOnSignal() {
    sigaction(SIGINT, &earlier_[0], nullptr);
    sigaction(SIGTERM, &earlier_[1], nullptr);
    playing = nullptr;
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;

 private:
  struct sigaction earlier_[2];
};

bool is_video_file(const fs::path& file) { return kVideoExtensions.contains(extension_of(file)); }

Source source_of(const fs::path& argument) {
  const bool is_address = argument.native().find("://") != std::string::npos;
  const bool is_camera =
      argument.native().starts_with("/dev/video") || argument.native().starts_with("/dev/v4l/");
  const bool is_video = is_address || is_camera || is_video_file(argument);
  return {argument, is_address ? "stream" : argument.filename(), is_video};
}

/// Reports a failure, and gives false.
bool attempt(const std::function<void()>& action) try {
  action();
  return true;
} catch (const Error& error) {
  show_message("error", error.what());
  return false;
}

}  // namespace

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

void note_unused(const std::vector<fs::path>& files, const char* reason) {
  if (files.empty()) return;
  const std::string more = files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "";
  show_message("note", fmt::format("leaving out '{}'{}: {}", files[0].string(), more, reason));
}

std::vector<Source> find_sources(const std::vector<fs::path>& arguments) {
  std::vector<Source> sources;
  for (const fs::path& argument : arguments) {
    std::error_code ignored;
    if (!fs::is_directory(argument, ignored)) {
      sources.push_back(source_of(argument));
      continue;
    }
    vision::FolderContents found = vision::read_folder(argument);
    std::vector<fs::path> files = found.images;
    if (files.empty()) {
      std::ranges::copy_if(found.others, std::back_inserter(files), is_video_file);
      std::erase_if(found.others, is_video_file);
    }
    found.others.insert(found.others.end(), found.arrays.begin(), found.arrays.end());
    note_unused(found.others, "not an image by its extension");
    if (files.empty()) fail("the folder '{}' holds no images or videos", argument.string());
    for (const fs::path& file : files)
      sources.push_back({file, file.lexically_relative(argument), is_video_file(file)});
  }
  return sources;
}

int visit_sources(std::span<const Source> sources,
                  const std::function<int(std::span<const Source>)>& on_images,
                  const std::function<int(const Source&)>& on_video) {
  int status = 0;
  while (!sources.empty() && !is_interrupted) {
    const size_t images = std::ranges::find(sources, true, &Source::is_video) - sources.begin();
    status = std::max(status, images > 0 ? on_images(sources.first(images)) : on_video(sources[0]));
    sources = sources.subspan(std::max<size_t>(images, 1));
  }
  return sources.empty() ? status : kInterrupted;
}

int play(const Source& source, const Device& decoding_device, int64_t most_frames,
         const std::function<void(const vision::Video&, const vision::VideoFrame&)>& use) {
  std::optional<vision::Video> video;
  if (!attempt([&] { video.emplace(source.path, decoding_device); })) return 1;
  const StopOnSignal guard(*video);
  const auto start = std::chrono::steady_clock::now();
  int64_t used = 0;
  bool is_whole = true;
  while (most_frames == 0 || used < most_frames) {
    std::optional<vision::VideoFrame> frame;
    is_whole &= attempt([&] { frame = video->next(); });
    if (!frame) break;
    if (frame->error.empty()) {
      use(*video, *frame);
      ++used;
      continue;
    }
    // A network loses frames now and then, and the next ones make up for it.
    show_message(video->is_live() ? "warning" : "error",
                 fmt::format("'{}', frame {}: {}", video->name(), frame->number, frame->error));
    is_whole &= video->is_live();
  }

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const std::string dropped =
      video->is_live() ? fmt::format(", and {} dropped", video->dropped()) : "";
  show_message("note", fmt::format("'{}': {} frames at {:.1f} a second{}", video->name(), used,
                                   static_cast<double>(used) / elapsed.count(), dropped));
  // Ctrl-C is how a live source ends.
  if (is_interrupted && !video->is_live()) return kInterrupted;
  return is_whole ? 0 : 1;
}

ImageProgress::ImageProgress(size_t total) : total_(total) { show(0); }

void ImageProgress::hide() const {
  if (isatty(STDOUT_FILENO)) show(total_);  // a full bar is erased
}

void ImageProgress::show(size_t done) const {
  if (total_ > 1 && isatty(STDERR_FILENO)) show_progress({"images", done, total_});
}

}  // namespace ingot::cli
