#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "ingot/cache.h"

// The files in the cache folder. A cache that cannot be used is never an error: it warns once, and
// misses. Any thread may call these.
namespace ingot {

/// A folder of the cache, with entries of one kind.
struct Shelf {
  std::string_view folder;
  std::string_view extension;
};

inline constexpr Shelf kEngineShelf{"engines", ".plan"};
inline constexpr Shelf kKernelShelf{"kernels", ".kernel"};

/// Where the entry with a hexadecimal `key` belongs. Nothing if its folder cannot be made, or
/// others may write there.
std::optional<std::filesystem::path> cache_path(const Shelf& shelf, const std::string& key);

/// Maps the entry, and marks it as just used. The caller verifies the bytes.
std::optional<Bytes> read_cache_entry(const std::filesystem::path& path);
void write_cache_entry(const std::filesystem::path& path,
                       const std::vector<std::string_view>& pieces,
                       const std::string& description = "");

/// Drops the least recently used entries beyond the size limit, and what killed processes left
/// behind.
void trim_cache();

/// Compiled kernels and the tuner's choices among them, by hexadecimal digest. An entry that is
/// absent or damaged is a miss.
std::optional<std::string> load_cached_kernel(const std::string& key);
void store_cached_kernel(const std::string& key, std::string_view code);

}  // namespace ingot
