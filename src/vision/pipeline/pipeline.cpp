#include "vision/pipeline/pipeline.h"

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "vision/pipeline/resize.h"

namespace ingot::vision {
namespace {

/// One is filling, one waits for its last images, one is on its way to the device and one is
/// running.
constexpr size_t kMostTrays = 4;
/// Loading pauses when the caller is this many outcomes behind.
constexpr size_t kMostUnreported = 4096;

struct Batch {
  std::unique_ptr<BatchBuffer> buffer;
  std::vector<size_t> images;
  size_t bytes = 0, capacity = 0;
  /// The threads that are putting an image on it, plus one while it is open. Whoever brings this to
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

  bool has_next_outcome() const {
    return !outcomes_.empty() && outcomes_.begin()->first == reported_;
  }

  void report_all() {
    while (reported_ < job_.count) {
      Lock lock(mutex_);
      can_report_.wait(lock, [&] { return failure_ || has_next_outcome(); });
      if (!has_next_outcome()) return;
      std::vector<Outcome> some;
      for (; has_next_outcome(); ++reported_)
        some.push_back(std::move(outcomes_.extract(outcomes_.begin()).mapped()));
      can_work_.notify_all();
      lock.unlock();
      job_.report(some);
    }
  }

  void work() {
    for (std::optional<size_t> index; (index = next_index());) {
      Image image;
      Outcome refusal{*index};
      try {
        check_size(image = job_.load(*index));
      } catch (const Error& error) {
        refusal.error = error.what();
        image = {};
      }
      image.pixels.empty() ? post({std::move(refusal)}) : add(*index, image);
      Lock lock(mutex_);
      if (++arrived_ == job_.count && open_) release(*std::exchange(open_, nullptr), lock);
    }
  }

  std::optional<size_t> next_index() {
    Lock lock(mutex_);
    can_work_.wait(lock, [&] {
      return failure_ || outcomes_.size() < kMostUnreported || !has_next_outcome();
    });
    return failure_ || started_ == job_.count ? std::nullopt : std::optional(started_++);
  }

  void add(size_t index, const Image& image) {
    Lock lock(mutex_);
    while (!failure_ &&
           !(open_ && open_->bytes + open_->buffer->bytes_for(image) <= open_->capacity)) {
      if (open_)
        release(*std::exchange(open_, nullptr), lock);
      else if (!idle_.empty() || batches_.size() < kMostTrays)
        open(image);
      else
        can_work_.wait(lock);
    }
    if (failure_) return;

    Batch& batch = *open_;
    const int64_t place = std::ssize(batch.images);
    const size_t offset = std::exchange(batch.bytes, batch.bytes + batch.buffer->bytes_for(image));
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

  void open(const Image& first) {
    if (idle_.empty()) idle_.push_back(&batches_.emplace_back(Batch{source_.make_buffer()}));
    Batch& batch = *idle_.back();
    idle_.pop_back();
    batch.capacity = batch.buffer->clear(first);
    batch.images.clear();
    batch.bytes = 0;
    batch.holders = 1;
    open_ = &batch;
  }

  /// Gives up the lock while it runs the batch.
  void release(Batch& batch, Lock& lock) {
    if (--batch.holders > 0 || failure_) return;
    lock.unlock();
    const Tensor scores = batch.buffer->run(std::ssize(batch.images), batch.bytes);
    const auto classes = static_cast<size_t>(scores.shape()[1]);
    std::vector<Outcome> some;
    for (const size_t index : batch.images)
      some.push_back({index, job_.rank({scores.data<float>() + some.size() * classes, classes})});
    post(std::move(some));
    lock.lock();
    idle_.push_back(&batch);
    can_work_.notify_all();
  }

  void post(std::vector<Outcome> some) {
    const Lock lock(mutex_);
    for (Outcome& outcome : some) outcomes_[outcome.index] = std::move(outcome);
    if (has_next_outcome()) can_report_.notify_one();
  }

  BatchSource& source_;
  const Job& job_;

  std::mutex mutex_;
  std::condition_variable can_work_, can_report_;
  std::list<Batch> batches_;
  std::vector<Batch*> idle_;
  Batch* open_ = nullptr;
  /// How many images have been given to a thread, put in a buffer or refused, and reported.
  size_t started_ = 0, arrived_ = 0, reported_ = 0;
  std::map<size_t, Outcome> outcomes_;
  std::exception_ptr failure_;
};

}  // namespace

void run_pipeline(BatchSource& source, const Job& job) { Pipeline(source, job).run(); }

}  // namespace ingot::vision
