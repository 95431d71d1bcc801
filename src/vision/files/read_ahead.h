#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <vector>

#include "core/cores.h"
#include "vision/support.h"

namespace ingot::vision {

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

}  // namespace ingot::vision
