#include "core/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <system_error>

#include "core/error.h"
#include "core/shape.h"

namespace ingot {
namespace {

constexpr uint32_t kOpen = 1u << 31;

/// Spins until `is_done`, or gives up. It bridges the gaps between a network's steps, where a sleep
/// would cost more than the wait; yielding now and then keeps it from starving a thread that shares
/// the core.
template <class Condition>
bool spin_until(Condition is_done) {
  constexpr auto kPatience = std::chrono::microseconds(500);
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int i = 0; i < 1024; ++i) {
      if (is_done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() - start < kPatience);
  return false;
}

}  // namespace

std::optional<int64_t> ThreadPool::Tasks::next() {
  for (; finished_ < count_; ++finished_) {
    const int owner = thread_ + finished_;
    Run& run = runs_[owner < count_ ? owner : owner - count_];
    if (run.next.load(std::memory_order_relaxed) >= run.end) continue;
    if (const int64_t task = run.next.fetch_add(1, std::memory_order_relaxed); task < run.end)
      return task;
  }
  return std::nullopt;
}

ThreadPool::ThreadPool(int threads) {
  if (threads < 1 || threads > CPU_SETSIZE)
    fail("{} threads were asked for; expected 1 to {}", threads, CPU_SETSIZE);
  runs_ = std::vector<Tasks::Run>(threads);
  try {
    for (int thread = 1; thread < threads; ++thread)
      workers_.emplace_back(&ThreadPool::serve, this, thread);
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  if (process_ != getpid()) {
    // The handles may by now stand for other threads, so they are neither joined nor detached, only
    // overwritten.
    for (std::thread& worker : workers_) std::construct_at(&worker);
    return;
  }
  stopping_ = true;
  ++jobs_begun_;
  jobs_begun_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, Job job) {
  if (count < 2 || size() == 1 || taken_.test_and_set(std::memory_order_acquire)) {
    Tasks::Run all{.end = count};
    Tasks tasks(&all, 1, 0);
    return job.call(job.work, tasks);
  }

  for (int thread = 0; thread < size(); ++thread) {
    runs_[thread].next.store(ceil_div(count * thread, size()), std::memory_order_relaxed);
    runs_[thread].end = ceil_div(count * (thread + 1), size());
  }
  job_ = job;
  gate_.store(kOpen, std::memory_order_release);
  ++jobs_begun_;
  if (sleepers_ > 0) jobs_begun_.notify_all();

  Tasks tasks(runs_.data(), size(), 0);
  job.call(job.work, tasks);

  gate_ -= kOpen;
  while (!spin_until([&] { return gate_.load(std::memory_order_acquire) == 0; }))
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  taken_.clear(std::memory_order_release);
}

uint32_t ThreadPool::wait_for_job_after(uint32_t seen) {
  if (!spin_until([&] { return jobs_begun_.load(std::memory_order_relaxed) != seen; })) {
    ++sleepers_;
    jobs_begun_.wait(seen);
    --sleepers_;
  }
  return jobs_begun_;
}

void ThreadPool::serve(int thread) {
  for (uint32_t seen = wait_for_job_after(0); !stopping_; seen = wait_for_job_after(seen)) {
    uint32_t gate = gate_.load(std::memory_order_relaxed);
    while ((gate & kOpen) != 0 &&
           !gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) {
    }
    if ((gate & kOpen) == 0) continue;
    Tasks tasks(runs_.data(), size(), thread);
    job_.call(job_.work, tasks);
    gate_.fetch_sub(1, std::memory_order_release);
  }
}

}  // namespace ingot
