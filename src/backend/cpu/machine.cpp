#include "backend/cpu/machine.h"

#include <sys/mman.h>

#include "core/error.h"

namespace ingot::cpu {

Memory allocate_pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20, kLarge = size_t{256} << 10;
  if (bytes < kLarge) return allocate_host(bytes);
  const size_t length = bytes + kHugePage;
  void* const mapped =
      length < bytes ? MAP_FAILED : mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fail("out of host memory while allocating {} bytes", bytes);
  char* const aligned = static_cast<char*>(mapped) + -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  // Only whole huge pages are asked for, so that none of the slack is ever resident.
  madvise(aligned, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {aligned, [=](void*) { munmap(mapped, length); }};
}

}  // namespace ingot::cpu
