#pragma once

#include <cstdint>

namespace ingot::test {

/// How often `operator new` has been called, on any thread.
int64_t allocations_so_far();

}  // namespace ingot::test
