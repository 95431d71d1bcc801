#include <deque>
#include <future>

#include "core/cores.h"
#include "ingot/vision.h"
#include "vision/support.h"

namespace ingot::vision {

struct ImageQueue::State {
  std::vector<std::filesystem::path> files;
  size_t most_ahead = usable_cores();
  size_t started = 0;
  std::deque<std::future<Image>> ahead;

  void read_ahead() {
    for (; ahead.size() < most_ahead && started < files.size(); ++started)
      ahead.push_back(std::async(std::launch::async, read_image, files[started]));
  }
};

ImageQueue::ImageQueue(std::vector<std::filesystem::path> files)
    : state_(std::make_unique<State>(State{std::move(files)})) {
  state_->read_ahead();
}

ImageQueue::~ImageQueue() = default;

Image ImageQueue::next() {
  if (state_->ahead.empty()) fail("all {} images have been read", state_->files.size());
  std::future<Image> image = std::move(state_->ahead.front());
  state_->ahead.pop_front();
  state_->read_ahead();
  return image.get();
}

}  // namespace ingot::vision
