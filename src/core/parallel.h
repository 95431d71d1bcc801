#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "core/cores.h"

namespace ingot {

/// Calls `work` on each index below `count`, on up to `most_threads` cores. The calling thread
/// takes part, and calls `report` with the number done after each of its own. An exception stops
/// the rest and is passed on.
inline void in_parallel(size_t count, size_t most_threads, const std::function<void(size_t)>& work,
                        const std::function<void(size_t)>& report = nullptr) {
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  auto drain = [&](bool reports) {
    try {
      for (size_t index = next++; index < count; index = next++) {
        work(index);
        if (const size_t finished = ++done; reports && finished < count) report(finished);
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  size_t threads = std::min(count, most_threads);
  if (threads > 1) threads = std::min<size_t>(threads, usable_cores());  // which reads files
  while (others.size() + 1 < threads)
    others.push_back(std::async(std::launch::async, drain, false));
  drain(report != nullptr);
  for (std::future<void>& other : others) other.get();
  if (report && count > 0) report(count);
}

}  // namespace ingot
