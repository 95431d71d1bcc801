#include <cmath>
#include <map>

#include "ingot/file_draft.h"
#include "vision/pipeline/resize.h"
#include "vision/support.h"
#include "vision/video/codecs.h"

namespace ingot::vision {
namespace {

const char* format_of(const std::filesystem::path& path) {
  static const std::map<std::string, const char*> kFormats = {
      {".avi", "avi"}, {".mkv", "matroska"}, {".mov", "mov"}, {".mp4", "mp4"}, {".webm", "webm"}};
  const auto found = kFormats.find(lower_case(path.extension()));
  if (found == kFormats.end())
    fail("cannot write '{}': a video is saved as .mp4, .mov, .mkv, .webm or .avi", path.string());
  return found->second;
}

bool is_video(std::string_view start) {
  const auto has = [&](std::string_view signature, size_t offset) {
    return start.size() > offset && start.substr(offset).starts_with(signature);
  };
  return has("ftyp", 4) || has("\x1A\x45\xDF\xA3", 0) || has("AVI ", 8);
}

}  // namespace

struct VideoWriter::State {
  State(const std::filesystem::path& path, double rate)
      : path(path), format(format_of(path)), rate(rate) {}

  std::filesystem::path path;
  const char* format;
  double rate;
  std::optional<FileDraft> draft;
  std::unique_ptr<VideoEncoder> encoder;
  int64_t next_tick = 0;
};

VideoWriter::VideoWriter(const std::filesystem::path& path, double rate)
    : state_(std::make_unique<State>(path, rate)) {
  if (!(rate >= 0.001 && rate <= 10'000)) fail("a video cannot have {} frames a second", rate);
  if (std::filesystem::is_other(path))
    fail("cannot write '{}': a video needs an ordinary file", path.string());
  check_destination(path, "a video", is_video);
  state_->draft.emplace(path, std::vector<std::string_view>{});
}

VideoWriter::~VideoWriter() = default;

void VideoWriter::write(const Image& image, std::optional<double> seconds) try {
  check_size(image);
  State& state = *state_;
  if (!state.draft) fail("it is finished");
  if (!state.encoder)
    state.encoder = video_codecs().create(state.draft->location(), state.format, image.width,
                                          image.height, state.rate);
  const int64_t tick =
      std::max<int64_t>(state.next_tick, std::llround(seconds.value_or(0) * state.rate));
  state.encoder->write(image, tick);
  state.next_tick = tick + 1;
} catch (const Error& error) {
  fail("cannot write '{}': {}", state_->path.string(), error.what());
}

void VideoWriter::finish() {
  if (const std::unique_ptr<VideoEncoder> encoder = std::move(state_->encoder)) {
    try {
      encoder->finish();
    } catch (const Error& error) {
      fail("cannot write '{}': {}", state_->path.string(), error.what());
    }
    state_->draft->commit();
  }
  state_->draft.reset();
}

}  // namespace ingot::vision
