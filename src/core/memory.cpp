#include "core/memory.h"

#include <malloc.h>

#include <cstdlib>

#include "core/error.h"

namespace ingot {

Memory allocate_host(size_t bytes) {
  constexpr size_t kAlignment = 64;
  const size_t padded = (bytes / kAlignment + 1) * kAlignment;
  void* data = padded > bytes ? std::aligned_alloc(kAlignment, padded) : nullptr;
  if (!data) fail("out of host memory while allocating {} bytes", bytes);
  return {data, std::free};
}

void release_freed_memory() { malloc_trim(0); }

}  // namespace ingot
