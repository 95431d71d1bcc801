#include "runtime/memory_pool.h"

#include <algorithm>

namespace ingot {

Memory MemoryPool::take(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  Block* smallest_fit = nullptr;
  Block* too_small = nullptr;
  for (Block& block : blocks_) {
    if (!block.is_free()) continue;
    if (block.bytes < bytes)
      too_small = &block;
    else if (!smallest_fit || block.bytes < smallest_fit->bytes)
      smallest_fit = &block;
  }
  if (smallest_fit) return smallest_fit->memory;

  // Growing a block keeps their number to the most that were ever held at once.
  Block& block = too_small ? *too_small : blocks_.emplace_back();
  block = {};
  block = {processor_.allocate(bytes, kind_), bytes};
  return block.memory;
}

}  // namespace ingot
