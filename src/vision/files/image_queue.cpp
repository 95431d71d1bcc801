#include "ingot/video.h"
#include "vision/codecs/nvjpeg.h"
#include "vision/files/read_ahead.h"
#include "vision/support.h"

namespace ingot::vision {
namespace {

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
