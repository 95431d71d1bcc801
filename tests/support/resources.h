#pragma once

#include <malloc.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>

/// Null unless a sanitizer has replaced malloc.
extern "C" __attribute__((weak, visibility("default"))) size_t
__sanitizer_get_current_allocated_bytes();

namespace ingot::test {

inline bool is_sanitized() { return __sanitizer_get_current_allocated_bytes != nullptr; }

/// The bytes that are allocated and not yet freed.
inline int64_t heap_bytes() {
  return static_cast<int64_t>(is_sanitized() ? __sanitizer_get_current_allocated_bytes()
                                             : mallinfo2().uordblks + mallinfo2().hblkhd);
}

inline int64_t resident_bytes() {
  int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

inline int64_t open_files() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

}  // namespace ingot::test
