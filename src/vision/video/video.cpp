#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "vision/codecs/decoders.h"
#include "vision/video/codecs.h"

namespace ingot::vision {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostAhead = 4;
/// A signal handler cannot notify, so each wait looks at the flag this often.
constexpr auto kStopCheck = 50ms;
constexpr auto kFirstPause = 100ms;
constexpr auto kLongestPause = 2000ms;

SourceKind kind_of(const std::string& source) {
  const std::string lower = lower_case(source);
  if (lower.starts_with("rtsp://") || lower.starts_with("rtsps://")) return SourceKind::stream;
  std::error_code ignored;
  return std::filesystem::is_character_file(source, ignored) ? SourceKind::camera
                                                             : SourceKind::file;
}

std::string without_password(std::string source) {
  const size_t scheme = source.find("://");
  if (scheme == std::string::npos) return source;
  const size_t colon = source.find(':', scheme + 3);
  const size_t at = source.rfind('@');
  if (at != std::string::npos && colon < at) source.erase(colon, at - colon);
  return source;
}

void turn_upright(VideoFrame& frame, int orientation) {
  if (orientation == 1 || !frame.frame.pixels) return;
  const auto image = std::make_shared<Image>(turned_upright(to_image(frame.frame), orientation));
  frame.frame = frame_of(*image);
  frame.owner = image;
}

}  // namespace

class Video::State {
 public:
  State(const std::string& source, const Device& device)
      : name(without_password(source)), kind(kind_of(source)), source_(source), device_(device) {
    try {
      if (kind == SourceKind::file && source.find("://") != std::string::npos)
        fail("of addresses, only rtsp:// and rtsps:// are read");
      decoder_ = video_codecs().open(source_, kind, device_, is_stopped);
    } catch (const Error& error) {
      fail("'{}': {}", name, error.what());
    }
    rate = decoder_->rate();
    thread_ = std::thread([this] { decode(); });
  }
  ~State() { close(); }

  void close() {
    is_stopped = true;
    changed_.notify_all();
    std::call_once(joined_, [this] { thread_.join(); });
  }

  bool wait(Clock::duration longest) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, longest,
                             [&] { return !ready_.empty() || has_ended_ || is_stopped; });
  }

  bool is_live() const { return kind != SourceKind::file; }

  std::optional<VideoFrame> next() {
    while (!wait(kStopCheck)) continue;
    const std::lock_guard lock(mutex_);
    if (is_stopped) return std::nullopt;
    if (ready_.empty() && !failure_.empty()) fail("'{}': {}", name, std::exchange(failure_, ""));
    if (ready_.empty()) return std::nullopt;
    VideoFrame frame = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return frame;
  }

  const std::string name;
  const SourceKind kind;
  double rate = 0;
  std::atomic<bool> is_stopped = false;
  std::atomic<int64_t> dropped = 0;

 private:
  void decode() {
    std::string failure = decode_until_it_ends();
    while (is_live() && !is_stopped) {
      const std::string cause = failure.empty() ? "it ended" : failure;
      log(Severity::warning,
          fmt::format("'{}' is lost, and will be opened again: {}", name, cause));
      if (reopen()) failure = decode_until_it_ends();
    }
    decoder_.reset();
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    has_ended_ = true;
    changed_.notify_all();
  }

  /// Gives why it failed, if it did.
  std::string decode_until_it_ends() try {
    while (!is_stopped) {
      std::optional<VideoFrame> frame = decoder_->read();
      if (!frame) break;
      frame->number = frames_++;
      if (frame->number == 0) start_ = Clock::now();
      // A live source's own clock starts again with each connection.
      if (is_live()) frame->seconds = std::chrono::duration<double>(Clock::now() - start_).count();
      turn_upright(*frame, decoder_->orientation());
      offer(std::move(*frame));
    }
    return "";
  } catch (const std::exception& error) {
    return error.what();
  }

  void offer(VideoFrame frame) {
    std::unique_lock lock(mutex_);
    if (is_live()) {
      dropped += std::ssize(ready_);
      ready_.clear();
    }
    while (ready_.size() >= kMostAhead && !is_stopped) changed_.wait_for(lock, kStopCheck);
    ready_.push_back(std::move(frame));
    changed_.notify_all();
  }

  /// Tries until it works, or the video is stopped.
  bool reopen() {
    decoder_.reset();
    for (auto pause = kFirstPause; !decoder_; pause = std::min(2 * pause, kLongestPause)) {
      for (auto waited = 0ms; waited < pause && !is_stopped; waited += kStopCheck)
        std::this_thread::sleep_for(kStopCheck);
      if (is_stopped) return false;
      try {
        decoder_ = video_codecs().open(source_, kind, device_, is_stopped);
      } catch (const std::exception& error) {
        log(Severity::detail, fmt::format("'{}': {}", name, error.what()));
      }
    }
    log(Severity::note, fmt::format("'{}' is open again", name));
    return true;
  }

  const std::string source_;
  const Device device_;
  std::unique_ptr<VideoDecoder> decoder_;
  int64_t frames_ = 0;
  Clock::time_point start_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<VideoFrame> ready_;
  bool has_ended_ = false;
  std::string failure_;
  std::thread thread_;
  std::once_flag joined_;
};

Video::Video(const std::string& source, const Device& device)
    : state_(std::make_unique<State>(source, device)) {}
Video::~Video() = default;

std::optional<VideoFrame> Video::next() { return state_->next(); }

bool Video::wait(double seconds) {
  return state_->wait(std::chrono::round<Clock::duration>(std::chrono::duration<double>(seconds)));
}

void Video::close() { state_->close(); }

void Video::stop() noexcept { state_->is_stopped = true; }

const std::string& Video::name() const { return state_->name; }

bool Video::is_live() const { return state_->is_live(); }

double Video::rate() const { return state_->rate; }

int64_t Video::dropped() const { return state_->dropped; }

}  // namespace ingot::vision
