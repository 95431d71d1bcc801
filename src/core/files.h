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

/// A private copy, so that a file replaced or cut short later cannot harm a running engine. Errors name the path.
Bytes read_file(const std::filesystem::path& path);

/// Whether a file must have reached the disk before it appears. A cache, whose entries are verified, need not wait.
enum class Durability { synced, relaxed };

/// The file appears whole or not at all, and a failure leaves what was there. Errors name the path.
void write_file(const std::filesystem::path& path, std::string_view bytes);
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces, Durability durability);

/// Whether this is a file that `write_file` has not finished, and that a killed process may have left.
bool is_partial_file(const std::filesystem::path& path);

}  // namespace ingot
