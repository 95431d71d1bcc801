#include "core/memory.h"

#include <cstdlib>

#include "core/error.h"
#include "core/shape.h"

namespace ingot {

Memory allocate_host(size_t bytes) {
  constexpr size_t kAlignment = 64;
  void* data = std::aligned_alloc(kAlignment, round_up(static_cast<int64_t>(bytes) + 1, kAlignment));
  if (!data) fail("out of host memory while allocating {} bytes", bytes);
  return {data, std::free};
}

}  // namespace ingot
