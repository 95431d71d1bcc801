#include <deque>
#include <future>

#include "core/cores.h"
#include "ingot/video.h"
#include "vision/codecs/nvjpeg.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

/// Reads files on all cores, and gives them in order.
template <class Result>
class ReadAhead {
 public:
  using Reader = std::function<Result(const std::filesystem::path&)>;

  ReadAhead(std::vector<std::filesystem::path> files, Reader read)
      : files_(std::move(files)), read_(std::move(read)) {
    start_more();
  }

  size_t given() const { return started_ - ahead_.size(); }
  bool is_done() const { return ahead_.empty(); }

  Result next() {
    if (is_done()) fail("all {} images have been read", files_.size());
    std::future<Result> result = std::move(ahead_.front());
    ahead_.pop_front();
    start_more();
    return result.get();
  }

 private:
  void start_more() {
    for (; ahead_.size() < most_ahead_ && started_ < files_.size(); ++started_)
      ahead_.push_back(std::async(std::launch::async, read_, files_[started_]));
  }

  std::vector<std::filesystem::path> files_;
  Reader read_;
  size_t most_ahead_ = usable_cores();
  size_t started_ = 0;
  std::deque<std::future<Result>> ahead_;
};

VideoFrame decode_frame(const std::shared_ptr<Nvjpeg>& gpu, std::string_view bytes) {
  const std::optional<VideoFrame> on_gpu = gpu ? gpu->decode(bytes) : std::nullopt;
  if (on_gpu) return *on_gpu;
  const auto image = std::make_shared<Image>(decode_image(bytes));
  return {.frame = frame_of(*image), .owner = image};
}

VideoFrame read_frame(const std::shared_ptr<Nvjpeg>& gpu, const std::filesystem::path& file) try {
  return parse_file(file, std::bind_front(decode_frame, gpu));
} catch (const Error& error) {
  return {.error = error.what()};
}

}  // namespace

struct ImageQueue::State : ReadAhead<Image> {
  using ReadAhead::ReadAhead;
};

ImageQueue::ImageQueue(std::vector<std::filesystem::path> files)
    : state_(std::make_unique<State>(std::move(files), read_image)) {}

ImageQueue::~ImageQueue() = default;

Image ImageQueue::next() { return state_->next(); }

struct FrameQueue::State : ReadAhead<VideoFrame> {
  using ReadAhead::ReadAhead;
};

FrameQueue::FrameQueue(std::vector<std::filesystem::path> files, const Device& device) {
  const auto gpu = device.kind == Device::Kind::cuda ? std::make_shared<Nvjpeg>(device) : nullptr;
  state_ = std::make_unique<State>(std::move(files), std::bind_front(read_frame, gpu));
}

FrameQueue::~FrameQueue() = default;

std::optional<VideoFrame> FrameQueue::next() {
  if (state_->is_done()) return std::nullopt;
  const auto number = static_cast<int64_t>(state_->given());
  VideoFrame frame = state_->next();
  frame.number = number;
  return frame;
}

}  // namespace ingot::vision
