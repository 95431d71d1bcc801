#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

namespace ingot {

/// Read-only bytes, aligned to 64, and what keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;

  static Bytes copy_of(std::string_view bytes);
};

/// A private copy, so that a file replaced or cut short later cannot harm a running engine. Errors
/// name the path.
Bytes read_file(const std::filesystem::path& path);

/// Commits a `FileDraft`: the file appears whole, or what was there stays.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// As atomic, for a file that Ingot owns and verifies: it follows no link and waits for no disk.
void write_cache_file(const std::filesystem::path& path,
                      const std::vector<std::string_view>& pieces);

/// Whether this is a file that `write_file` has not finished, and that a killed process may have
/// left.
bool is_partial_file(const std::filesystem::path& path);

}  // namespace ingot
