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

/// Where a thread last woke the workers of any pool.
std::atomic<int> waking_core = -1;

/// On a busy machine Linux often wakes a thread on its waker's core, and leaves it there for a long
/// time, although the two could only take turns. Afterwards the thread may run anywhere again.
void leave_waking_core() {
  const int core = sched_getcpu();
  cpu_set_t allowed;
  if (core < 0 || core != waking_core.load(std::memory_order_relaxed)) return;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || CPU_COUNT(&allowed) < 2) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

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
  presences_ = std::vector<Presence>(threads);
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
  phase_ += 2;
  phase_.notify_all();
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
  ++phase_;
  if (sleepers_ > 0) {
    waking_core.store(sched_getcpu(), std::memory_order_relaxed);
    phase_.notify_all();
  }

  Tasks tasks(runs_.data(), size(), 0);
  job.call(job.work, tasks);

  // A worker says that it is in before it looks at the phase again. So it either sees the job
  // closed, or is seen here.
  ++phase_;
  const auto is_in_job = [](const Presence& presence) { return presence.is_in_job.load(); };
  const auto have_all_left = [&] { return std::ranges::count_if(presences_, is_in_job) == 0; };
  while (!have_all_left() && !spin_until(have_all_left))
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  taken_.clear(std::memory_order_release);
}

uint32_t ThreadPool::wait_for_phase_after(uint32_t seen) {
  if (!spin_until([&] { return phase_.load(std::memory_order_relaxed) != seen; })) {
    ++sleepers_;
    phase_.wait(seen);
    --sleepers_;
    leave_waking_core();
  }
  return phase_;
}

void ThreadPool::serve(int thread) {
  std::atomic<bool>& is_in_job = presences_[thread].is_in_job;
  for (uint32_t seen = wait_for_phase_after(0); !stopping_; seen = wait_for_phase_after(seen)) {
    if (seen % 2 == 0) continue;
    is_in_job = true;
    if (phase_ == seen) {
      Tasks tasks(runs_.data(), size(), thread);
      job_.call(job_.work, tasks);
    }
    is_in_job.store(false, std::memory_order_release);
  }
}

}  // namespace ingot
