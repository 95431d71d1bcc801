#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ingot/error.h"

namespace ingot {

struct CacheEntry {
  std::filesystem::path file;
  /// The model's file name, the device and the precision.
  std::string description;
  uint64_t bytes = 0;
  std::filesystem::file_time_type last_used;
};

/// `$INGOT_CACHE_DIR`, else `ingot/` under the XDG cache folder.
INGOT_API std::filesystem::path cache_folder();
/// The cached engines, most recently used first.
INGOT_API std::vector<CacheEntry> list_cache();
/// Removes the cached engines and compiled kernels, and nothing else. Returns the bytes freed.
INGOT_API uint64_t clear_cache();

}  // namespace ingot
