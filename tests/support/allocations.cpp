#include "support/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<int64_t> allocations = 0;
}

int64_t ingot::test::allocations_so_far() { return allocations; }

// ThreadSanitizer's own cannot be replaced, so nothing is counted under it.
#if defined(__clang__)
#if __has_feature(thread_sanitizer)
#define INGOT_KEEPS_OPERATOR_NEW
#endif
#endif

#ifndef INGOT_KEEPS_OPERATOR_NEW
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return std::malloc(bytes > 0 ? bytes : 1);
}

void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#endif
