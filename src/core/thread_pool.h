#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

namespace ingot {

/// Shares numbered tasks between the calling thread and some workers, and allocates nothing to do
/// so.
///
/// Each thread starts on its own run of consecutive tasks, so that from one job to the next it
/// tends to meet the data that is in its cache, and then helps with the others' runs. A job never
/// waits for a worker that has not begun. Any threads may call at once: one gets the workers, and
/// the rest run their tasks alone. Tasks must not throw.
class ThreadPool {
 public:
  /// One thread's source of tasks during a job.
  class Tasks {
   public:
    std::optional<int64_t> next();
    /// Below the pool's `size()`, and unique within the job.
    int thread() const { return thread_; }

   private:
    friend class ThreadPool;
    struct alignas(64) Run {
      std::atomic<int64_t> next = 0;
      int64_t end = 0;
    };
    Tasks(Run* runs, int count, int thread) : runs_(runs), count_(count), thread_(thread) {}

    Run* runs_;
    int count_;
    int thread_;
    int finished_ = 0;
  };

  /// `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(runs_.size()); }

  /// Calls `work(tasks)` on some threads. Each must take tasks until there are none.
  template <class Work>
  void share(int64_t count, const Work& work) {
    run(count, {&work, [](const void* erased, Tasks& tasks) {
                  (*static_cast<const Work*>(erased))(tasks);
                }});
  }

  /// Calls `work(task)` for each task below `count`.
  template <class Work>
  void for_each(int64_t count, const Work& work) {
    share(count, [&](Tasks& tasks) {
      while (const auto task = tasks.next()) work(*task);
    });
  }

 private:
  struct Job {
    const void* work;
    void (*call)(const void* work, Tasks& tasks);
  };

  /// On a line of its own, so that workers join and leave a job without waiting for each other.
  struct alignas(64) Presence {
    std::atomic<bool> is_in_job = false;
  };

  void run(int64_t count, Job job);
  void serve(int thread);
  uint32_t wait_for_phase_after(uint32_t seen);
  void stop();

  std::vector<Tasks::Run> runs_;
  std::vector<Presence> presences_;
  std::vector<std::thread> workers_;
  /// A forked child has the pool, but not its workers.
  pid_t process_ = getpid();
  alignas(64) std::atomic_flag taken_;
  std::atomic<int> sleepers_ = 0;

  /// It counts up, and is odd while workers may join a job. They only read this line.
  alignas(64) std::atomic<uint32_t> phase_ = 0;
  std::atomic<bool> stopping_ = false;
  Job job_{};
};

}  // namespace ingot
