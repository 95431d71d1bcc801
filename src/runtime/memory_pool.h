#pragma once

#include <vector>

#include "device/processor.h"

namespace ingot {

/// Device memory that is used again as soon as its holders let go. That is safe while all work on
/// it goes through one stream at a time.
class MemoryPool {
 public:
  explicit MemoryPool(Processor& processor, MemoryKind kind = MemoryKind::device)
      : processor_(processor), kind_(kind) {}

  Memory take(size_t bytes);

 private:
  struct Block {
    Memory memory;
    size_t bytes = 0;

    bool is_free() const { return memory.use_count() <= 1; }
  };

  Processor& processor_;
  MemoryKind kind_;
  std::vector<Block> blocks_;
};

}  // namespace ingot
