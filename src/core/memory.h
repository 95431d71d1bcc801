#pragma once

#include <cstddef>
#include <memory>

namespace ingot {

/// An allocation on some device, which the last copy frees.
using Memory = std::shared_ptr<void>;

/// Uninitialised, and aligned to a cache line. Throws an Error if the system has no more.
Memory allocate_host(size_t bytes);

/// Hands freed memory back to the system. The heap would keep that of dropped weights, while their
/// successors are mapped elsewhere.
void release_freed_memory();

}  // namespace ingot
