#include "backend/cpu/machine.h"

#include <sys/mman.h>

#include "core/error.h"
#include "core/mapped_file.h"

namespace ingot::cpu {

Memory allocate_pages(size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  constexpr size_t kLarge = size_t{256} << 10;
  if (bytes < kLarge) return allocate_host(bytes);
  const size_t length = bytes + kHugePage;
  const bool overflows = length < bytes;
  void* mapped = MAP_FAILED;
  if (!overflows)
    mapped = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fail("out of host memory while allocating {} bytes", bytes);
  const size_t to_next_page = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* const aligned = static_cast<char*>(mapped) + to_next_page;
  // Only whole huge pages are asked for, so that none of the slack is ever resident.
  madvise(aligned, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {aligned, [=](void*) { munmap(mapped, length); }};
}

std::shared_ptr<const float> Machine::packed(const Filter& filter, const std::string& layout,
                                             int64_t floats,
                                             const std::function<void(float*)>& pack) {
  return std::static_pointer_cast<const float>(weights.get(filter, layout, [&] {
    Memory memory = allocate_pages(floats * sizeof(float));
    pack(static_cast<float*>(memory.get()));
    release_if_mapped(filter.values.data(), filter.values.bytes());
    return memory;
  }));
}

}  // namespace ingot::cpu
