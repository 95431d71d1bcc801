#include "vision/pipeline/pipeline.h"

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "vision/pipeline/resize.h"

namespace ingot::vision {
namespace {

/// One is filling, one waits for its last images, one is on its way to the device and one is
/// running.
constexpr size_t kMostBuffers = 4;
/// Loading pauses when the caller is this many images behind.
constexpr size_t kMostUnreported = 4096;

struct Batch {
  std::unique_ptr<BatchBuffer> buffer;
  std::vector<size_t> images;
  size_t bytes = 0;
  size_t capacity = 0;
  /// The threads that are putting an image in it, plus one while it is open. Whoever brings this to
  /// 0 runs it.
  int holders = 0;
};

class Pipeline {
 public:
  Pipeline(BatchSource& source, const Job& job) : source_(source), job_(job) {}

  void run() {
    {
      std::vector<std::jthread> workers;
      guarded([&] {
        while (workers.size() < job_.threads)
          workers.emplace_back([this] { guarded([this] { work(); }); });
        report_all();
      });
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// The first exception stops everything.
  void guarded(const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      const Lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      can_work_.notify_all();
      can_report_.notify_one();
    }
  }

  bool can_report() const { return finished_.contains(reported_); }

  void report_all() {
    while (reported_ < job_.count) {
      Lock lock(mutex_);
      can_report_.wait(lock, [&] { return failure_ || can_report(); });
      if (!can_report()) return;
      const size_t first = reported_;
      while (can_report()) {
        finished_.erase(reported_);
        ++reported_;
      }
      can_work_.notify_all();
      lock.unlock();
      job_.on_finished(first, reported_);
    }
  }

  void work() {
    while (true) {
      const std::optional<size_t> index = next_index();
      if (!index) return;
      const std::optional<Image> image = load_or_refuse(*index);
      if (image) add(*index, *image);

      Lock lock(mutex_);
      ++arrived_;
      if (arrived_ == job_.count && open_) close_batch(lock);
    }
  }

  std::optional<size_t> next_index() {
    Lock lock(mutex_);
    can_work_.wait(lock,
                   [&] { return failure_ || finished_.size() < kMostUnreported || !can_report(); });
    if (failure_ || started_ == job_.count) return std::nullopt;
    return started_++;
  }

  std::optional<Image> load_or_refuse(size_t index) {
    try {
      Image image = job_.load(index);
      check_size(image);
      return image;
    } catch (const Error& error) {
      job_.on_refusal(index, error.what());
      finish({&index, 1});
      return std::nullopt;
    }
  }

  bool has_room_for(const Image& image) const {
    return open_ && open_->bytes + open_->buffer->bytes_for(image) <= open_->capacity;
  }

  void add(size_t index, const Image& image) {
    Lock lock(mutex_);
    while (!failure_ && !has_room_for(image)) {
      if (open_)
        close_batch(lock);
      else if (!idle_.empty() || batches_.size() < kMostBuffers)
        open_batch(image);
      else
        can_work_.wait(lock);
    }
    if (failure_) return;

    Batch& batch = *open_;
    const int64_t place = std::ssize(batch.images);
    const size_t offset = batch.bytes;
    batch.bytes += batch.buffer->bytes_for(image);
    batch.images.push_back(index);
    if (place + 1 < job_.batch)
      ++batch.holders;
    else
      open_ = nullptr;  // its hold passes to this thread
    lock.unlock();
    batch.buffer->put(image, place, offset);
    lock.lock();
    release(batch, lock);
  }

  void open_batch(const Image& first) {
    if (idle_.empty()) {
      batches_.push_back({source_.make_buffer()});
      idle_.push_back(&batches_.back());
    }
    Batch& batch = *idle_.back();
    idle_.pop_back();
    batch.capacity = batch.buffer->clear(first);
    batch.images.clear();
    batch.bytes = 0;
    batch.holders = 1;
    open_ = &batch;
  }

  void close_batch(Lock& lock) {
    Batch& batch = *open_;
    open_ = nullptr;
    release(batch, lock);
  }

  /// Gives up the lock while it runs the batch.
  void release(Batch& batch, Lock& lock) {
    --batch.holders;
    if (batch.holders > 0 || failure_) return;
    lock.unlock();
    const Tensor outputs = batch.buffer->run(std::ssize(batch.images), batch.bytes);
    job_.on_outputs(batch.images, outputs);
    finish(batch.images);
    lock.lock();
    idle_.push_back(&batch);
    can_work_.notify_all();
  }

  void finish(std::span<const size_t> images) {
    const Lock lock(mutex_);
    finished_.insert(images.begin(), images.end());
    if (can_report()) can_report_.notify_one();
  }

  BatchSource& source_;
  const Job& job_;

  std::mutex mutex_;
  std::condition_variable can_work_;
  std::condition_variable can_report_;
  std::list<Batch> batches_;
  std::vector<Batch*> idle_;
  Batch* open_ = nullptr;
  /// How many images have been given to a thread.
  size_t started_ = 0;
  /// How many have been put in a buffer, or refused.
  size_t arrived_ = 0;
  size_t reported_ = 0;
  /// Those that wait to be reported.
  std::set<size_t> finished_;
  std::exception_ptr failure_;
};

}  // namespace

void run_pipeline(BatchSource& source, const Job& job) { Pipeline(source, job).run(); }

}  // namespace ingot::vision
